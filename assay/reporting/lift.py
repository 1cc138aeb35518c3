"""The lift for a reader who doesn't know Assay: in the reward's own words, and as money a month."""

import math
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from assay.core.config.base import parse
from assay.core.results.evaluation import Evaluation, Interval
from assay.core.wording import figure, percent, span
from assay.data.setup import SetupData
from assay.reporting.options import ReportOptions
from assay.reporting.words import is_sequential


@dataclass(frozen=True)
class RewardWords:
    name: str = "the reward"
    """As it stands in a sentence."""
    is_rate: bool = False
    """Every reward is 0 or 1."""
    options: ReportOptions = field(default_factory=ReportOptions)

    @classmethod
    def of(cls, config: Mapping[str, Any], setup: SetupData | None) -> Self:
        """From a run's config, as it is dumped."""
        rewards = setup.log.whole.rewards if setup else None
        is_rate = rewards is not None and (rewards.low, rewards.high) == (0, 1)
        if rewards and is_rate:  # no other values from 0 to 1 vary as much
            is_rate = math.isclose(rewards.deviation**2, rewards.mean * (1 - rewards.mean), rel_tol=0.01)
        name = _reward_name(config)
        options = parse(ReportOptions, config.get("report_options"), key="report_options")
        return cls(cls.name if name == "reward" else f"'{name}'", is_rate, options)

    def sentence(self, evaluation: Evaluation, *, is_backed: bool) -> str:
        """Unless the verdict `is_backed`, it claims nothing."""
        lift, baseline = headline_lift(evaluation), evaluation.baseline
        before, rival = (baseline.estimate, baseline.name) if baseline else (evaluation.logged, "the logging policy")
        as_points = self.is_rate and not is_sequential(evaluation)
        subject, each = (
            "the rate of " * as_points + self.name,
            "an episode" if is_sequential(evaluation) else "a decision",
        )
        shown, unit = (_times(lift, 100), "percentage points") if as_points else (lift, each)
        interval = f"{percent(evaluation.confidence)} interval"
        if lift.lower <= 0 <= lift.upper:
            return (
                f"Against {rival}, the log cannot tell whether the policy raises or lowers {subject}: "
                f"the change is {span(shown)} {unit} ({interval})."
            )
        verb, size = ("raise", shown) if lift.value > 0 else ("lower", _times(shown, -1))
        amount = figure(size.value, size.upper - size.lower)
        found = f"the policy {'should' if is_backed else 'seems to'} {verb} {subject} by {amount} {unit}"
        relative = f", or by {percent(round(abs(lift.value) / before.value, 3))}" if before.lower > 0 else ""
        return f"Against {rival}, {found} ({interval} {span(size)}){relative}."

    def total(self, lift: Interval) -> tuple[str, str]:
        """A lift in the `unit` and for the `monthly_volume`, as far as those are given: its value, and its span."""
        scaled = _times(lift, self.options.reward_worth * (self.options.monthly_volume or 1))
        value, lower, upper = (self.amount(each, scaled.upper - scaled.lower) for each in vars(scaled).values())
        return f"{'+' * (scaled.value > 0)}{value}", f"{lower} to {upper}"

    def in_units(self, interval: Interval, evaluation: Evaluation, *, is_lift: bool) -> tuple[Interval, str]:
        """A rate reads best in percent, and its lift in percentage points."""
        if not self.is_rate or is_sequential(evaluation):
            return interval, ""
        return _times(interval, 100), " points" if is_lift else "%"

    def amount(self, value: float, width: float = 0.0) -> str:
        """Rounded to the digits that its interval leaves any meaning."""
        if 0 < width < math.inf:
            value = round(value, 1 - math.floor(math.log10(width)))
        sign, size, unit = "-" * (value < 0), figure(abs(value)), self.options.unit or ""
        is_symbol = len(unit) == 1 and unicodedata.category(unit) == "Sc"
        return f"{sign}{unit}{size}" if is_symbol else f"{sign}{size} {unit}".rstrip()


def headline_lift(evaluation: Evaluation) -> Interval:
    """Over what the verdict compares with."""
    return evaluation.lifts["baseline"] if evaluation.baseline else evaluation.lift


def _times(interval: Interval, factor: float) -> Interval:
    return Interval(factor * interval.value, *sorted([factor * interval.lower, factor * interval.upper]))


def _reward_name(config: Mapping[str, Any]) -> str:
    options = config.get("reward_options") or {}
    if expression := options.get("custom_reward_expression"):
        return " ".join(expression.split())
    if weights := options.get("metric_reward_values"):
        terms = (f"{weight:g} * {name}".removeprefix("1 * ") for name, weight in weights.items())
        return " + ".join(terms).replace("+ -", "- ").replace("- 1 * ", "- ")
    return str(config.get("input_table_spec", {}).get("columns", {}).get("reward") or "reward")

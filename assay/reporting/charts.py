"""What the report draws: axes, gain against spend, and from `metrics.csv` the learning curves and resources."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean

import numpy as np

from assay.core.results.evaluation import Interval
from assay.core.results.explanation import CurvePoint, Spending
from assay.core.wording import figure

Series = dict[int, float]
"""A figure by epoch."""

MOST_STEPS = 4
MOST_LINES = 8
CHARTS = {
    "Cautious value on the eval split": r"(cautious_value)",
    "Loss": r"((?:train|eval)[^/]*)/loss",
    "Mean Q value": r"((?:train|eval)[^/]*)/q",
    "Action shares": r"action_share/(.*)",
    "Mean action": r"action_mean/(.*)",
}
"""The columns that each chart draws. The pattern's group names the line."""
RESOURCES: list[tuple[str, str, Callable[[Iterable[float]], float], str]] = [
    ("Training", "train_seconds", sum, " s"),
    ("Estimates between epochs", "eval_seconds", sum, " s"),
    ("Rows a second", "rows_per_second", fmean, ""),
    ("Mean CPU use", "cpu_percent", fmean, "%"),
    ("Most memory", "memory_mb", max, " MB"),
    ("Mean GPU use", "gpu_percent", fmean, "%"),
    ("Most GPU memory", "gpu_memory_mb", max, " MB"),
]


class Axis:
    """From one round number to another, in steps of 1, 2 or 5 times a power of ten."""

    def __init__(self, values: Iterable[float | None]) -> None:
        known = [value for value in values if value is not None and math.isfinite(value)] or [0.0]
        low, high = min(known), max(known)
        if math.isclose(low, high, rel_tol=1e-6):
            room = abs(low) / 10 or 1.0
            low, high = low - room, high + room
        least_step = (high - low) / MOST_STEPS
        power = 10.0 ** math.floor(math.log10(least_step))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_step)
        self.ticks = [float(f"{i * step:.12g}") for i in range(math.floor(low / step), math.ceil(high / step) + 1)]
        self.step = self.ticks[1] - self.ticks[0]

    def at(self, value: float) -> float:
        """Percent of the way along."""
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


@dataclass(frozen=True)
class Chart:
    title: str
    lines: dict[str, Series]

    @property
    def axis(self) -> Axis:
        return Axis(value for line in self.lines.values() for value in line.values())

    @property
    def last_epoch(self) -> int:
        return max(epoch for line in self.lines.values() for epoch in line)

    def across(self, epoch: int) -> float:
        """Percent of the way from the first epoch to the last."""
        return round(100 * (epoch - 1) / max(self.last_epoch - 1, 1), 2)


@dataclass(frozen=True)
class GainChart:
    """Gain against spend. Its lines are points for an SVG path, in percent of the axes."""

    spending: Spending

    @cached_property
    def across(self) -> Axis:
        """A budget far beyond the curve is left off."""
        spends = [point.spend for point in (*self.spending.targeted, *self.spending.at_random)]
        return Axis([*spends, min(self.spending.at_most, max(spends) * 1.2)])

    @cached_property
    def up(self) -> Axis:
        bands = (end for point in self.spending.targeted for end in (point.gain.lower, point.gain.upper))
        return Axis([0, *bands, *(point.gain.value for point in self.spending.at_random)])

    def line(self, points: Iterable[CurvePoint], end: str = "value") -> str:
        return " ".join(f"{self.across.at(point.spend)},{self.up.at(getattr(point.gain, end))}" for point in points)

    def gain(self, points: Sequence[CurvePoint], spend: float) -> Interval:
        """Beyond the last point nothing more is spent."""
        spends, ends = [point.spend for point in points], zip(*(astuple(point.gain) for point in points), strict=True)
        return Interval(*(float(np.interp(spend, spends, values)) for values in ends))


def read_metrics(path: Path) -> dict[str, Series]:
    """Each column's finite values."""
    metrics: dict[str, Series] = {}
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            for name, text in row.items():
                if text and math.isfinite(float(text)):
                    metrics.setdefault(name, {})[int(row["epoch"])] = float(text)
    return metrics


def learning_curves(metrics: dict[str, Series]) -> list[Chart]:
    """Where a chart has too many lines, it keeps the largest. One epoch makes no curve."""
    charts = []
    for title, pattern in CHARTS.items():
        lines = {found[1]: line for name, line in metrics.items() if (found := re.fullmatch(pattern, name, re.DOTALL))}
        largest = sorted(lines, key=lambda name: -sum(lines[name].values()))[:MOST_LINES]
        if any(len(line) > 1 for line in lines.values()):
            charts.append(Chart(title, {name: line for name, line in lines.items() if name in largest}))
    return charts


def resources_used(metrics: dict[str, Series]) -> dict[str, str]:
    return {
        label: f"{figure(reduce(metrics[column].values()))}{unit}"
        for label, column, reduce, unit in RESOURCES
        if column in metrics
    }

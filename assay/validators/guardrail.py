"""A second metric that the policy must not pay for its lift with."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from assay.core.arrays import Floats
from assay.core.config.fields import Name, NonNegative, Number
from assay.core.errors import DataError
from assay.core.results.evaluation import Interval
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.core.wording import figure, with_interval
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog
from assay.evaluation.diagnostics.drift import Claim
from assay.evaluation.uncertainty.bounds import Bounds
from assay.validators.base import ROWS_TO_CHECK, Confidence, LogContext, ValidationContext, Validator, column_of


@dataclass(frozen=True, kw_only=True)
class Guardrail(Validator):
    """Passes where the log shows that another metric stays within a bound, or within a margin of the baseline's."""

    metric: Name
    """A column of numbers or booleans, with a value in every row."""
    direction: Literal["at_most", "at_least"]
    """`at_most` for a cost, `at_least` for a benefit."""
    bound: Number | None = None
    """An absolute limit on the metric."""
    margin: NonNegative | None = None
    """How much worse the metric may be, in its own units, than under the action or rule that
    `PolicyImprovement.baseline` names, or else the logging policy."""
    per: Literal["decision", "episode"] = "decision"
    """Judge the metric's mean per decision, or its discounted sum per episode."""
    confidence: Confidence = 0.95
    """Of the two-sided interval, all of which must keep the limit."""

    def check(self) -> None:
        if self.bound is None and self.margin is None:
            raise ValueError("has no limit. Give an absolute bound, a margin around the baseline's figure, or both.")

    def required_columns(self) -> tuple[str, ...]:
        return (self.metric,)

    def check_fits(self, log: PreparedLog) -> None:
        self._values(log.whole.load(ROWS_TO_CHECK))

    def sure_refusal(self, context: LogContext) -> str | None:
        self._values(context.episodes)
        if context.doubts:
            return " ".join([f"The log cannot tell what '{self.metric}' per {self.per} would be.", *context.doubts])
        if self.bound is None or (self.per == "episode" and context.sequential):
            return None
        possible = self._possible(context.setup.log)
        if possible.low <= self.bound if self.direction == "at_most" else possible.high >= self.bound:
            return None
        return (
            f"'{self.metric}' goes from {figure(possible.low)} to {figure(possible.high)}, so every policy breaks the "
            f"limit of {self.direction.replace('_', ' ')} {figure(self.bound)}. Check the bound and its direction."
        )

    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        values, confidence = self._values(context.episodes), context.budgeted(self.confidence)
        possible = self._possible(context.setup.log)
        baseline = None if self.margin is None else context.baseline.policy
        if self.per == "decision":
            comparison = context.evaluator.compare_mean(context.policy, values, possible, baseline)
        else:
            comparison = context.evaluator.compare(context.policy, baseline, reward=values, possible=possible)
        subject = f"'{self.metric}' per {self.per}"
        if comparison.doubts:
            return Check(
                self.tag, False, " ".join([f"The log cannot tell what {subject} would be.", *comparison.doubts])
            )

        level, change = comparison.value(confidence), comparison.lift(confidence)
        claim = partial(
            Claim, at_most=self.direction == "at_most", metric=self._values, per_decision=self.per == "decision"
        )
        findings = []
        if self.bound is not None:
            findings.append(
                self._finding(f"The policy's {subject}", level, claim(limit=self.bound, of_level=True), context)
            )
        if self.margin is not None:
            limit = self.margin if self.direction == "at_most" else -self.margin
            against = f", against {context.baseline.name}," if baseline else ""
            findings.append(self._finding(f"The change in {subject}{against}", change, claim(limit=limit), context))
        passed, sentences = zip(*findings, strict=True)
        return Check(self.tag, all(passed), " ".join(sentences), {"value": level, "change": change})

    def _finding(self, subject: str, interval: Interval, claim: Claim, context: ValidationContext) -> tuple[bool, str]:
        limit, confidence = claim.limit, context.budgeted(self.confidence)
        ends_within = [end <= limit if claim.at_most else end >= limit for end in (interval.lower, interval.upper)]
        found = f"{subject} is {with_interval(interval, confidence)}"
        rule = f"the limit of {self.direction.replace('_', ' ')} {figure(limit)}"
        if all(ends_within):
            drift = context.evaluator.drift(claim, context.policy, None if claim.of_level else context.baseline.policy)
            return not drift, f"{found}, which keeps {rule}." + (f" {drift}" if drift else "")
        if any(ends_within):
            remedy = f"More {context.setup.log.schema.noun}s would narrow that."
            return False, f"{found}, so the log cannot tell whether it keeps {rule}. {remedy}"
        return False, f"{found}, which breaks {rule}. Put the metric into the reward, so that training heeds it."

    def _possible(self, log: PreparedLog) -> Bounds:
        """From the whole log, since the test split may lack a rare harm. One that no row shows counts as 1."""
        chunks = map(self._values, log.whole.chunks(ROWS_TO_CHECK))
        seen = Bounds.of(*(end for values in chunks for end in (values.min(), values.max())))
        return Bounds(0, 1) if seen.low == seen.high and seen.low in (0, 1) else seen

    def _values(self, episodes: Episodes) -> Floats:
        values = column_of(episodes, self.metric)
        if values.dtype.kind not in "biuf":
            raise DataError(f"The Guardrail's metric '{self.metric}' holds no numbers. Name a column that does.")
        if unusable := np.count_nonzero(~np.isfinite(values)):
            raise DataError(
                f"The Guardrail's metric '{self.metric}' is empty or infinite in {unusable:,} of the {len(values):,} "
                "rows that were read. Give every row a value: 0 where nothing happened."
            )
        return values.astype(float)

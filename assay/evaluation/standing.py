"""A policy's lift over the best of several baselines, where the same rows tell which one that is.

To beat the best is to beat each. So the lower end is the least of the lower ends, at their own confidence: it errs only
if that of the truly best does, which is the intersection-union test (Berger, 1982). The upper end errs if any of them
does, so those are widened for their number, by Bonferroni's rule.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from assay.core.results.evaluation import BaselineEstimate, ConstantAction, Interval
from assay.evaluation.baselines import BEST_CONSTANT, BaselinePolicy
from assay.evaluation.comparison import Comparison
from assay.evaluation.ope.base import Score

_MOST_KEPT = 8


@dataclass(frozen=True)
class Rival:
    baseline: BaselinePolicy
    comparison: Comparison
    lift: Interval

    def value(self, confidence: float) -> Interval:
        return self.comparison.possible.interval(self.comparison.baseline, confidence)

    @property
    def merit(self) -> tuple[bool, float]:
        """The cautious value keeps a lucky, rarely logged action from seeming the best."""
        return not self.comparison.doubts, Score.of(self.comparison.baseline, self.comparison.possible).cautious_value


@dataclass(frozen=True)
class Standing:
    lift: Interval
    best: Rival
    """The one that seems to earn most."""
    closest: list[Rival]
    """The few that the policy is least sure to beat, in that order."""

    @property
    def doubts(self) -> list[str]:
        return self.closest[0].comparison.doubts

    def as_constant_action(self, confidence: float) -> ConstantAction:
        best = self.best
        lift = None if best.comparison.doubts else best.lift
        return ConstantAction(str(best.baseline.action), best.value(confidence), lift, best.baseline.share)

    def as_baseline(self, asked: BaselinePolicy, confidence: float, *, is_the_policy: bool) -> BaselineEstimate:
        return BaselineEstimate(
            name=f"{asked.name}, {self.best.baseline.name}" if asked is BEST_CONSTANT else self.best.baseline.name,
            estimate=self.best.value(confidence),
            lift_margins={} if self.doubts else self.closest[0].comparison.lift_margins(confidence),
            is_the_policy=is_the_policy,
            share=self.best.baseline.share,
        )

    @classmethod
    def over_one(cls, baseline: BaselinePolicy, comparison: Comparison, confidence: float) -> Self:
        rival = Rival(baseline, comparison, comparison.lift(confidence))
        return cls(rival.lift, rival, [rival])

    @classmethod
    def over_best(cls, compared: Iterable[tuple[BaselinePolicy, Comparison]], count: int, confidence: float) -> Self:
        """Of `count` baselines. One that is not `compared`, or that the log can't value, may earn anything."""
        best, closest, uppers = None, list[Rival](), []
        for baseline, comparison in compared:  # there may be thousands, so few are kept
            rival = Rival(baseline, comparison, _trusted_lift(comparison, confidence))
            uppers.append(_trusted_lift(comparison, 1 - (1 - confidence) / count).upper)
            best = rival if best is None or rival.merit > best.merit else best
            closest = sorted([*closest, rival], key=lambda each: (not each.comparison.doubts, each.lift.lower))
            del closest[_MOST_KEPT:]
        assert best is not None
        lower = min(rival.lift.lower for rival in closest)
        if len(uppers) < count:
            lower = min(lower, _lift_over_anything(best.comparison, confidence).lower)
        return cls(Interval(min(best.lift.value, *uppers), lower, min(uppers)), best, closest)


def _trusted_lift(comparison: Comparison, confidence: float) -> Interval:
    return _lift_over_anything(comparison, confidence) if comparison.doubts else comparison.lift(confidence)


def _lift_over_anything(comparison: Comparison, confidence: float) -> Interval:
    """Whatever the baseline earns, of all that is possible (Manski, 1990)."""
    value, possible = comparison.value(confidence), comparison.possible
    return replace(comparison.lift(confidence), lower=value.lower - possible.high, upper=value.upper - possible.low)

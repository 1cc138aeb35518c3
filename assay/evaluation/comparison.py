"""A policy's value beside a baseline's, on the same episodes."""

from dataclasses import dataclass

from assay.core.arrays import Floats
from assay.core.results.evaluation import Interval, Margin
from assay.evaluation.uncertainty.bounds import Bounds
from assay.evaluation.uncertainty.intervals import Uncertain


@dataclass(frozen=True, kw_only=True)
class Comparison:
    candidate: Uncertain
    baseline: Uncertain
    possible: Bounds
    doubts: list[str]
    """Sentences that say why the log cannot tell, whatever the intervals. Empty if they can be trusted."""
    by_episode: Floats
    """[E]: the candidate's estimate for each judged episode; NaN where there is none."""
    baseline_by_episode: Floats

    def value(self, confidence: float) -> Interval:
        return self.possible.interval(self.candidate, confidence)

    def lift(self, confidence: float) -> Interval:
        """The candidate less the baseline. Noise that both share on an episode cancels."""
        span = self.possible.high - self.possible.low
        return Bounds(-span, span).interval(self._difference, confidence)

    def lift_margins(self, confidence: float) -> dict[str, Margin]:
        return self._difference.margins(confidence)

    @property
    def _difference(self) -> Uncertain:
        return self.possible.moved_inside(self.candidate) - self.possible.moved_inside(self.baseline)

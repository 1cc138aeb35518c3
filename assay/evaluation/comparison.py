"""A policy's value beside a baseline's, on the same episodes."""

from dataclasses import dataclass
from typing import Self

from assay.core.arrays import Flags, Floats
from assay.core.results.evaluation import Interval, Margin
from assay.evaluation.uncertainty.bounds import Bounds
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate, Uncertain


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
    assumption: str | None = None
    """A sentence, where the estimator needs more than right propensities."""

    @classmethod
    def of(
        cls,
        candidate: PerEpisodeEstimate,
        baseline: PerEpisodeEstimate,
        possible: Bounds,
        doubts: list[str],
        among: Flags | None = None,
    ) -> Self:
        return cls(
            candidate=candidate.mean(among),
            baseline=baseline.mean(among),
            possible=possible,
            doubts=doubts,
            by_episode=candidate.by_episode,
            baseline_by_episode=baseline.by_episode,
        )

    def value(self, confidence: float) -> Interval:
        return self.possible.interval(self.candidate, confidence)

    def lift(self, confidence: float) -> Interval:
        """The candidate less the baseline. Noise that both share on an episode cancels."""
        span = self.possible.high - self.possible.low
        return Bounds(-span, span).interval(self.difference, confidence)

    def lift_margins(self, confidence: float) -> dict[str, Margin]:
        return self.difference.margins(confidence)

    @property
    def difference(self) -> Uncertain:
        return self.possible.moved_inside(self.candidate) - self.possible.moved_inside(self.baseline)

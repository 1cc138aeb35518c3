"""What the folds of a run say, each and together."""

from dataclasses import dataclass, field

from assay.core.records import Record
from assay.core.results.evaluation import Interval, Margin


@dataclass(frozen=True, kw_only=True)
class FoldEstimate(Record):
    """One fold's policy, judged on its outer fold."""

    outer: int
    inner: int
    folder: str
    """From the run folder."""
    episodes: int
    value: Interval
    logged: Interval
    lift: Interval
    shared_margin: Margin | None = None
    """The part of the lift's interval that pooling can't shrink. Where it is unknown, all of it counts so."""


@dataclass(frozen=True, kw_only=True)
class CrossValidation(Record):
    """Of nested folds, the pooled figures describe the way of learning rather than any one policy."""

    folds: list[FoldEstimate] = field(repr=False)
    value: Interval
    logged: Interval
    lift: Interval
    is_mixture: bool = False
    """Under `cross_fit`: the pooled figures are those of the policy that ships."""

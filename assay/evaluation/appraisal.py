"""What the estimators for single decisions and for episodes both hand on."""

from dataclasses import dataclass, field, replace
from typing import Literal, Protocol, Self

import numpy as np

from assay.core.arrays import Flags, Floats
from assay.core.results.evaluation import Interval
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.sample import Sample
from assay.evaluation.uncertainty.intervals import Uncertain, Valuation
from assay.policy.policy import Policy

_CAUTIOUS_CONFIDENCE = 0.68


@dataclass(frozen=True)
class Range:
    """What is possible, for a reward or a value."""

    low: float
    high: float

    @classmethod
    def of(cls, *values: Floats | float) -> Self:
        return cls(min(float(np.min(some)) for some in values), max(float(np.max(some)) for some in values))

    def clip(self, value: float) -> float:
        return min(max(value, self.low), self.high)

    def holds(self, value: float) -> bool:
        return bool(np.isclose(self.clip(value), value, rtol=1e-6, atol=0))

    def moved_inside(self, number: Uncertain) -> Uncertain:
        """An impossible value becomes the nearest possible one, and keeps all its error."""
        return replace(number, value=self.clip(number.value))

    def interval(self, number: Uncertain, confidence: float) -> Interval:
        found = self.moved_inside(number).interval(confidence)
        return Interval(found.value, self.clip(found.lower), self.clip(found.upper))

    def room(self, value: float) -> Floats:
        """[2]: how far down and up `value` could be wrong."""
        return np.array([self.clip(value) - self.low, self.high - self.clip(value)])


@dataclass(frozen=True, kw_only=True)
class Appraisal:
    """Every estimator's answer for one policy, and which of them counts."""

    valuations: dict[str, Valuation]
    primary: str
    reason: str
    rests_on: Literal["propensities", "estimated_propensities", "model"]
    overlap: Overlap
    doubts: list[str]
    """Reasons why no verdict may rest on the primary estimate, whatever its interval."""
    warnings: list[str] = field(default_factory=list)
    alternatives: tuple[str, ...] = ()
    """Other estimators whose assumptions hold for this policy too."""

    @property
    def valuation(self) -> Valuation:
        return self.valuations[self.primary]


@dataclass(frozen=True)
class Score:
    """A quick estimate, by the same estimator for every policy, so that scores can be compared."""

    value: float
    cautious_value: float
    standard_error: float

    @classmethod
    def of(cls, number: Uncertain, possible: Range) -> Self:
        """The cautious value is about one standard error down."""
        found = possible.moved_inside(number).interval(_CAUTIOUS_CONFIDENCE)
        return cls(found.value, found.lower, number.standard_error)


class Appraiser(Protocol):
    """Values policies by one reward."""

    @property
    def possible(self) -> Range: ...

    @property
    def sample(self) -> Sample:
        """The most rows that have this reward."""

    @property
    def logged(self) -> Valuation:
        """The logging policy's value."""

    def fit_models(self) -> object:
        """Fit now what `score` needs. Otherwise each model is fitted when it is first used."""

    def appraise(self, policy: Policy) -> Appraisal: ...

    def value(self, policy: Policy) -> Uncertain:
        """The primary estimate alone, with less effort."""

    def within(self, policy: Policy, appraisal: Appraisal, name: str, among: Flags) -> Valuation:
        """One of the appraisal's valuations, fit to be read on the episodes `among` [E] alone."""

    def score(self, policy: Policy) -> Score: ...

    def mean_rewards(self) -> Floats:
        """[A]: what each discrete action would earn at once, on average over the logged states."""

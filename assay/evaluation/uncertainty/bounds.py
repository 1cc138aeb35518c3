"""The range of possible rewards or values."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from assay.core.arrays import Floats
from assay.core.results.evaluation import Interval
from assay.evaluation.uncertainty.intervals import Uncertain


@dataclass(frozen=True)
class Bounds:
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

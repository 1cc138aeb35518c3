"""One dimension of a search space, given as a `Range` or as one of Ray's domains. A `Range` is checked without Ray."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from assay.tuning.options import Range

if TYPE_CHECKING:
    from ray.tune.search.sample import Domain

DRAWS_PER_STRATUM = 64


@dataclass(frozen=True)
class Dimension:
    """Either `choices`, or the numbers from `low` to `high`, both included."""

    given: "Range | Domain"
    choices: Sequence[Any] = ()
    is_grid: bool = False
    low: float = -math.inf
    high: float = math.inf
    is_integer: bool = False
    is_log: bool = False
    step: float | None = None
    mean: float | None = None
    """Of a normal distribution."""

    @classmethod
    def of(cls, given: "Range | Domain") -> Self:
        """Raises `ValueError` for a domain that has neither choices nor bounds."""
        if not isinstance(given, Range):
            return cls._of_domain(given)
        values = getattr(given, given.kind)
        if given.choice or given.grid:
            return cls(given, list(values), is_grid=bool(given.grid))
        (low, high), is_integer = values, bool(given.randint)
        return cls(given, low=low, high=high - is_integer, is_integer=is_integer, is_log=bool(given.loguniform))

    @classmethod
    def _of_domain(cls, domain: "Domain") -> Self:
        from ray.tune.search import sample

        if not isinstance(domain, sample.Categorical | sample.Float | sample.Integer):
            raise ValueError("`sample_from` has no range to check. Use tune.choice.")
        sampler, step = domain.get_sampler(), None
        if isinstance(domain, sample.Categorical):
            return cls(domain, domain.categories, is_grid=isinstance(sampler, sample.Grid))
        if isinstance(sampler, sample.Quantized):
            sampler, step = sampler.sampler, sampler.q
        is_integer = isinstance(domain, sample.Integer)
        return cls(
            domain,
            low=domain.lower,
            # Ray leaves out the upper end of an integer range, unless it has steps above 1.
            high=domain.upper - (is_integer and step in (None, 1)),
            is_integer=is_integer,
            is_log=isinstance(sampler, sample.LogUniform),
            step=step,
            mean=sampler.mean if isinstance(sampler, sample.Normal) else None,
        )

    @property
    def domain(self) -> "Domain":
        from ray import tune

        if not isinstance(self.given, Range):
            return self.given
        if self.choices:
            return tune.search.sample.Categorical(self.choices).grid() if self.is_grid else tune.choice(self.choices)
        return getattr(tune, self.given.kind)(*getattr(self.given, self.given.kind))

    @property
    def is_real(self) -> bool:
        return not (self.choices or self.is_integer)

    @property
    def middle(self) -> Any:
        """Geometric for a log range. Of an even number of choices, the first of the two in the middle."""
        if self.choices:
            return self.choices[(len(self.choices) - 1) // 2]
        if self.mean is not None:
            return self.nearest(self.mean)
        return self.nearest(math.sqrt(self.low * self.high) if self.is_log else (self.low + self.high) / 2)

    @property
    def extremes(self) -> list[Any]:
        """The values that must be valid for all of them to be."""
        ends = [self.nearest(bound) for bound in (self.low, self.high) if math.isfinite(bound)]
        return list(self.choices) or ends or [self.middle]

    def nearest(self, value: float) -> float:
        """The number that is closest to `value`."""
        if self.step:
            value = round(value / self.step) * self.step
        value = min(max(value, self.low), self.high)
        return round(value) if self.is_integer else float(value)

    def stratified(self, count: int, rng: np.random.Generator) -> list[Any]:
        """One value from each of `count` equally likely stretches, in random order."""
        if self.choices:
            indices = np.resize(rng.permutation(len(self.choices)), count)
            return [self.choices[index] for index in rng.permutation(indices)]
        strata = np.sort(self.domain.sample(size=count * DRAWS_PER_STRATUM, random_state=rng)).reshape(count, -1)
        return rng.permutation(rng.permuted(strata, axis=1)[:, 0]).tolist()

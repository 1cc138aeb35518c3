"""What a sweep needs of Ray's domains: making one from a range, its middle, its ends and an even sample."""

import math
from typing import Any

import numpy as np
from ray import tune
from ray.tune.search.sample import Categorical, Domain, Integer, LogUniform, Normal, Quantized

from assay.tuning.options import Range

DRAWS_PER_STRATUM = 64


def to_domain(values: Range | Domain) -> Domain:
    if not isinstance(values, Range):
        return values
    given = getattr(values, values.kind)
    if values.kind in ("choice", "grid"):
        return Categorical(given).grid() if values.grid else tune.choice(given)
    return getattr(tune, values.kind)(*given)


def middle(domain: Domain) -> Any:
    """Geometric for a log range. Of an even number of choices, the first of the two in the middle."""
    if isinstance(domain, Categorical):
        return domain[(len(domain) - 1) // 2]
    sampler = domain.get_sampler()
    if isinstance(sampler, Quantized):
        sampler = sampler.sampler
    if isinstance(sampler, Normal):
        return nearest(domain, sampler.mean)
    low, high = _bounds(domain)
    return nearest(domain, math.sqrt(low * high) if isinstance(sampler, LogUniform) else (low + high) / 2)


def nearest(domain: Domain, value: float) -> float:
    """The value of a numeric domain that is closest to `value`."""
    low, high = _bounds(domain)
    if isinstance(domain.get_sampler(), Quantized):
        step = domain.get_sampler().q
        value = round(value / step) * step
    value = min(max(value, low), high)
    return round(value) if isinstance(domain, Integer) else float(value)


def extremes(domain: Domain) -> list[Any]:
    """The values that must be valid for all of the domain to be."""
    if isinstance(domain, Categorical):
        return list(domain.categories)
    return [nearest(domain, bound) for bound in _bounds(domain) if math.isfinite(bound)] or [middle(domain)]


def stratified(domain: Domain, count: int, rng: np.random.Generator) -> list[Any]:
    """One value from each of `count` equally likely stretches of the domain, in random order."""
    if isinstance(domain, Categorical):
        indices = np.resize(rng.permutation(len(domain)), count)
        return [domain[index] for index in rng.permutation(indices)]
    strata = np.sort(domain.sample(size=count * DRAWS_PER_STRATUM, random_state=rng)).reshape(count, -1)
    return rng.permutation(rng.permuted(strata, axis=1)[:, 0]).tolist()


def _bounds(domain: Domain) -> tuple[float, float]:
    """Both are inside the domain. Ray leaves out the upper end of an integer range, unless it has steps above 1."""
    step = getattr(domain.get_sampler(), "q", 1)
    return domain.lower, domain.upper - (isinstance(domain, Integer) and step == 1)

"""Rewards whose tail is too heavy for an interval, by the estimator of Hill (1975).

Below a tail index of 2 the variance is infinite, and a sample's scatter says little of its mean's error.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import gammaincinv

from assay.audit.log import FALSE_ALARM, AuditedLog, Fault
from assay.core.wording import figure, percent

_LEAST_TAIL = 20
_FINITE_VARIANCE = 2.0
_UNSTEADY = 1 / 0.65
"""Hill's estimator puts a skewed tail of finite variance, such as a wide lognormal one, between this and 2."""
_LEAST_ROWS_IN_THE_VARIANCE = 30
_STANDARD_ERRORS = 2.0


def check_heavy_tail(log: AuditedLog) -> Iterator[Fault]:
    reward = log.episodes.reward
    sizes = np.sort(np.abs(reward[reward != 0]))[::-1]
    # Above the mean, so that the tail of rare sales doesn't take in the small costs of all other rows.
    depth = int(min(len(sizes) / 10, 3 * math.sqrt(len(sizes)), np.sum(sizes > sizes.sum() / max(len(sizes), 1)) - 1))
    if depth < _LEAST_TAIL:
        return
    squares = np.square(reward * log.weight / sizes[0])
    if squares.sum() ** 2 / np.square(squares).sum() >= _LEAST_ROWS_IN_THE_VARIANCE:
        return
    # Under a Pareto tail these are exponential. The bulk of a lognormal varies less (Malevergne et al., 2011).
    excess = np.log(sizes[:depth] / sizes[depth])
    if excess.sum() * _FINITE_VARIANCE <= gammaincinv(depth, 1 - FALSE_ALARM):
        return
    if excess.std() / excess.mean() < 1 - _STANDARD_ERRORS / math.sqrt(depth):
        return
    index, largest = 1 / excess.mean(), np.argsort(-np.abs(reward))[:3]
    limit, tail = sizes[depth // 4], reward[np.abs(reward) >= sizes[depth // 4]]
    capped = f"least(reward, {limit:.3g})" if tail.max() > 0 else "reward"
    capped = f"greatest({capped}, {-limit:.3g})" if tail.min() < 0 else capped
    yield Fault(
        kind="heavy_tail",
        blocks=bool(index < _UNSTEADY),
        message=(
            f"The reward has a heavy tail, of index about {figure(round(index, 1))}: the three largest"
            f"{log.examples(largest)} are {percent(round(sizes[:3].sum() / sizes.sum(), 2))} of the whole. Below an "
            "index of 2, the mean depends on rewards larger than any in the log. Cap the reward at what you would "
            f"count, as in custom_reward_expression: {capped}."
        ),
    )

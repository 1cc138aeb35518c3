"""Running sums within episodes, without a loop over rows or steps."""

import numpy as np

from assay.core.arrays import Floats, Integers

_LARGEST_LOG_WEIGHT = 80.0


def sum_so_far(values: Floats, step: Integers, decay: float = 1.0) -> Floats:
    """[N, ...]: each row's value plus `decay` times the sum at the row before, in log2(longest episode) passes."""
    total, reach = values.copy(), 1
    while len(rows := np.flatnonzero(step >= reach)):
        total[rows] += decay**reach * total[rows - reach]
        reach *= 2
    return total


def sum_to_come(values: Floats, episode: Integers, decay: float) -> Floats:
    """[N]: each row's value plus `decay` times the sum at the row after."""
    steps_left = np.cumsum(np.bincount(episode))[episode] - 1 - np.arange(len(episode))
    return sum_so_far(values[::-1], steps_left[::-1], decay)[::-1]


def cumulative_weights(ratio: Floats, step: Integers) -> Floats:
    with np.errstate(divide="ignore"):
        logarithm = sum_so_far(np.log(ratio), step)
    return np.where(logarithm > -_LARGEST_LOG_WEIGHT, np.exp(logarithm.clip(max=_LARGEST_LOG_WEIGHT)), 0)

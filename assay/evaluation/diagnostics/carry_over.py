"""Whether decisions that are judged one by one cost the same unit something at its next decision.

The draw at one decision is independent of all that came before, so its ratio less 1, times the next reward, estimates
the policy's effect there: the lag-one effect of Bojinov and Shephard (2019).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from assay.core.arrays import Floats, Integers
from assay.data.episodes import Episodes

_LEAST_PAIRS = 100
_FALSE_ALARM = 0.005


def consecutive_rows(episodes: Episodes, time: NDArray[Any] | None) -> Integers:
    """[2, P]: rows, and those that follow them in their episode or, by time, in their unit. Empty if they are few."""
    group, order = episodes.episode, np.arange(len(episodes))
    if time is not None and episodes.count == len(episodes):
        group, order = episodes.unit, np.lexsort((time, episodes.unit))
    pairs = np.stack([order[:-1], order[1:]])[:, group[order[:-1]] == group[order[1:]]]
    return pairs[:, : None if pairs.shape[1] >= _LEAST_PAIRS else 0]


def carry_over_bound(episodes: Episodes, pairs: Integers, ratio: Floats) -> Floats:
    """[2]: how far down and up a proven effect on the next reward may move the mean reward. `ratio` is [N]."""
    (before, after), unit = pairs, episodes.unit[episodes.episode]
    # Two episodes were each kept by a chance of their own.
    row_weight = episodes.row_weight
    weight = row_weight[before] * np.where(episodes.episode[before] == episodes.episode[after], 1, row_weight[after])
    weight *= row_weight[before].sum() / weight.sum()

    def effect(values: Floats) -> tuple[float, float]:
        terms = (ratio[before] - 1) * values
        error = np.linalg.norm(np.bincount(unit[before], weight * (terms - np.average(terms, weights=weight))))
        return float(weight @ terms / len(episodes)), float(error / len(episodes))

    again, error = effect(ratio[after] - 1)
    if again > -ndtri(_FALSE_ALARM) * error:
        return np.zeros(2)  # a unit was assigned once, so its rewards hold what its earlier decisions did
    found, error = effect(episodes.reward[after] - np.average(episodes.reward[after], weights=weight))
    signed = np.array([-found, found])
    return np.where(signed > -ndtri(_FALSE_ALARM) * error, signed + ndtri(0.975) * error, 0)

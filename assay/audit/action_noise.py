"""What a logger of continuous actions added to its rule, and where its density can be read."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from assay.audit.log import AuditedLog
from assay.audit.residuals import bins_of
from assay.core.arrays import Flags, Floats, Integers

_MOST_FITTED_ROWS = 20_000
_MOST_FITTED_CELLS = 400_000
_PILE = 3
_BINS, _DEPTH, _MOST_TREES, _RATE = 128, 3, 60, 0.7


@dataclass(frozen=True)
class Interior:
    """The logged range without its ends or piles. Arrays are [D], for the D of an action's numbers that vary.

    Clipping piles draws up at an end, where a log may hold the density there, that of the draw, or the chance of being
    clipped. So no row at an end is read as a density, nor one in a pile at a narrower limit that held for a time.
    """

    varies: Flags
    """For each of the action's numbers."""
    low: Floats
    high: Floats
    step: Floats
    """To which the numbers are rounded. A logged value stands for half a step to either side."""
    piles: list[Floats]

    @classmethod
    def of(cls, action: Floats) -> Self:
        varies = np.ptp(action, axis=0) > 0
        counted = [np.unique(column, return_counts=True) for column in action.T[varies]]
        values, piles = [each for each, _ in counted], [each[_is_pile(counts)] for each, counts in counted]
        low = np.array([(each[0] + each[1]) / 2 for each in values])
        high = np.array([(each[-2] + each[-1]) / 2 for each in values])
        return cls(varies, low, high, np.array([np.median(np.diff(each)) for each in values]), piles)

    def holds(self, action: Floats) -> Flags:
        """[N]"""
        action = action[:, self.varies]
        is_piled = np.any([np.isin(*pair) for pair in zip(action.T, self.piles, strict=True)], 0)
        return np.asarray(((self.low < action) & (action < self.high)).all(1) & ~is_piled)


def _is_pile(counts: Integers) -> Flags:
    """For each value in order, whether it is far commoner than the two on either side."""
    padded = np.pad(counts, 2)
    return np.asarray(counts > _PILE * (np.max([padded[:-4], padded[1:-3], padded[3:-1], padded[4:]], 0) + 2))


def expected_actions(log: AuditedLog, action: Floats) -> Floats:
    """[N, D]: what the features predict of `action` [N, D], by a fit to the other half of the units."""
    expected = np.tile(action.mean(0), (len(log), 1))
    half = np.random.default_rng(0).permutation(log.unit.max() + 1)[log.unit] % 2 == 0
    if not log.features or half.all():
        return expected
    bins = np.column_stack([bins_of(values, _BINS) for values in log.features.values()])
    numbers = pd.DataFrame({name: each for name, each in log.features.items() if each.dtype != object}, range(len(log)))
    scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0).clip(-10, 10)
    inputs = np.c_[np.ones(len(log)), scaled.to_numpy(float)]
    for own in (half, ~half):
        others = np.flatnonzero(~own)
        others = others[:: len(others) // min(_MOST_FITTED_ROWS, _MOST_FITTED_CELLS // bins.shape[1]) + 1]
        # A linear rule comes first, since trees would follow it only in steps.
        known, mean = inputs[others], action[others].mean(0)
        slopes = np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ (action[others] - mean))
        left = action[others] - mean - known @ slopes
        boosted = [_boosted(bins[others], column, bins[own]) for column in left.T]
        expected[own] = mean + inputs[own] @ slopes + np.transpose(boosted)
    return expected


def _boosted(bins: Integers, target: Floats, asked: Integers) -> Floats:
    """For the rows `asked` [M, F]: boosted oblivious trees, whose nodes of one level share a cut."""
    left, found = target.copy(), np.zeros(len(asked))
    for _ in range(_MOST_TREES):
        leaf, asked_leaf, gain = np.zeros(len(bins), int), np.zeros(len(asked), int), 0.0
        for _ in range(_DEPTH):
            feature, cut, gain = _best_cut(bins, leaf, left)
            leaf, asked_leaf = 2 * leaf + (bins[:, feature] > cut), 2 * asked_leaf + (asked[:, feature] > cut)
        if gain <= 2 * _DEPTH * np.log(bins.shape[1] * _BINS) * left.var():  # as much as chance would give
            break
        step = _RATE * np.bincount(leaf, left, 2**_DEPTH) / (np.bincount(leaf, minlength=2**_DEPTH) + 1)
        left, found = left - step[leaf], found + step[asked_leaf]
    return found


def _best_cut(bins: Integers, leaf: Integers, target: Floats) -> tuple[int, int, float]:
    """The feature and the bin after which to cut every `leaf` [N], and the sum of squares that is then explained."""
    shape = leaf.max() + 1, bins.shape[1], _BINS
    cell = ((leaf[:, None] * shape[1] + np.arange(shape[1])) * _BINS + bins).ravel()
    total, count = (
        np.bincount(cell, each, np.prod(shape)).reshape(shape).cumsum(2) for each in (target.repeat(shape[1]), None)
    )
    gain = (total**2 / (count + 1) + (total[..., -1:] - total) ** 2 / (count[..., -1:] - count + 1)).sum(0)
    feature, cut = np.unravel_index(gain.argmax(), gain.shape)
    return int(feature), int(cut), float(gain.max())

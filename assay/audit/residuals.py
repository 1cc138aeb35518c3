"""The statistic behind the checks of propensities.

If they are right, `1{action = a} / propensity - 1` has mean 0 wherever `a` had a chance, given anything that was known
before the decision (Horvitz and Thompson, 1952). Where `a` had none it is -1. So a mean above 0 proves a fault, and
one below 0 may only show a gap in the logger's support.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from assay.audit.log import AuditedLog, codes
from assay.core.arrays import Flags, Floats, Integers
from assay.core.wording import figure
from assay.data.support import CERTAIN

_LARGEST_WEIGHT = 1 / (1 - CERTAIN)
_VALUES_ABOVE_A_FLOOR = 10


@dataclass(frozen=True)
class Residuals:
    single: Floats
    """[N, A]: for each of some actions."""
    others: Floats
    """[N, A]: for all actions but that one, together. It shows an excess that is spread over many."""
    chances: Flags
    """[N, A]: the action had one."""


@dataclass(frozen=True)
class Excess:
    """A run of bins in which a column's sum is the least likely."""

    score: float
    """About standard normal for any one run, and less in the tails."""
    column: int
    first: int
    last: int


def commonest_actions(log: AuditedLog, most: int) -> Integers:
    """Of those that have labels. The others are tested all together."""
    counts = np.bincount([] if log.label is None else log.label)
    return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]


def residuals_of(log: AuditedLog, propensity: Floats, actions: Integers, within_support: bool = False) -> Residuals:
    """With no `actions`, as for candidates, `others` has one column for all of them together.

    Gaps in the support are found where actions fell short, so leaving them out suits only a search for more deficits.
    """
    episodes = log.episodes
    if not len(actions):
        # Relative to an even chance, so that a long list neither drowns the others nor looks all but impossible.
        relative, nothing = propensity * episodes.states.option_counts[: len(log)], np.zeros((len(log), 0))
        every = np.where((relative >= 1 - CERTAIN) & (propensity <= CERTAIN), 1 / relative - 1, 0)
        return Residuals(nothing, every[:, None], nothing.astype(bool))
    drawn = (propensity >= 1 - CERTAIN) & (propensity <= CERTAIN)
    possible = episodes.states.allowed[: len(log)] & ~(log.unsupported & within_support) & drawn[:, None]
    if log.time is not None:  # an action may have been added or retired
        for action in actions:
            possible[:, action] &= _in_service(log.time, episodes.action == action)
    weight = possible[np.arange(len(log)), episodes.action] / propensity.clip(min=1 / _LARGEST_WEIGHT)
    single = (episodes.action[:, None] == actions) * weight[:, None] - possible[:, actions]
    others = (weight - possible.sum(1))[:, None] - single
    return Residuals(single, others / max(possible.sum(1).max() - 1, 1), possible[:, actions])


@dataclass(frozen=True)
class Scan:
    """Scan statistics (Glaz, Naus and Wallenstein, 2001) of `values` [N, C], with errors clustered by `unit` [N]."""

    values: Floats
    unit: Integers

    @cached_property
    def jumps(self) -> Floats:
        """[2, C]: the most that one unit takes from a column's sum, and adds to it."""
        sums = np.array([np.bincount(self.unit, column) for column in self.values.T])
        return np.stack([-sums.min(1, initial=0), sums.max(1, initial=0)])

    def totals(self, rows: Flags) -> tuple[Floats, Floats]:
        """[C] each: the sums over some rows, and their standard errors."""
        sums = np.array([np.bincount(self.unit, column * rows) for column in self.values.T])
        return sums.sum(1), np.linalg.norm(sums, axis=1)

    def deficits(self) -> Floats:
        """[C]: the score of each column's whole sum being below 0."""
        total, error = self.totals(np.ones(len(self.unit), bool))
        return _score(-total, error**2, self.jumps[1])

    def excess(self, bins: Integers) -> Excess:
        """Among all runs of adjacent `bins` [N]."""
        count, units = int(bins.max()) + 1, int(self.unit.max()) + 1
        first, last = np.triu_indices(count)
        scores = []
        for column, jump in zip(self.values.T, self.jumps[0], strict=True):
            if units == len(bins):
                gram = np.diag(np.bincount(bins, column**2, count))
            else:
                by_unit = np.bincount(self.unit * count + bins, column, units * count).reshape(units, count)
                gram = by_unit.T @ by_unit
            sums, squares = (
                np.r_[0, np.bincount(bins, column, count).cumsum()],
                np.pad(gram.cumsum(0).cumsum(1), (1, 0)),
            )
            variance = squares[last + 1, last + 1] - 2 * squares[first, last + 1] + squares[first, first]
            scores.append(_score(sums[last + 1] - sums[first], variance, jump))
        column, run = np.unravel_index(np.argmax(scores), np.shape(scores))
        return Excess(float(scores[column][run]), int(column), int(first[run]), int(last[run]))


def least_score(bins: Integers, columns: int, alarm: float) -> float:
    """That proves an `Excess` at a false alarm rate, by Bonferroni's rule over the columns and the runs of `bins`."""
    runs = (bins.max() + 1) * (bins.max() + 2) // 2
    return float(-ndtri(alarm / runs / columns))


def floor_of(propensity: Floats) -> float | None:
    """The least propensity, if it is far commoner than those just above it, or all lie on a grid of its size."""
    values, counts = np.unique(propensity, return_counts=True)
    piles_up = len(values) > _VALUES_ABOVE_A_FLOOR and counts[0] > 3 * counts[1:_VALUES_ABOVE_A_FLOOR].mean()
    on_grid = len(values) > 3 and np.allclose(values / values[0], np.round(values / values[0]), atol=1e-4)
    return float(values[0]) if piles_up or on_grid else None


def floored(log: AuditedLog, propensity: Floats, floor: float) -> str:
    return (
        f"They pile up at {figure(floor)}{log.examples(propensity == floor)}, so smaller ones were probably floored, "
        "clipped or rounded up to that. Log the chances that were used, however small."
    )


def bins_of(values: NDArray[Any], most: int) -> Integers:
    """[N]: by frequency for text, and otherwise by quantile, finer at both ends. Missing values come last."""
    if values.dtype == object:
        code = codes(values)
        return np.asarray(np.argsort(np.argsort(-np.bincount(code), kind="stable"))[code].clip(max=most - 1))
    missing = np.isnan(values)
    present = np.sort(values[~missing][:: max(len(values) // 20_000, 1)])
    shares = (1 - np.cos(np.pi * np.arange(1, most - 1) / (most - 1))) / 2
    edges = np.unique(present[(shares * len(present)).astype(int)]) if len(present) else present
    return np.where(missing, len(edges) + 1, np.searchsorted(edges, values))


def _score(total: Floats, variance: Floats, jump: Floats | float) -> Floats:
    """A sample that lacks the rare values on the other side understates its variance, so the score puts them back."""
    return np.asarray(total / np.sqrt(variance.clip(min=0) + np.abs(total) * jump + 1e-9))


def _in_service(time: NDArray[Any], taken: Flags) -> Flags:
    """[N]: from an action's first row to its last."""
    own = time[taken & ~np.isnan(time)]
    return ~((time < own.min()) | (time > own.max())) if len(own) else np.ones(len(time), bool)

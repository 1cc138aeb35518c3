"""Lists of different lengths, which cost what they hold however long the longest is."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Flags, Integers, Rows

_CELLS_A_GROUP = 2048
"""A further call of a small network costs about as much as this many further rows in one."""


@dataclass(frozen=True)
class Ragged:
    """S lists. List i is `values[start[i] : start[i] + length[i]]`, so lists may share their items."""

    values: NDArray[Any]
    """[T, ...]"""
    start: Integers
    length: Integers

    @classmethod
    def of(cls, items: NDArray[Any], length: Integers) -> Self:
        """From the lists' items, one list after another."""
        return cls(items, np.cumsum(length) - length, length)

    def take(self, rows: Rows | Flags) -> Self:
        """No item is copied."""
        return type(self)(self.values, self.start[rows], self.length[rows])

    def items(self) -> NDArray[Any]:
        """One list after another."""
        shift = self.start - (np.cumsum(self.length) - self.length)
        return np.asarray(self.values[np.arange(self.length.sum()) + np.repeat(shift, self.length)])

    def at(self, position: Integers) -> NDArray[Any]:
        """[S, M, ...]: the items at M positions in each list. Past its end they are 0."""
        inside = position < self.length[:, None]
        found = np.zeros((*inside.shape, *self.values.shape[1:]), self.values.dtype)
        found[inside] = self.values[(self.start[:, None] + position)[inside]]
        return found


def group_by_length(length: Integers) -> list[Integers]:
    """The rows in the groups that cost least, where each is padded to its own longest list and handled in one call."""
    distinct, counts = np.unique(length, return_counts=True)
    # A group ends only where a half octave of lengths does, which leaves a few dozen choices at most.
    ends = np.diff(np.ceil(2 * np.log2(distinct.clip(min=1))), append=np.inf) > 0
    rows_up_to = [0, *counts.cumsum()[ends].tolist()]
    best: list[tuple[int, list[int]]] = [(0, [])]  # for the rows up to each end: the least cost, and its widths
    for width, rows in zip(distinct[ends].tolist(), rows_up_to[1:], strict=True):
        shorter = zip(best, rows_up_to, strict=False)
        cost, widths = min((cost + (rows - before) * width, widths) for (cost, widths), before in shorter)
        best.append((cost + _CELLS_A_GROUP, [*widths, width]))
    widths = best[-1][1]
    group = np.searchsorted(widths, length)
    return [np.flatnonzero(group == number) for number in range(len(widths))]

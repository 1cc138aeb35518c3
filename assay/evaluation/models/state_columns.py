"""How each raw column of a state moves from one step to the next."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats, Integers
from assay.data.episodes import Episodes
from assay.policy.states import States

MOST_CLASSES = 64
_ROWS_A_LEVEL = 10
_MOST_RARE_SHARE = 0.02
_WALL_WIDTH = 0.005
_WALL_SHARE = 0.01
_SUPPORT_MARGIN = 0.02


class ColumnKey(NamedTuple):
    """Where a column stands in `States`."""

    part: Literal["numeric", "categorical", "allowed"]
    name: str = ""
    position: int | None = None
    """Within a feature vector."""

    def read(self, states: States) -> NDArray[Any]:
        if self.part == "allowed":
            return states.allowed
        values = getattr(states, self.part)[self.name]
        return values if self.position is None else values[:, self.position]


@dataclass(frozen=True)
class MovingColumn:
    """A column that changes within episodes. Its target is the next value or, if it `drifts`, the change."""

    key: ColumnKey
    drifts: bool
    classes: NDArray[Any] | None
    """The targets, where there are few enough for a softmax."""
    targets: NDArray[Any]
    """[T]: of the log's transitions: a class's number, or a number."""


@dataclass(frozen=True)
class SupportBounds:
    """The logged values of C numeric columns."""

    low: Floats
    high: Floats
    walls: Flags
    """[2, C]: the log piles up at this end, so it is a limit of the world and not just of the log."""
    is_count: Flags
    """[C]: the column holds whole numbers, and moves by whole steps."""
    familiar: dict[int, Floats]
    """For each count that nearly always has one of its frequent values: those. Any other is a gap in the log.

    A count that never falls has none: it may be a date, whose gaps are weekends and the ends of months.
    """

    @classmethod
    def of(cls, columns: list[MovingColumn], values: Floats) -> "SupportBounds":
        """From the `values` [S, C] of `columns` that drift."""
        in_classes = np.array([column.classes is not None for column in columns], bool)
        is_count = in_classes & (values == values.round()).all(0)
        low, high = values.min(0), values.max(0)
        near = _WALL_WIDTH * (high - low)
        walls = np.stack([values <= low + near, values >= high - near]).mean(1) >= _WALL_SHARE
        familiar = {}
        for i, column in enumerate(columns):
            if is_count[i] and column.classes is not None and column.classes.min() < 0:
                levels, rows = np.unique(values[:, i], return_counts=True)
                if rows[rows < _ROWS_A_LEVEL].sum() <= _MOST_RARE_SHARE * len(values):
                    familiar[i] = levels[rows >= _ROWS_A_LEVEL]
        return cls(low, high, walls, is_count, familiar)

    def contain(self, values: Floats) -> tuple[Floats, Flags]:
        """`values` [S, C] stopped at walls, and which states [S] are out of support: out of range, or in a gap."""
        span = self.high - self.low
        values = values.clip(self.low - span * ~self.walls[0], self.high + span * ~self.walls[1])
        margin = _SUPPORT_MARGIN * span
        out_of_support = np.asarray(((values < self.low - margin) | (values > self.high + margin)).any(1))
        for column, levels in self.familiar.items():
            out_of_support |= ~np.isin(values[:, column], levels)
        # A policy may look a count up in a table, which ends where the log does.
        return np.where(self.is_count, values.clip(self.low, self.high), values), out_of_support


def moving_columns(episodes: Episodes, rows: Integers) -> list[MovingColumn] | None:
    """From the transitions at `rows`. None if a text column or the mask moves among too many values to model."""
    columns = []
    for key in _keys(episodes.states):
        values = key.read(episodes.states)
        now, following = values[rows], values[episodes.next_state[rows]]
        if np.array_equal(now, following, equal_nan=key.part == "numeric"):
            continue
        drifts = key.part == "numeric" and _drifts(values, now, following)
        targets = _tidied(following - now) if drifts else following
        classes, numbers = np.unique(targets, return_inverse=True, axis=0 if targets.ndim == 2 else None)
        # In a small log every column has few values; classes are those that come again and again.
        if len(classes) <= (MOST_CLASSES if key.part != "numeric" else min(MOST_CLASSES, len(rows) // 10)):
            columns.append(MovingColumn(key, drifts, classes, numbers))
        elif key.part == "numeric":
            columns.append(MovingColumn(key, drifts, None, targets))
        else:
            return None
    return columns


def stepping_levels(episodes: Episodes) -> dict[str, Floats]:
    """The values of each column of whole numbers that moves by a few kinds of step. Those with the most come first."""
    rows, found = np.flatnonzero(episodes.next_state >= 0), {}
    for name, values in episodes.states.numeric.items():
        if values.ndim == 1 and (values == values.round()).all():
            levels, steps = np.unique(values), np.unique(values[episodes.next_state[rows]] - values[rows])
            if steps.any() and len(steps) <= MOST_CLASSES and len(levels) * _ROWS_A_LEVEL <= len(rows):
                found[name] = levels
    return dict(sorted(found.items(), key=lambda item: -len(item[1])))


def _keys(states: States) -> list[ColumnKey]:
    numeric = [
        ColumnKey("numeric", name, position)
        for name, values in states.numeric.items()
        for position in (range(values.shape[1]) if values.ndim == 2 else [None])
    ]
    return [*numeric, *(ColumnKey("categorical", name) for name in states.categorical), ColumnKey("allowed")]


def _drifts(values: Floats, now: Floats, following: Floats) -> bool:
    """Whether the change is easier to predict than the value: it varies less, and takes no more classes."""
    if not np.isfinite(values).all():
        return False
    levels = len(np.unique(following))
    fewer_classes = levels > MOST_CLASSES or len(np.unique(_tidied(following - now))) < levels
    return bool(fewer_classes and (following - now).var() < following.var())


def _tidied(change: Floats) -> Floats:
    """Without the rounding errors of a subtraction, which would make one step look like many. Whole steps have none."""
    return np.where(change == change.round(), change, change.astype(np.float32))

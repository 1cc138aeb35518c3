"""What a log of slates holds of each place in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats, Integers


@dataclass(frozen=True, kw_only=True)
class Places:
    """Arrays are [N, K]. At a place that is empty or unknown, the action is -1, chances are 1 and other numbers 0."""

    action: Integers
    at_place: Floats | None = None
    """The logger's chance of the item there, whatever lies above."""
    given_above: Floats | None = None
    """Its chance given the items above."""
    reward: Floats | None = None
    """None where a slate has one reward."""
    columns: dict[str, Floats] = field(default_factory=dict)
    """The further columns that differ within slates. `Episodes.columns` has their sums."""

    @property
    def filled(self) -> Flags:
        return self.action >= 0

    @property
    def propensity(self) -> Floats:
        """The chance at the place, or the nearest thing to it."""
        return np.asarray(self.given_above if self.at_place is None else self.at_place)

    def parts_of(self, totals: Floats) -> Floats | None:
        """What each item earned of the reward or the further column whose sums are `totals` [N], if the log says."""
        known = (each for each in (self.reward, *self.columns.values()) if each is not None)
        return next((each for each in known if np.allclose(each.sum(1), totals, rtol=1e-9, atol=0)), None)

    def take(self, rows: Integers) -> Self:
        return self._of([self], lambda arrays: arrays[0][rows])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls._of(parts, np.concatenate)

    @classmethod
    def _of(cls, parts: Sequence[Self], combine: Callable[[list[Any]], NDArray[Any]]) -> Self:
        names = [name for name, values in vars(parts[0]).items() if isinstance(values, np.ndarray)]
        shared = set.intersection(*(set(part.columns) for part in parts))
        columns = {name: combine([part.columns[name] for part in parts]) for name in shared}
        return cls(**{name: combine([getattr(part, name) for part in parts]) for name in names}, columns=columns)

"""Raw states: what a policy is shown, by column name."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats, Integers, Rows
from assay.policy.ragged import Ragged


@dataclass(frozen=True)
class States:
    """S states, as the serving contract takes them."""

    numeric: dict[str, Floats]
    """float64 [S], or [S, K] for a feature vector; NaN for missing."""
    categorical: dict[str, NDArray[np.object_]]
    """Text [S]; "" for missing."""
    allowed: Flags
    """[S, A]. A is 0 for continuous actions, and the longest candidate list for parametric ones."""
    candidates: Floats | None = None
    """float64 [S, A, F]: each candidate's raw features, for parametric actions."""
    draw: Integers | None = field(default=None, kw_only=True)
    """[S]: for a log's states, the hash that placed their unit in its split or fold."""

    def __len__(self) -> int:
        return len(self.allowed)

    @property
    def widths(self) -> Integers:
        """[S]: how many columns of `allowed` each state needs."""
        return np.full(len(self), self.allowed.shape[1])

    @property
    def option_counts(self) -> Integers:
        """[S]: how many actions each state allows."""
        return np.asarray(self.allowed.sum(1))

    @property
    def offered(self) -> Floats:
        """[T, F]: the allowed candidates, one state's after another."""
        return np.asarray(self.candidates)[self.allowed]

    def with_offered(self, offered: Floats) -> Self:
        candidates = np.zeros((*self.allowed.shape, offered.shape[1]))
        candidates[self.allowed] = offered
        return replace(self, candidates=candidates)

    def candidates_at(self, position: Integers) -> Floats:
        """[S, M, F], for M positions in each state's list."""
        return np.take_along_axis(np.asarray(self.candidates), position[:, :, None], 1)

    def padded(self) -> "States":
        return States(self.numeric, self.categorical, self.allowed, self.candidates, draw=self.draw)

    def take(self, rows: Rows | Flags) -> Self:
        numeric = {name: values[rows] for name, values in self.numeric.items()}
        categorical = {name: values[rows] for name, values in self.categorical.items()}
        draw = None if self.draw is None else self.draw[rows]
        return type(self)(numeric, categorical, **self._options_at(rows), draw=draw)

    def joined(self, *more: Self) -> Self:
        """These states, and then the others."""
        parts = [self, *more]
        numeric = {name: np.concatenate([part.numeric[name] for part in parts]) for name in self.numeric}
        categorical = {name: np.concatenate([part.categorical[name] for part in parts]) for name in self.categorical}
        draws = [part.draw for part in parts if part.draw is not None]
        draw = np.concatenate(draws) if len(draws) == len(parts) else None
        return type(self)(numeric, categorical, **self._options_with(more), draw=draw)

    def _options_at(self, rows: Rows | Flags) -> dict[str, Any]:
        return {"allowed": self.allowed[rows], "candidates": None if self.candidates is None else self.candidates[rows]}

    def _options_with(self, more: tuple[Self, ...]) -> dict[str, Any]:
        names = ["allowed"] if self.candidates is None else ["allowed", "candidates"]
        return {name: np.concatenate([getattr(part, name) for part in (self, *more)]) for name in names}


@dataclass(frozen=True)
class RaggedStates(States):
    """States with candidates, as a table holds them: without padding.

    Reading `allowed` or `candidates` pads every list to the longest, and so does a policy's answer. So ask for those
    one of `blocks` at a time. The other members cost no more than the lists hold.
    """

    lists: Ragged
    """Of each candidate's F raw features."""

    allowed: Any = field(init=False, default=property(lambda self: self._positions < self.lists.length[:, None]))
    candidates: Any = field(init=False, default=property(lambda self: self.lists.at(self._positions)))

    def __len__(self) -> int:
        return len(self.lists.length)

    @property
    def widths(self) -> Integers:
        return self.lists.length

    @property
    def option_counts(self) -> Integers:
        return self.lists.length

    @property
    def offered(self) -> Floats:
        return self.lists.items()

    def with_offered(self, offered: Floats) -> Self:
        return replace(self, lists=Ragged.of(offered, self.lists.length))

    def candidates_at(self, position: Integers) -> Floats:
        return self.lists.at(position)

    @property
    def _positions(self) -> Integers:
        return np.arange(self.lists.length.max(initial=1))

    def _options_at(self, rows: Rows | Flags) -> dict[str, Any]:
        return {"lists": self.lists.take(rows)}

    def _options_with(self, more: tuple[Self, ...]) -> dict[str, Any]:
        offered, counts = zip(*((part.offered, part.option_counts) for part in (self, *more)), strict=True)
        return {"lists": Ragged.of(np.concatenate(offered), np.concatenate(counts))}

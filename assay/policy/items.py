"""Items as a catalogue holds them, and states whose candidates are rows of one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats, Integers, Rows
from assay.policy.ragged import Ragged
from assay.policy.states import RaggedStates, States


@dataclass(frozen=True, eq=False)
class ItemCatalogue:
    """I items, with raw features as `States` has them. Where a log describes its own candidates, an item has a row for
    each description that it was given."""

    ids: NDArray[np.object_]
    """Text [I]."""
    numeric: dict[str, Floats]
    categorical: dict[str, NDArray[np.object_]]
    has_whole_ids: bool = False
    """Its table held the ids as whole numbers, and so do answers."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Rows) -> Self:
        numeric = {name: values[rows] for name, values in self.numeric.items()}
        categorical = {name: values[rows] for name, values in self.categorical.items()}
        return replace(self, ids=self.ids[rows], numeric=numeric, categorical=categorical)

    def joined(self, more: Sequence[Self]) -> Self:
        parts = [self, *more]
        numeric = {name: np.concatenate([part.numeric[name] for part in parts]) for name in self.numeric}
        categorical = {name: np.concatenate([part.categorical[name] for part in parts]) for name in self.categorical}
        return replace(self, ids=np.concatenate([part.ids for part in parts]), numeric=numeric, categorical=categorical)

    def as_states(self, id_column: str) -> States:
        """For a preprocessor, to which the id is one more text."""
        return States(self.numeric, self.categorical | {id_column: self.ids}, np.zeros((len(self), 0), bool))


@dataclass(frozen=True)
class ItemStates(RaggedStates):
    """`lists`, `candidates` and `offered` hold rows of the `catalogue`, so no item's features are copied.

    A table's lists are read in the order of the ids. Logs often list the chosen item first, and a policy that takes the
    first of equals would otherwise be told what the logger did.
    """

    catalogue: ItemCatalogue
    is_listed: bool = True
    """Otherwise every state offers the whole catalogue, and all share one list. Then `offered` is best left alone."""

    @property
    def item_rows(self) -> Integers:
        """`candidates`, as int64 [S, A]."""
        return np.asarray(self.candidates, np.int64)

    def padded(self) -> Self:
        return self

    def compact(self) -> Self:
        """With a catalogue of only the items that are offered, which is never empty."""
        if not self.is_listed:
            return self
        offered = self.lists.items()
        is_used = np.zeros(len(self.catalogue), bool)
        is_used[offered if len(offered) else 0] = True
        lists = Ragged.of((is_used.cumsum() - 1)[offered], self.lists.length)
        return replace(self, lists=lists, catalogue=self.catalogue.take(np.flatnonzero(is_used)))

    def thinned(self, action: Integers, width: int, rng: np.random.Generator) -> tuple[Self, Integers]:
        """A longer list than `width` keeps its `action` [S] and an even random sample of the others.

        Gives the actions' new positions too.
        """
        counts, places = self.lists.length[:, None], np.arange(width)
        if counts.max(initial=0) <= width:
            return self, action
        edges = 1 + places * (counts - 1) // (width - 1)  # one is drawn from each stretch, so that none repeats
        steps = edges[:, :-1] + (rng.random((len(self), width - 1)) * np.diff(edges)).astype(int)
        sampled = (action[:, None] + np.pad(steps, ((0, 0), (1, 0)))) % counts.clip(min=1)
        position = np.where(counts > width, sampled, places)
        lists = Ragged.of(self.lists.at(position)[position < counts], self.lists.length.clip(max=width))
        return replace(self, lists=lists, is_listed=True), np.where(counts[:, 0] > width, 0, action)

    def _options_at(self, rows: Rows | Flags) -> dict[str, Any]:
        return {"lists": self.lists.take(rows), "catalogue": self.catalogue, "is_listed": self.is_listed}

    def _options_with(self, more: tuple[Self, ...]) -> dict[str, Any]:
        parts, is_shared = [self, *more], all(part.catalogue is self.catalogue for part in more)
        lists = [Ragged.of(part.offered, part.widths) if part.is_listed else part.lists for part in parts]
        first_rows = np.cumsum([0, *(0 if is_shared else len(part.catalogue) for part in parts)]).tolist()
        starts = np.cumsum([0, *(len(each.values) for each in lists)])
        joined = Ragged(
            np.concatenate([each.values + first for each, first in zip(lists, first_rows, strict=False)]),
            np.concatenate([each.start + start for each, start in zip(lists, starts, strict=False)]),
            np.concatenate([each.length for each in lists]),
        )
        catalogue = self.catalogue if is_shared else self.catalogue.joined([part.catalogue for part in more])
        return {"lists": joined, "catalogue": catalogue, "is_listed": any(part.is_listed for part in parts)}


def item_states(states: States) -> ItemStates:
    assert isinstance(states, ItemStates)
    return states


def sorted_sets(rows: Integers, length: Integers) -> Ragged:
    """From lists of a catalogue's rows, one after another: each in order and without repeats, as int32."""
    pairs = np.repeat(np.arange(len(length), dtype=np.int64) << 32, length) | rows
    pairs.sort()
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    return Ragged.of((pairs & 0xFFFFFFFF).astype(np.int32), np.bincount(pairs >> 32, minlength=len(length)))

"""The contract of a choice among items.

A call brings its I items along, in the same two dicts as the state's features and under names that start with `item:`.
`candidates` holds positions among them. So an item is sent once however many rows offer it, and a new one is no
different from any other.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats, Integers
from assay.core.errors import DataError
from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import LogSchema
from assay.data.table_reader import TableReader
from assay.features.look_alikes import respellings, spelled_out
from assay.features.normalization import split_vectors
from assay.policy.action_spaces.base import ActionKind
from assay.policy.blocks import blocks, places_in
from assay.policy.items import ItemCatalogue, ItemStates, item_states
from assay.policy.ragged import Ragged
from assay.policy.states import States
from assay.serving.contracts.base import ROWS_AT_ONCE, Contract
from assay.serving.contracts.finite import FiniteContract
from assay.serving.description import Description
from assay.serving.item_description import PREFIX, ItemDescription
from assay.serving.plain_table import AnyTable
from assay.serving.runtimes.base import Inputs, Outputs
from assay.serving.skew.baseline import MOST_ELEMENTS
from assay.serving.skew.masks import of_absent_mask


class ItemContract(FiniteContract):
    kind: ClassVar[ActionKind] = "items"
    ragged_inputs = ("allowed", "candidates")
    most_rows = 4096

    @property
    def items(self) -> ItemDescription:
        if self.description.items is None:
            raise DataError("A policy for items needs `items` in its policy.json, with their `id` and features.")
        return self.description.items

    @cached_property
    def own_catalogue(self) -> KeyedCatalogue | None:
        return self.items.stored_catalogue()

    def first_axis(self, name: str) -> str:
        return "items" if name.startswith(PREFIX) else "rows"

    def described_with(self, probe: States) -> Description:
        return replace(self.description, items=self.items.holding(item_states(probe).catalogue))

    def further_inputs(self, states: States) -> dict[str, NDArray[Any]]:
        """Of states that are `compact`."""
        return {"allowed": states.allowed, "candidates": item_states(states).item_rows}

    def inputs(self, states: States) -> Inputs:
        compact = item_states(states).compact()
        own, items = super().inputs(compact), compact.catalogue.as_states(self.items.id)
        numeric = {PREFIX + name: items.numeric[name] for name in self.items.numeric}
        texts = {PREFIX + name: items.categorical[name] for name in (self.items.id, *self.items.categorical)}
        return Inputs(own.numeric | numeric, own.categorical | texts, own.further)

    def for_one_call(self, states: States, most_rows: int) -> States:
        first = states.take(slice(most_rows))
        return max(map(first.take, blocks(first, ROWS_AT_ONCE)), key=len)

    def in_pieces(self, call: Callable[[States], Outputs], states: States) -> Outputs:
        if len(pieces := blocks(states)) < 2:
            return call(states)
        shape = len(states), int(states.widths.max(initial=1))
        outputs = {name: np.zeros(shape) for name in ("scores", "probabilities")}
        for rows in pieces:
            found = call(states.take(rows))
            for name, whole in outputs.items():
                whole[rows, : found[name].shape[1]] = found[name]
        return outputs

    def feature_columns(self, states: States) -> dict[str, NDArray[Any]]:
        """The items' numbers count once for each item. Their texts are left out, since new items bring new ones."""
        numeric = item_states(states).compact().catalogue.numeric
        first = {name: numeric[name][:, :MOST_ELEMENTS] for name in self.items.vector_sizes}
        columns = split_vectors({name: numeric[name] for name in self.items.numeric} | first)
        return super().feature_columns(states) | {f"{name} (of the item)": each for name, each in columns.items()}

    def example(self, probe: States, size: int) -> States:
        """No two of its axes have one length."""
        states, width = item_states(super().example(probe, size)), size + 2
        catalogue = states.catalogue.take(np.arange(size * width) % len(states.catalogue))
        lists = Ragged.of(np.arange(size * width), np.full(size, width))
        return replace(states, lists=lists, catalogue=catalogue, is_listed=True)

    def test_cases(self, probe: States) -> dict[str, States]:
        own = item_states(probe).compact()
        lists, items = own.lists, own.catalogue
        fewer = replace(lists, length=np.random.default_rng(0).integers(1, lists.length.clip(min=1) + 1))
        texts = np.resize(np.array(["", "\0unseen"], dtype=object), len(items))
        numeric = {name: np.full_like(values, np.nan) for name, values in items.numeric.items()}
        new = ItemCatalogue(np.full(len(items), "\0new", object), numeric, dict.fromkeys(items.categorical, texts))
        return Contract.test_cases(self, probe) | {
            "rows with fewer candidates": replace(own, lists=fewer),
            "rows with one candidate": replace(own, lists=replace(lists, length=lists.length.clip(max=1))),
            "new items of which nothing is known": replace(own, catalogue=new),
        }

    def decisions(
        self, call: Callable[[States], Outputs], states: States, rng: np.random.Generator | None
    ) -> dict[str, pa.ChunkedArray]:
        """They name items. Where every row offers the whole catalogue, there are no lists, which would be huge."""
        noise, pieces, tables = self.space.noise(rng, len(states)) if rng else None, blocks(states), []
        for rows in pieces:
            some = item_states(states.take(rows))
            columns = self.named_columns(call(some), some, None if noise is None else noise[rows])
            tables.append(pa.table(columns))
        table = pa.concat_tables(tables).take(places_in(pieces, states))
        return dict(zip(table.column_names, table.columns, strict=True))

    def named_columns(self, outputs: Outputs, states: ItemStates, noise: Floats | None) -> dict[str, Any]:
        allowed, rows = states.allowed, states.item_rows
        columns = self.columns(outputs, allowed, noise)
        at = np.arange(len(states)), columns["action"].fill_null(0).to_numpy()
        stuck = ~allowed.any(1)
        columns["action"] = ids_of(states.catalogue, rows[at], stuck)
        columns["score"] = pa.array(outputs["scores"][at].astype(float), mask=stuck)
        if not states.is_listed:
            return columns
        lists = {"candidates": ids_of(states.catalogue, rows[allowed])}
        lists |= {name: outputs[name][allowed].astype(float) for name in ("probabilities", "scores")}
        offsets = np.r_[0, states.widths.cumsum()].astype(np.int32)
        return columns | {name: pa.ListArray.from_arrays(offsets, values) for name, values in lists.items()}

    def columns(self, outputs: Outputs, allowed: Flags, noise: Floats | None) -> dict[str, Any]:
        """The action is still a position."""
        chosen, drawn = self.choose(outputs["probabilities"].astype(float), allowed, noise)
        return {"action": chosen, **drawn}

    def column_types(self) -> dict[str, pa.DataType | None]:
        """The position becomes an id, of the table's own type."""
        return super().column_types() | {"action": None}

    def open_items(self, table: TableReader, possible_actions: str | None) -> list[str]:
        decision = table.gather_candidates(self.items) if possible_actions is None else []
        table.find_items(self.items, self.mask_column(possible_actions, table.names), self.own_catalogue)
        return decision

    def mask_findings(self, table: AnyTable, mask: str | None, was_named: bool) -> Iterator[str]:
        if mask is None and not was_named:
            yield from of_absent_mask(self.description, table.columns)
        assert isinstance(table, TableReader) and table.items is not None
        for name, known in self.items.categories.items():
            if pairs := respellings(set(table.items.keyed.catalogue.categorical[name].tolist()) - {""}, known):
                yield (
                    f"The items' '{name}' is spelled otherwise than in training: {spelled_out(min(pairs.items()))} "
                    "count as different, and the policy knows the second. Spell it so."
                )

    def require_log(self, schema: LogSchema, file: object) -> None:
        super().require_log(schema, file)
        own, logged = self.items, schema.items
        assert logged is not None
        _require(own.numeric, logged.numeric, "numbers", file)
        _require(own.categorical, logged.categorical, "text", file)
        if other := [name for name in own.numeric if own.vector_sizes.get(name) != logged.vector_sizes.get(name)]:
            raise DataError(f"{file} needs the items' '{other[0]}' to hold as many numbers as in its own log.")


def ids_of(catalogue: ItemCatalogue, rows: Integers, is_null: Flags | None = None) -> pa.Array:
    """As the items' table held them, so that answers can be joined to it."""
    ids = pa.array(catalogue.ids[rows], pa.string(), mask=is_null)
    return ids.cast(pa.int64()) if catalogue.has_whole_ids else ids


def _require(needed: Collection[str], given: Collection[str], form: str, file: object) -> None:
    if lacking := [name for name in needed if name not in given]:
        raise DataError(f"{file} needs the items' '{lacking[0]}' as {form}, and item_table.features has no such one.")

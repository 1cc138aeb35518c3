"""Items. An action is stored as its id, and `allowed` as a list of the catalogue's keys."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from assay.core.arrays import Integers
from assay.core.errors import ConfigError, DataError
from assay.core.wording import counted
from assay.data.actions.base import MOST_ACTIONS, ActionColumns, ActionSummary, must_be_listed, not_too_many
from assay.data.columns.row_rules import FILL_IN, RowRule
from assay.data.io import arrays
from assay.data.io.stored_rows import ArrowRows
from assay.data.items.source import KEY, Items
from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import LogSchema
from assay.features.identify import identify_features
from assay.features.normalization import ACTION, NormalizationData
from assay.features.options import PreprocessingOptions
from assay.features.spec import FeatureType
from assay.policy.action_spaces.base import ActionKind
from assay.policy.blocks import by_block
from assay.policy.items import item_states
from assay.policy.ragged import Ragged
from assay.policy.states import States

if TYPE_CHECKING:
    from torch import Tensor

_ADD_THEM = "Give each a row there. An item that was withdrawn needs one for as long as the log that is read holds it."


class ItemColumns(ActionColumns):
    kind: ClassVar[ActionKind] = "items"
    items: Items

    def __post_init__(self) -> None:
        self._refuse_aliases()
        if self.columns[1:]:
            raise ConfigError(f"With {KEY}, the action is one column, of ids. Name that alone as columns.action.")
        items, possible, column = self.items, self.possible, self.items.id_of(self.columns[0])
        self.id_columns, self.action = [column], self.values.name(column, "the id of an item").sql
        self.identity = [], ["action"]
        self.lists_names = not items.schema.is_in_log
        self.rules.append(RowRule(column, f"{self.action} IS NULL", "is missing", FILL_IN))
        if possible is None:
            self.option_count = len(items.keyed.catalogue)
            if self.option_count > MOST_ACTIONS:
                raise DataError(
                    f"With no possible_actions every item is a candidate, and {items.origin} has more than "
                    f"{MOST_ACTIONS:,}. Log those that the logging policy chose among, as columns.possible_actions."
                )
            return
        self.allowed, ids = items.keys_in(possible), items.ids_in(possible)
        self.next_allowed = items.keys_in(self.possible_next) if self.possible_next else None
        is_listed = f"coalesce(list_contains({ids}, {self.action}), {self.action} IS NULL)"
        listed = must_be_listed(is_listed, column, possible)
        self.rules += [replace(listed, remedy=f"It must list the id of every candidate. {FILL_IN}")]
        if possible.is_list:
            self.rules.append(not_too_many(possible))
        if items.schema.is_in_log:
            twice = f"array_length(list_distinct({ids})) < array_length(list_distinct({self.allowed}))"
            problem, remedy = "describes one item in two ways", "Give each of a decision's candidates its own id."
            self.rules.append(RowRule(possible, twice, problem, remedy, shown=ids))
        self.aggregates = {"mean_candidates": "avg(array_length(allowed))"}

    def summarize(self, view: str, train: Mapping[str, Any], declared: Sequence[str], is_exact: bool) -> ActionSummary:
        if declared:
            raise ConfigError(f"trainer_param.actions is for named actions. With {KEY}, add items to that table.")
        items, table, warnings = self.items, self.values.table, []
        if not items.schema.is_in_log:
            chosen = items.require_known(table, self.chosen_in(view), view, self.columns[0].name, _ADD_THEM)
            for stored, column in (("allowed", self.possible), ("next_allowed", self.possible_next)):
                if column:
                    items.require_known(table, f"unnest({stored})", view, column.name, _ADD_THEM)
            if self.option_count and (unlogged := self.option_count - chosen):
                warnings.append(
                    f"With no possible_actions every item is a candidate, and {counted(unlogged, 'item')} of "
                    f"{self.option_count:,} never came up. If the logger couldn't choose them, log what it could."
                )
        numbers = [name for name in items.schema.numeric if name not in items.schema.vector_sizes]
        return ActionSummary(numbers, warnings=warnings, items=replace(items.schema, count=items.keyed.count))

    def chosen_in(self, view: str) -> str:
        """The SQL of the ids that its rows chose."""
        return "action"

    @staticmethod
    def read_actions(column: pa.ChunkedArray, schema: LogSchema, states: States) -> Integers:
        """Lists and catalogue are in the order of the ids, so an item's position is the number of rows before it."""
        own = item_states(states).take(slice(len(column)))
        row = arrays.positions(column, own.catalogue.ids.tolist())
        if not own.is_listed:
            return row
        return by_block(lambda rows, some: (some.allowed & (item_states(some).item_rows < row[rows, None])).sum(1), own)

    @staticmethod
    def read_allowed(rows: ArrowRows, column: str, schema: LogSchema, items: KeyedCatalogue | None) -> Ragged:
        assert items is not None
        if column in rows.schema.names:
            return items.pools(rows[column])
        count = len(items.catalogue)
        return Ragged(np.arange(count), np.zeros(len(rows), int), np.full(len(rows), count))

    @staticmethod
    def identify(
        states: States, action: Integers, schema: LogSchema, options: PreprocessingOptions, seed: int
    ) -> dict[str, NormalizationData]:
        """On the items that were chosen, once for each time: nothing is learned of a text that was only offered."""
        assert schema.items is not None
        own, name = item_states(states), schema.items.id
        chosen = own.catalogue.take(own.lists.at(action[:, None])[:, 0])
        # Whole numbers stay numbers, since new items bring new ones, and each text gets a slot.
        options = replace(options, max_unique_enum_values=0)
        features = identify_features(chosen.numeric, chosen.categorical, options)
        # Answers name the items, so their ids are no secret.
        declared: dict[str, FeatureType] = {name: "ENUM", **options.feature_overrides}
        ids = identify_features({}, {name: chosen.ids}, replace(options, feature_overrides=declared))
        return {ACTION: replace(features, features=features.features | ids.features)}

    @staticmethod
    def lasting(earlier: NormalizationData) -> NormalizationData:
        """A catalogue changes, so its ids and texts get their slots anew."""
        return replace(earlier, features={name: spec for name, spec in earlier.features.items() if not spec.is_text})

    @staticmethod
    def require_features(given: Mapping[str, NormalizationData], schema: LogSchema) -> None:
        own, due = schema.items, given[ACTION]
        assert own is not None
        forms = (set(own.numeric), {own.id, *own.categorical}, own.vector_sizes)
        if (set(due.numeric), set(due.categorical), due.vector_sizes) != forms:
            raise DataError(
                f"The given features describe an item by {', '.join([*due.numeric, *due.categorical])}, and the log "
                f"by {', '.join([*own.features, own.id])}. Supply the same, or let them be identified afresh."
            )

    @staticmethod
    def encode_candidates(
        states: States, schema: LogSchema, normalization: Mapping[str, NormalizationData]
    ) -> "Tensor":
        """[I, F]: the catalogue."""
        from assay.features.preprocessor import Preprocessor  # preparing a table needs no torch

        assert schema.items is not None
        return Preprocessor(normalization[ACTION]).encode(item_states(states).catalogue.as_states(schema.items.id))

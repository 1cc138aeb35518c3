"""Parametric actions. `allowed` is stored as the candidates' lists of doubles, and an action as its place in that."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.core.arrays import Integers
from assay.core.errors import DataError
from assay.data.actions.base import ActionColumns, ActionSummary, must_be_listed, not_one_column, not_too_many
from assay.data.columns.features import vector_size
from assay.data.columns.row_rules import RowRule, check_rows
from assay.data.columns.table import Column, Table
from assay.data.columns.values import by_type
from assay.data.engines import sql
from assay.data.io import arrays
from assay.data.io.stored_rows import ArrowRows
from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import LogSchema
from assay.features.identify import identify_features
from assay.features.normalization import ACTION, NormalizationData
from assay.features.options import PreprocessingOptions
from assay.policy.ragged import Ragged
from assay.policy.states import States

if TYPE_CHECKING:
    from torch import Tensor


class CandidateColumns(ActionColumns):
    kind = "parametric"

    def __post_init__(self) -> None:
        self._refuse_aliases()
        action, possible = self.columns[0], self.possible
        assert possible is not None
        if self.columns[1:]:
            raise not_one_column(possible)
        self._names, self._left_out = _feature_names(action, possible, self.values.table)
        self.allowed = _candidates(possible, self._names)
        self.next_allowed = _candidates(self.possible_next, self._names) if self.possible_next else None
        position, size = f"list_position({self.allowed}, {_candidate(action, self._names)})", len(self._names)
        self.action = f"{position} - 1"
        is_odd = f"{_is_misshapen(size)} OR {sql.any_item('option', 'part', 'isinf(part)')}"
        self.rules += [
            must_be_listed(f"coalesce({position}, 0) > 0", action, possible),
            RowRule(
                possible,
                sql.any_item(self.allowed, "option", is_odd),
                f"has a candidate that is not {size} finite or missing numbers",
                "Give all candidates the same features.",
            ),
            not_too_many(possible),
        ]
        self.identity = sql.items("item_at(allowed, CAST(action + 1 AS INTEGER))", size), []
        self.aggregates = {"mean_candidates": "avg(array_length(allowed))"}

    def summarize(self, view: str, train: Mapping[str, Any], declared: Sequence[str], is_exact: bool) -> ActionSummary:
        remedy = "To use it, give each candidate an id, and name that in input_table_spec.item_table."
        warnings = [
            f"The candidates' '{key}' is no number, so a policy does not see it. {remedy}" for key in self._left_out
        ]
        return ActionSummary(self._names, warnings=warnings)

    @staticmethod
    def allowed_in(table: Table, possible: Column | None, schema: LogSchema) -> str:
        if possible is None or not has_candidates(possible):
            raise DataError("The policy chooses among candidates. Name the column that lists their features.")
        allowed, size = _candidates(possible, schema.actions), len(schema.actions)
        problem, remedy = f"has a candidate that is not {size} numbers", "Give each the features that the log's had."
        check_rows(table, [RowRule(possible, sql.any_item(allowed, "option", _is_misshapen(size)), problem, remedy)])
        return allowed

    @staticmethod
    def read_actions(column: pa.ChunkedArray, schema: LogSchema, states: States) -> Integers:
        return np.array(column, dtype=np.int64)

    @staticmethod
    def read_allowed(rows: ArrowRows, column: str, schema: LogSchema, items: KeyedCatalogue | None) -> Ragged:
        offered = arrays.vectors(pc.list_flatten(rows[column]), len(schema.actions))
        return Ragged.of(offered, arrays.lengths(rows[column]))

    @staticmethod
    def identify(
        states: States, action: Integers, schema: LogSchema, options: PreprocessingOptions, seed: int
    ) -> dict[str, NormalizationData]:
        offered = np.random.default_rng(seed).permutation(states.offered)[: options.num_samples]
        # A one-hot input says nothing of a value that the log never held, and new actions bring such values.
        as_numbers = replace(options, max_unique_enum_values=0)
        return {ACTION: identify_features(dict(zip(schema.actions, offered.T, strict=True)), {}, as_numbers)}

    @staticmethod
    def require_features(given: Mapping[str, NormalizationData], schema: LogSchema) -> None:
        if given[ACTION].columns != schema.actions:
            raise DataError(
                f"The given features describe a candidate by {', '.join(given[ACTION].columns)}, and the log by "
                f"{', '.join(schema.actions)}. Supply the same, in that order, or let them be identified afresh."
            )

    @staticmethod
    def encode_candidates(
        states: States, schema: LogSchema, normalization: Mapping[str, NormalizationData]
    ) -> "Tensor":
        from assay.features.preprocessor import Preprocessor  # preparing a table needs no torch

        return Preprocessor(normalization[ACTION]).encode_candidates(states.offered)


def has_candidates(possible: Column) -> bool:
    return possible.is_list and by_type(possible.item("item")).kind in ("vector", "map")


def _feature_names(action: Column, possible: Column, table: Table) -> tuple[list[str], list[str]]:
    """Of a candidate's numbers, and of its other entries."""
    option = possible.item("option")
    if by_type(action).kind != by_type(option).kind:
        raise DataError(
            f"'{action.name}' holds {action.type}, and '{possible.name}' lists {option.type}. "
            "The logged action must be one of the listed candidates, in the same form."
        )
    if not option.has_entries:
        return list(map(str, range(vector_size(by_type(action), table)))), []
    if not (names := [key for key in table.keys(possible) if by_type(option.entry(key)).is_number]):
        raise DataError(
            f"The candidates in '{possible.name}' have no numeric features. Give them some, or name their id in "
            "input_table_spec.item_table."
        )
    return names, [key for key in table.keys(possible) if key not in names]


def _candidates(possible: Column, names: Sequence[str]) -> str:
    return f"list_transform({possible.sql}, lambda option: {_candidate(possible.item('option'), names)})"


def _candidate(option: Column, names: Sequence[str]) -> str:
    """A list of doubles. NaN stands for missing, since it equals itself in SQL and null does not."""
    if option.has_entries:
        return f"[{', '.join(f'coalesce({by_type(option.entry(name)).number}, {sql.NAN})' for name in names)}]"
    return f"list_transform({option.sql}, lambda part: coalesce(CAST(part AS DOUBLE), {sql.NAN}))"


def _is_misshapen(size: int) -> str:
    return f"option IS NULL OR array_length(option) <> {size}"

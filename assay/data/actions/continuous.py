"""Continuous actions. An action is stored as a list of doubles, and there is no `allowed`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from assay.core.arrays import Flags, Floats
from assay.core.errors import DataError
from assay.data.actions.base import ActionColumns, ActionSummary, not_one_column
from assay.data.columns.features import vector_size
from assay.data.columns.row_rules import FILL_IN, RowRule
from assay.data.columns.table import Column
from assay.data.engines import sql
from assay.data.io import arrays
from assay.data.io.stored_rows import ArrowRows
from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import LogSchema
from assay.policy.states import States


class ContinuousColumns(ActionColumns):
    kind = "continuous"
    propensity_limit = (1e300, "a density above 0", "")

    def __post_init__(self) -> None:
        self._refuse_aliases()
        if self.possible:
            raise not_one_column(self.possible)
        numbers = {name: number for column in self.columns for name, number in self._numbers(column).items()}
        if not numbers:
            raise DataError(f"'{self.columns[0].name}' is empty in every row. It must hold the logged action.")
        for name, number in numbers.items():
            part = replace(self.columns[0], name=name, sql=number)
            self.rules.append(RowRule(part, sql.not_finite(number), "is a missing or infinite action", FILL_IN))
        self.action, self._names = f"[{', '.join(numbers.values())}]", list(numbers)
        stored = sql.items("action", len(numbers))
        self.identity = stored, []
        self.aggregates = {f"{end}_{i}": f"{end}({each})" for i, each in enumerate(stored) for end in ("min", "max")}

    def summarize(self, view: str, train: Mapping[str, Any], declared: Sequence[str], is_exact: bool) -> ActionSummary:
        low, high = ([train[f"{end}_{i}"] for i in range(len(self._names))] for end in ("min", "max"))
        return ActionSummary(self._names, low, high)

    @staticmethod
    def read_actions(column: pa.ChunkedArray, schema: LogSchema, states: States) -> Floats:
        return arrays.vectors(column, len(schema.actions))

    @staticmethod
    def read_allowed(rows: ArrowRows, column: str, schema: LogSchema, items: KeyedCatalogue | None) -> Flags:
        return np.zeros((len(rows), 0), bool)

    def _numbers(self, column: Column) -> dict[str, str]:
        """The SQL of each of the action's dimensions in a column, by name."""
        table, value = self.values.table, self.values.natural(column)
        if value.kind == "vector":
            size = vector_size(value, table)
            self.rules.append(RowRule(column, f"array_length({value.sql}) > {size}", "is too long", FILL_IN))
            return {f"{column.name}.{i}": number for i, number in enumerate(sql.items(value.sql, size))}
        parts = {key: column.entry(key) for key in table.keys(column)} if column.has_entries else {column.name: column}
        return {name: self.values.numeric(part, "a continuous action").number for name, part in parts.items()}

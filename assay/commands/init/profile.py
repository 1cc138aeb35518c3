"""A look at a table of which nothing is known yet: its columns, typed as in training, and a sample of their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.audit.log import codes
from assay.core.arrays import Flags, Integers
from assay.core.errors import DataError
from assay.data.actions.candidates import has_candidates
from assay.data.columns.table import BARE_KEYS, Column, Table
from assay.data.columns.values import Kind, Value, Values
from assay.data.engines import sql
from assay.data.engines.duckdb_session import DuckDBSession
from assay.data.engines.session import ROW

_MOST_ROWS = 50_000
_MOST_VALUES = 2**22
_KEPT_WHOLE = (*BARE_KEYS, "action", "next_action", "next_state_features")
"""ReAgent's maps. Other maps and structs are looked at entry by entry."""


@dataclass(frozen=True, eq=False)
class SampledColumn:
    name: str
    kind: Kind
    values: NDArray[Any]
    """Floats, with NaN for missing. All that is no number is text, with "" for missing."""
    lists_candidates: bool

    @property
    def is_number(self) -> bool:
        return self.values.dtype != object

    @cached_property
    def is_given(self) -> Flags:
        return ~np.isnan(self.values) if self.is_number else self.values != ""

    @cached_property
    def present(self) -> NDArray[Any]:
        return self.values[self.is_given]

    @cached_property
    def distinct(self) -> int:
        return len(set(self.present.tolist()))

    @cached_property
    def codes(self) -> Integers:
        """Counted from 0. Missing counts as a value."""
        return codes(self.values)

    def settles(self, other: "SampledColumn") -> bool:
        """Whether the sampled rows that agree in this column agree in the other too."""
        return len(np.unique(self.codes * len(self.codes) + other.codes)) == self.codes.max() + 1

    @cached_property
    def is_whole(self) -> bool:
        return self.is_number and bool((self.present == np.round(self.present)).all())


class Profile:
    def __init__(self, session: DuckDBSession, table: Table) -> None:
        table.leave_out_blank_rows()
        self.table, self.session, self.values = table, session, Values(table)
        columns = [entry for column in table.columns for entry in self._entries(column)]
        if table.is_text:
            self.values.survey(columns)
        self._typed = {column.name: self.values.natural(column) for column in columns}
        self.rows = session.count(table.view)
        self._size = min(_MOST_ROWS, _MOST_VALUES // len(self._typed))
        # From all over the table, which may be sorted by anything.
        self.columns = self._rows(f"USING SAMPLE reservoir({self._size} ROWS) REPEATABLE (0)")

    def typed(self, column: SampledColumn) -> Value:
        return self._typed[column.name]

    def first_rows(self) -> dict[str, SampledColumn]:
        """In the table's order, by name."""
        return {column.name: column for column in self._rows(f"ORDER BY {ROW} LIMIT {self._size}")}

    def distinct(self, *columns: SampledColumn) -> int:
        """The combinations of their values in the whole table. Missing counts as a value."""
        return self.session.count(f"(SELECT DISTINCT {self._listed(columns)} FROM {self.table.view})")

    def varying_within(self, key: SampledColumn) -> list[SampledColumn]:
        """The columns in which some rows with one value of `key` differ, in the whole table."""
        hashes = [f"hash({self._listed([column])})" for column in self.columns]
        spans = sql.select({f"c{i}": f"min({each}) < max({each})" for i, each in enumerate(hashes)})
        groups = f"SELECT {spans} FROM {self.table.view} GROUP BY {self._listed([key])}"
        anywhere = sql.select({f"any{i}": f"bool_or(c{i})" for i in range(len(hashes))})
        found = self.session.fetch_one(f"SELECT {anywhere} FROM ({groups})")
        return [column for column, varies in zip(self.columns, found.values(), strict=True) if varies]

    @cached_property
    def constant(self) -> set[SampledColumn]:
        """The columns with one value, or none, in the whole table. A rare value may have missed the sample."""
        flat = [column for column in self.columns if column.distinct <= 1]
        counts = {f"n{i}": f"count(DISTINCT hash({self._listed([column])}))" for i, column in enumerate(flat)}
        found = self.session.fetch_one(f"SELECT {sql.select(counts)} FROM {self.table.view}") if flat else {}
        return {column for column, count in zip(flat, found.values(), strict=True) if count == 1}

    def is_true_only_last(self, flag: SampledColumn, episode: SampledColumn, order: SampledColumn) -> bool:
        step, key = self._typed[order.name].sql, self._typed[episode.name].sql
        early = f"{self._typed[flag.name].number} = 1 AND {step} < max({step}) OVER (PARTITION BY {key})"
        return not self.session.count(f"(SELECT 1 FROM {self.table.view} QUALIFY {early})")

    def require_numbers(self, column: SampledColumn, purpose: str) -> None:
        self.values.numeric(self._typed[column.name].column, purpose)

    def misreading(self, column: SampledColumn) -> str | None:
        """Why text that is mostly numbers or times can't be read as those."""
        try:
            self.values.feature(self._typed[column.name].column)
        except DataError as error:
            return str(error)
        return None

    @property
    def unclear(self) -> list[SampledColumn]:
        """The numbers whose points may mark thousands, for which a run asks for `decimal_mark`."""
        return [c for c in self.columns if c.is_number and self.values.is_mark_unclear(self._typed[c.name].column)]

    def _entries(self, column: Column) -> list[Column]:
        return [column] if column.name.lower() in _KEPT_WHOLE else self.table.leaves(column)

    def _rows(self, chosen: str) -> list[SampledColumn]:
        rows = f"SELECT * FROM {self.table.view} {chosen}"
        listed = sql.select({f"c{i}": _plain(value) for i, value in enumerate(self._typed.values())})
        sample = self.session.collect(f"SELECT {listed} FROM ({rows})")
        return [
            SampledColumn(name, value.kind, values.to_numpy(), has_candidates(value.column))
            for (name, value), values in zip(self._typed.items(), sample.columns, strict=True)
        ]

    def _listed(self, columns: Sequence[SampledColumn]) -> str:
        return ", ".join(self._typed[column.name].sql for column in columns)


def _plain(value: Value) -> str:
    """The start of a long text or list shows enough of it."""
    return value.number if value.is_number else f"coalesce(left(CAST({value.sql} AS VARCHAR), 2000), '')"

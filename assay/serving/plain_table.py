"""A table in memory whose columns have a policy's own types already. It needs no engine, which takes far longer."""

from collections.abc import Iterator, Sequence
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from assay.data.from_arrow import to_states
from assay.data.io import arrays
from assay.data.io.frames import flaws_in
from assay.data.io.names import column_key, distinct_names
from assay.data.io.stored_rows import stored_names
from assay.data.schema import LogSchema
from assay.data.table_reader import TableReader
from assay.policy.states import States

_NUMBERS = (pa.float64(), pa.int64(), pa.bool_(), pa.null())
_LISTS_OF_NUMBERS = tuple(map(pa.list_, _NUMBERS))


class PlainTable:
    """It stands in for a `TableReader`."""

    def __init__(self, table: pa.Table, stored: pa.Table) -> None:
        self.rows, self._stored = len(table), stored
        self.columns = self.names = table.column_names

    @classmethod
    def of(cls, table: pa.Table, schema: LogSchema, mask: str | None) -> Self | None:
        """None where any value has to be interpreted, or refused."""
        flawed = {*flaws_in(table.schema), *distinct_names(table.column_names)[1]}
        columns = zip(table.column_names, table.columns, strict=True)
        given = {name: values for name, values in columns if column_key(name) not in flawed}
        stored = {"row": pa.nulls(len(table))}
        for name, column in stored_names("numeric", schema.numeric).items():
            if (values := given.get(name)) is None or not _holds_numbers(values, schema.vector_sizes.get(name)):
                return None
            stored[column] = values
        for name, column in stored_names("categorical", schema.categorical).items():
            if (values := given.get(name)) is None or values.type not in (pa.string(), pa.null()):
                return None
            stored[column] = values.cast(pa.string())
        if mask is not None:
            if (values := given.get(mask)) is None or not _lists_only(values, schema.action_space.labels):
                return None
            stored["allowed"] = values
        elif schema.action_space.has_scores and not schema.action_space.labels:
            return None  # candidates are due
        return cls(table, pa.table(stored))

    def states(
        self, schema: LogSchema, possible_actions: str | None, keep: Sequence[str], most_rows: int
    ) -> Iterator[tuple[States, pa.Table]]:
        for start in range(0, self.rows, most_rows):
            piece = self._stored.slice(start, most_rows)
            yield to_states(piece, schema), piece.select([])

    def listed_actions(self, schema: LogSchema, possible_actions: str) -> list[str]:
        return list(pc.unique(pc.list_flatten(self._stored["allowed"])).to_pylist())

    def doubts(self) -> Iterator[str]:
        return iter(())


AnyTable = TableReader | PlainTable


def _holds_numbers(values: pa.ChunkedArray, size: int | None) -> bool:
    if size is None:
        return values.type in _NUMBERS
    return values.type in _LISTS_OF_NUMBERS and set(arrays.lengths(values).tolist()) <= {0, size}


def _lists_only(values: pa.ChunkedArray, names: Sequence[str]) -> bool:
    if values.type != pa.list_(pa.string()) or not names:
        return False
    return set(pc.unique(pc.list_flatten(values)).to_pylist()) <= set(names)

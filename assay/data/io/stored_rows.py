"""Ranges of rows from a folder of Parquet files, on a disk or in an object store."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from assay.core.arrays import Integers
from assay.core.errors import DataError

NEXT = "next_"
_VALUES_AT_ONCE = 2**21
ROWS_IN_A_GROUP = 2**15


def stored_names(group: str, names: Sequence[str]) -> dict[str, str]:
    """Columns are stored by number, as `numeric_0`, since users' names could clash with one another or with ours."""
    return {name: f"{group}_{index}" for index, name in enumerate(names)}


def open_location(location: str) -> tuple[fs.FileSystem, str]:
    """Hadoop's s3a and Arrow's s3 are the same store."""
    return fs.FileSystem.from_uri(location.replace("s3a://", "s3://", 1))


class RowGroup(NamedTuple):
    path: str
    number: int
    first: int
    """Its rows, counted through all the files, go from here to before `end`."""
    end: int


class StoredRows:
    def __init__(self, location: str) -> None:
        try:
            self._system, folder = open_location(location)
            paths = sorted(info.path for info in self._system.get_file_info(fs.FileSelector(folder)))
            self._files = {
                path: pq.read_metadata(path, filesystem=self._system) for path in paths if path.endswith(".parquet")
            }
            self._schema = next(iter(self._files.values())).schema.to_arrow_schema()
        except (OSError, pa.ArrowException, StopIteration) as error:
            raise DataError(
                f"The prepared splits at {location} can't be read ({error}). Restore them, or start the run afresh."
            ) from None

    def read(self, spans: Sequence[Sequence[int]]) -> "Selection":
        return Selection(partial(self._table, spans), self._schema, sum(stop - start for start, stop in spans))

    def cuts(self, start: int, stop: int, most_rows: int) -> list[int]:
        """From `start` to `stop`, the edges of the longest pieces that hold whole units and fit `most_rows`."""
        cuts, edges = [start], np.array([start])
        for more_edges in self._unit_edges(start, stop):
            edges = np.r_[edges[-1], more_edges]
            while edges[-1] - cuts[-1] > most_rows:
                first_ahead, first_too_far = np.searchsorted(edges, [cuts[-1], cuts[-1] + most_rows], side="right")
                cuts.append(int(edges[max(first_too_far - 1, first_ahead)]))
        return cuts if cuts[-1] == stop else [*cuts, stop]

    def _unit_edges(self, start: int, stop: int) -> Iterator[Integers]:
        previous = -1
        for table in self._scan([(start, stop)], ["draw"]):
            draws = table["draw"].to_numpy()
            yield start + np.flatnonzero(np.diff(draws, prepend=previous))
            start, previous = start + len(draws), draws[-1]
        yield np.array([stop])

    def _table(self, spans: Sequence[Sequence[int]], columns: list[str]) -> pa.Table:
        tables = list(self._scan(spans, columns))
        return pa.concat_tables(tables) if tables else self._schema.empty_table()

    def _scan(self, spans: Sequence[Sequence[int]], columns: list[str]) -> Iterator[pa.Table]:
        """The rows of the `spans` in order, a row group at a time. Consecutive spans in one group read it once."""
        pieces = (
            (group, np.arange(max(start, group.first), min(stop, group.end)) - group.first)
            for start, stop in spans
            for group in self._groups
            if max(start, group.first) < min(stop, group.end)
        )
        for group, own in groupby(pieces, itemgetter(0)):
            rows = np.concatenate([rows for _, rows in own])
            with pq.ParquetFile(group.path, metadata=self._files[group.path], filesystem=self._system) as file:
                table = file.read_row_group(group.number, columns, use_threads=False)
            # A copy, since a slice would keep the whole group in memory.
            yield table if np.array_equal(rows, np.arange(len(table))) else table.take(rows)

    @cached_property
    def _groups(self) -> list[RowGroup]:
        groups, end = [], 0
        for path, metadata in self._files.items():
            for number in range(metadata.num_row_groups):
                first, end = end, end + metadata.row_group(number).num_rows
                groups.append(RowGroup(path, number, first, end))
        return groups


class Selection:
    """Some rows, by column, as in an Arrow table. Only a few neighbouring columns are held at a time.

    So turning a wide table into arrays doesn't hold it twice.
    """

    def __init__(self, read: Callable[[list[str]], pa.Table], schema: pa.Schema, rows: int) -> None:
        self.schema, self._read, self._rows = schema, read, rows
        self._held: dict[str, pa.ChunkedArray] = {}

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        if name not in self._held:
            count = max(_VALUES_AT_ONCE // max(self._rows, ROWS_IN_A_GROUP), 1)  # groups are decoded whole
            first = self.schema.get_field_index(name) // count * count
            self._held.clear()
            table = self._read(self.schema.names[first : first + count])
            self._held.update(zip(table.column_names, table.columns, strict=True))
        return self._held[name]


ArrowRows: TypeAlias = "pa.Table | Selection"

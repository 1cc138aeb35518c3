"""Writes a table that comes in pieces to one Parquet or CSV file, atomically."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from assay.core.errors import ConfigError
from assay.core.files.atomic import atomic

_WRITERS = {".parquet": pyarrow.parquet.ParquetWriter, ".csv": pyarrow.csv.CSVWriter}
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[-+][\d.,]+([eE][-+]?\d+)?\s*$"


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise ConfigError(f"--out: the name {path.name} must end in {' or '.join(_WRITERS)}, which chooses the format.")


def write_table(pieces: Iterator[pa.Table], path: Path, mode: int) -> None:
    suffix = path.suffix.lower()
    if suffix == ".csv":
        pieces = map(_for_spreadsheets, pieces)
    first = next(pieces)
    with atomic(path) as partial:
        partial.touch(mode)
        with partial.open("wb") as file, _WRITERS[suffix](file, first.schema) as writer:
            for piece in itertools.chain([first], pieces):
                writer.write_table(piece)


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    names = _as_text(pa.array(table.column_names)).to_pylist()
    return pa.table([_cells(column) for column in table.columns], names=names)


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    kind = column.type
    if pa.types.is_nested(kind):
        values = column.to_pylist(maps_as_pydicts="lossy")
        texts = (None if value is None else json.dumps(value, default=str, ensure_ascii=False) for value in values)
        return pa.array(texts, pa.string())
    if pa.types.is_binary(kind):
        return pa.array((value and value.hex() for value in column.to_pylist()), pa.string())
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_dictionary(kind):
        return _as_text(column.cast(pa.string()))
    return column


def _as_text(texts: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray | pa.Array:
    """A spreadsheet runs a cell such as `=1+1`, quoted or not, unless an apostrophe leads it."""
    runs = pc.and_not(pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _SIGNED_NUMBER))
    return pc.if_else(runs, pc.binary_join_element_wise("'", texts, ""), texts)

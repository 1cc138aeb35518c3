"""The files of a folder that Assay's server appends to.

Each writer has a segment of its own, `NAME.jsonl`. Once it is closed, `NAME.parquet` appears whole, and only then is
the first removed. Parquet files never change. So a reader that takes one file for each name has every row once.
"""

import io
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from assay.core.errors import DataError
from assay.core.records import Record

LAYOUT_FILE = "_assay_columns"
"""It marks such a folder. Readers of tables skip names that start with `_`."""
FORMAT_COLUMN = "format_version"
SEGMENT = re.compile(r"(assay-\d{8}T\d{6}Z-[0-9a-f]{12})\.(jsonl|parquet)")

ColumnType = Any
"""A key of `_SCALARS`; `[type]` for a list, or `[type, length]`; or `{key: type}`. None until a value has shown it."""
TEXT_OR_NUMBER = "text or number"
"""What `text` becomes once a feature has had a number, or a decimal in quotes. Its reader goes by most of its cells."""
NUMERAL = "^-?(0|[1-9][0-9]{0,17})([.][0-9]+)?([eE]-[0-9]+)?$"
"""A text that means a number. One with a leading zero or more digits is a code."""
_SCALARS = {
    "number": pa.float64(),
    "integer": pa.int64(),
    "boolean": pa.bool_(),
    "text": pa.string(),
    TEXT_OR_NUMBER: pa.string(),
    "time": pa.timestamp("us", "UTC"),
}


@dataclass(frozen=True, kw_only=True)
class FolderLayout(Record):
    """What the writers of a folder agree on. A column is entered before its first value is written, and stays."""

    columns: dict[str, ColumnType] = field(default_factory=dict)
    key: list[str] = field(default_factory=list)
    """Of rows that agree in these columns, the first by `time` counts."""
    time: str = "timestamp"
    stand_ins: dict[str, str] = field(default_factory=dict)
    """For a column, the one whose value counts where it is empty."""
    allowed: str | None = None
    drawn: list[str] = field(default_factory=list)
    """Of decisions: the columns in which a retry may differ from the first row, as when another version answers it."""

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({name: _arrow_type(kind) for name, kind in self.columns.items() if kind is not None})


def is_server_folder(table: object) -> bool:
    return isinstance(table, str) and os.path.isfile(os.path.join(table, LAYOUT_FILE))


def list_segments(folder: Path) -> list[Path]:
    """One file for each, oldest first. A listing can miss both files of one that is being compacted, and two can't."""
    names = {name for _ in range(2) for name in os.listdir(folder) if SEGMENT.fullmatch(name)}
    by_stem = {name.partition(".")[0]: folder / name for name in sorted(names)}  # `.parquet` sorts last
    return list(by_stem.values())


def read_segment(path: Path) -> pa.Table:
    """The whole lines of a `.jsonl` segment, which may be growing, or may just have been compacted."""
    try:
        with path.open("rb") as file:
            content = file.read(os.fstat(file.fileno()).st_size)
    except FileNotFoundError:
        return pq.ParquetFile(path.with_suffix(".parquet")).read()
    # What follows the last line end was never acknowledged. Zeros are what a power cut leaves of unwritten blocks.
    content = content[: content.rfind(b"\n") + 1]
    if b"\0" in content:
        content = b"".join(line for line in io.BytesIO(content) if b"\0" not in line)
    schema = FolderLayout.load(path.with_name(LAYOUT_FILE)).schema  # after the rows, so that it has all their columns
    try:
        return _parsed(content, schema) if content else schema.empty_table()
    except pa.ArrowInvalid as error:
        raise DataError(f"{path} is damaged{_where(content)} ({error}). Mend or remove that line.") from None


def _parsed(lines: bytes, schema: pa.Schema) -> pa.Table:
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
    parsing = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    # The system's allocator gives back what a compaction took.
    return pyarrow.json.read_json(pa.BufferReader(lines), reading, parsing, pa.system_memory_pool())


def _where(lines: bytes) -> str:
    for number, line in enumerate(io.BytesIO(lines), 1):
        try:
            json.loads(line)
        except ValueError:
            return f" in line {number}"
    return ""


def _arrow_type(kind: ColumnType) -> pa.DataType:
    if isinstance(kind, list):
        return pa.list_(_arrow_type(kind[0]))
    if isinstance(kind, dict):
        return pa.struct({key: _arrow_type(entry) for key, entry in kind.items()})
    return _SCALARS[kind]

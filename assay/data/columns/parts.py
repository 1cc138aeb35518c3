"""The files of a log's tables as one view, by the same rules on both engines."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from assay.data.engines import sql
from assay.data.engines.session import FILE, ROW, Part, Session, Source
from assay.data.io.listing import File
from assay.data.io.names import column_key

SOURCE = "assay_source"
"""The view's column that numbers each row's table."""


@dataclass(frozen=True)
class Piece:
    """A part of one of the tables, with its partitions as columns."""

    source: int
    files: range
    """Numbered through all the tables, as `FILE` is in `view`."""
    view: str
    fields: dict[str, pa.Field]
    """By `column_key`."""
    part: Part


def family(kind: pa.DataType) -> str:
    """What a type holds. Types of one family can share a column."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    families = {
        "numbers": (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean),
        "text": (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view),
        "times": (pa.types.is_timestamp, pa.types.is_date),
        "maps": (pa.types.is_struct, pa.types.is_map),
        "lists": (pa.types.is_nested,),
    }
    return next((name for name, tests in families.items() if any(test(kind) for test in tests)), str(kind))


def in_microseconds(time: str, kind: pa.DataType) -> str:
    """Few of DuckDB's functions take nanoseconds, and Python's times can't hold them."""
    if not (pa.types.is_timestamp(kind) and kind.unit == "ns"):
        return time
    return f"CAST({time} AS {'TIMESTAMPTZ' if kind.tz else 'TIMESTAMP'})"


def to_pieces(session: Session, sources: Mapping[int, Source]) -> list[Piece]:
    """A folder's name gives a column only to files that lack it."""
    pieces, first = [], 0
    for number, source in sources.items():
        partitions = _partition_columns(source.files)
        for part in source.parts:
            own = {column_key(name): name for name in session.schema(part.view).names if name not in (FILE, ROW)}
            given = {column_key(key) for file in part.files for key in source.files[file].partitions} - own.keys()
            columns = {FILE: f"{FILE} + {first}", ROW: ROW} | {name: sql.quote(name) for name in own.values()}
            columns |= {name: values for name, values in partitions.items() if column_key(name) in given}
            view = session.define(f"SELECT {sql.select(columns)} FROM {part.view}")
            fields = {column_key(field.name): field for field in list(session.schema(view))[2:]}
            pieces.append(Piece(number, range(first + part.files.start, first + part.files.stop), view, fields, part))
        first += len(source.files)
    return pieces


def holders(session: Session, pieces: Sequence[Piece], key: str) -> list[Piece]:
    """The pieces that decide a column's type. A writer gives any type to a column that it leaves empty."""
    having = [piece for piece in pieces if key in piece.fields]
    if len({family(piece.fields[key].type) for piece in having}) == 1:
        return having

    def is_filled(piece: Piece) -> bool:
        field = piece.fields[key]
        value = sql.quote(field.name)
        value = f"nullif({value}, {sql.NAN})" if pa.types.is_floating(field.type) else value
        return bool(session.fetch(f"SELECT 1 FROM {piece.view} WHERE {value} IS NOT NULL LIMIT 1"))

    return list(filter(is_filled, having)) or having[:1]


def union(pieces: Sequence[Piece], names: Mapping[str, str], held: Mapping[str, Sequence[Piece]]) -> str:
    """A query of `SOURCE`, `FILE`, `ROW` and the columns. `names` and `held` go by `column_key`."""
    columns: dict[str, dict[str, str]] = {piece.view: dict.fromkeys(names.values(), "NULL") for piece in pieces}
    for key, name in names.items():
        kinds = {piece.fields[key].type for piece in held[key]}
        for piece in held[key]:
            columns[piece.view][name] = _in_common_type(piece.fields[key], kinds)
    selects = [
        f"SELECT {piece.source} AS {SOURCE}, {FILE}, {ROW}, {sql.select(columns[piece.view])} FROM {piece.view}"
        for piece in pieces
    ]
    return f"SELECT * FROM {sql.combine('UNION ALL', selects)} AS u" if selects[1:] else selects[0]


def _in_common_type(field: pa.Field, kinds: set[pa.DataType]) -> str:
    """Text, where families differ. The engines widen the rest alike, but for booleans and short floats."""
    column = sql.quote(field.name)
    if len(set(map(family, kinds))) > 1:
        return f"CAST({column} AS VARCHAR)"
    if len(kinds) > 1 and pa.types.is_timestamp(field.type):
        return in_microseconds(column, field.type)
    if len(kinds) > 1 and pa.types.is_boolean(field.type):
        return f"CAST({column} AS INTEGER)"
    return f"CAST({column} AS DOUBLE)" if len(kinds) > 1 and pa.types.is_floating(field.type) else column


def _partition_columns(files: Sequence[File]) -> dict[str, str]:
    """By name, the SQL of each row's value: whole numbers, dates, or else text."""
    names = {column_key(name): name for file in files for name in file.partitions}
    by_key = [{column_key(name): value for name, value in file.partitions.items()} for file in files]
    columns = {}
    for key, name in names.items():
        values = [partitions.get(key) for partitions in by_key]
        listed = ", ".join("NULL" if value is None else sql.text(value) for value in values)
        kind, *others = {_partition_type(value) for value in values if value is not None} or {"VARCHAR"}
        columns[name] = f"CAST(item_at([{listed}], CAST({FILE} + 1 AS INTEGER)) AS {'VARCHAR' if others else kind})"
    return columns


def _partition_type(value: str) -> str:
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", value):
        return "BIGINT"
    with suppress(ValueError):
        if date.fromisoformat(value).isoformat() == value:
            return "DATE"
    return "VARCHAR"

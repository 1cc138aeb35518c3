"""Tables in memory, as Arrow. A column of no one type is kept as text, and stops only a run that uses it."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Number, Real
from typing import Any

import numpy as np
import pyarrow as pa

from assay.core.errors import DataError
from assay.data.io.arrow_types import plain_column
from assay.data.io.names import UNNAMED_INDEX, column_key, distinct_names

_FLAW = b"assay.flaw"
_UNFIT = (pa.ArrowException, ValueError, TypeError, OverflowError)


def is_spark_frame(table: object) -> bool:
    return type(table).__module__.startswith("pyspark.sql")


def to_arrow(frame: Any) -> pa.Table:
    """A pandas, Polars or Arrow table, or a dict of columns. A pandas index that has a name becomes a column."""
    try:
        given = [column for column in _columns(frame) if not column[0].startswith(UNNAMED_INDEX)]
        names, flaws = distinct_names([name for name, _, _ in given])
        fields, columns = [], []
        for name, (_, values, earlier_flaw) in zip(names, given, strict=True):
            column, flaw = _to_column(name, values)
            flaw = earlier_flaw or flaws.get(column_key(name)) or flaw
            fields.append(pa.field(name, column.type, metadata={_FLAW: flaw} if flaw else None))
            columns.append(column)
        return pa.table(columns, schema=pa.schema(fields))
    except _UNFIT as error:
        raise DataError(f"The values make no table ({error}). Give each column one type, and all one length.") from None


def flaws_in(schema: pa.Schema) -> dict[str, str]:
    """Of a table from `to_arrow`: by `column_key`, why a column can't be used."""
    return {
        column_key(field.name): field.metadata[_FLAW].decode() for field in schema if _FLAW in (field.metadata or {})
    }


def check_names(names: list[str]) -> None:
    for flaw in distinct_names(names)[1].values():
        raise DataError(flaw)


def _columns(frame: Any) -> list[tuple[str, Any, str | None]]:
    """Each one's name, values and known flaw."""
    if hasattr(frame, "iloc"):  # pandas
        columns = [(_name(name), values, None) for name, values in frame.items()]
        taken = {None, *frame.columns}
        levels = [(name, level) for level, name in enumerate(frame.index.names) if name not in taken]
        return columns + [(_name(name), frame.index.get_level_values(level), None) for name, level in levels]
    if hasattr(frame, "get_columns"):  # Polars
        return [(values.name, values, None) for values in frame.get_columns()]
    if isinstance(frame, Mapping):
        return [(_name(name), values, None) for name, values in frame.items()]
    table = pa.table(frame)
    flaws = flaws_in(table.schema)
    return [(name, table.column(i), flaws.get(column_key(name))) for i, name in enumerate(table.column_names)]


def _name(label: object) -> str:
    """As Arrow names it in a Parquet file."""
    if isinstance(label, tuple):
        return str(tuple(map(_name, label)))
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def _to_column(name: str, values: Any) -> tuple[pa.Array | pa.ChunkedArray, str | None]:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return plain_column(values), None
    with suppress(*_UNFIT):
        if hasattr(values, "sparse"):
            values = values.sparse.to_dense()
        if not hasattr(values, "to_arrow"):
            return plain_column(pa.array(values, from_pandas=True)), None
        if not values.dtype.is_object():  # Polars would give the objects' addresses
            return plain_column(values.to_arrow()), None
    return _of_objects(name, list(values))


def _of_objects(name: str, objects: list[Any]) -> tuple[pa.Array | pa.ChunkedArray, str | None]:
    import pandas as pd

    cells = [None if pd.isna(cell) is True else cell for cell in objects]
    examples = {type(cell): cell for cell in reversed(cells) if cell is not None}
    with suppress(*_UNFIT):
        if examples.keys() == {pd.Period}:
            return plain_column(pa.array(pd.array(cells))), None
        if all(issubclass(kind, Integral) for kind in examples):
            whole = pa.array([None if cell is None else int(cell) for cell in cells], pa.decimal128(38, 0))
            with suppress(pa.ArrowInvalid):
                return whole.cast(pa.int64()), None
            return whole, None
        if all(issubclass(kind, Real | Decimal | np.bool_) for kind in examples):
            return pa.array([None if cell is None else float(cell) for cell in cells], pa.float64()), None
        if len(examples) == 1:
            return plain_column(pa.array(cells)), None
    texts = pa.array([None if cell is None else _text(cell) for cell in cells], pa.large_string())
    kind, *others = examples
    if not others and (issubclass(kind, str) or not issubclass(kind, Collection | Number)):
        return texts, None  # names, such as an enum's members
    shown = " and ".join(f"{_text(cell)[:40]!r} ({kind.__name__})" for kind, cell in list(examples.items())[:3])
    return texts, (
        f"'{name}' holds values of no one plain type, such as {shown}. Convert it: in pandas, with "
        "pd.to_numeric(column, errors='coerce') for numbers, or column.astype('string') for names."
    )


def _text(cell: object) -> str:
    return str(cell).encode(errors="backslashreplace").decode()

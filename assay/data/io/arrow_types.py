"""Arrow's rarer types as the few that both engines read alike. The result's type depends on the type alone."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.data.io.names import distinct_names

_TICKS_IN_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_MOST_DECIMAL_DIGITS = 38
_PLAIN = (
    *(pa.types.is_null, pa.types.is_boolean, pa.types.is_integer, pa.types.is_float32, pa.types.is_float64),
    *(pa.types.is_decimal128, pa.types.is_timestamp, pa.types.is_date, pa.types.is_time, pa.types.is_string),
    *(pa.types.is_large_string, pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary),
)


def plain_column(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A duration becomes seconds, a period its first moment, and a bin of `pd.cut` its label."""
    if _is_plain(column.type):
        return column
    chunks = (column.chunks or [pa.nulls(0, column.type)]) if isinstance(column, pa.ChunkedArray) else [column]
    return pa.chunked_array(map(_plain, chunks))


def _is_plain(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return kind.value_type in (pa.string(), pa.large_string())
    if pa.types.is_struct(kind):
        return bool(kind.names) and distinct_names(kind.names)[0] == kind.names and all(_is_plain(f.type) for f in kind)
    if pa.types.is_map(kind):
        return _is_plain(kind.key_type) and _is_plain(kind.item_type)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return _is_plain(kind.value_type)
    return any(test(kind) for test in _PLAIN)


def _plain(array: pa.Array) -> pa.Array:
    kind = array.type
    if _is_plain(kind):
        return array
    if isinstance(kind, pa.BaseExtensionType):
        return _of_extension(array)
    if pa.types.is_dictionary(kind):
        is_bins = getattr(kind.value_type, "extension_name", "") == "pandas.interval"
        values = _texts(_in_pandas(array.dictionary)) if is_bins else _plain(array.dictionary)
        return values.take(array.indices)
    if pa.types.is_run_end_encoded(kind):
        return _plain(pc.run_end_decode(array))
    if pa.types.is_duration(kind):
        return pc.divide(array.cast(pa.int64()).cast(pa.float64(), safe=False), _TICKS_IN_A_SECOND[kind.unit])
    if pa.types.is_struct(kind) and kind.names:
        names = distinct_names(kind.names)[0]
        return pa.StructArray.from_arrays(list(map(_plain, array.flatten())), names, mask=array.is_null())
    if hasattr(kind, "value_field"):
        offsets = np.concatenate([[0], np.cumsum(pc.list_value_length(array).fill_null(0).to_numpy())])
        return pa.LargeListArray.from_arrays(offsets, _plain(array.flatten()), mask=array.is_null())
    if wider := _wider(kind):
        return array.cast(wider)
    return _texts(array.to_pylist()).cast(pa.large_binary())  # as text it would pass for categories


def _wider(kind: pa.DataType) -> pa.DataType | None:
    if pa.types.is_decimal(kind):
        return pa.decimal128(kind.precision, kind.scale) if kind.precision <= _MOST_DECIMAL_DIGITS else pa.float64()
    wider = {pa.float16(): pa.float32(), pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return wider.get(kind)


def _of_extension(array: pa.ExtensionArray) -> pa.Array:
    name = array.type.extension_name
    if name == "pandas.period":
        return pa.array(_in_pandas(array).to_timestamp().as_unit("us"))
    if name == "arrow.uuid":
        return _texts(array.to_pylist())
    return _plain(array.storage.cast(pa.bool_()) if name == "arrow.bool8" else array.storage)


def _in_pandas(array: pa.ExtensionArray) -> Any:
    return array.type.to_pandas_dtype().__from_arrow__(array)


def _texts(values: Any) -> pa.Array:
    return pa.array([None if value is None else str(value) for value in values], pa.large_string())

"""Arrow columns as NumPy arrays."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from assay.core.arrays import Floats, Integers


def numbers(column: pa.ChunkedArray) -> Floats:
    # A copy, since Arrow's memory is read-only and torch wants to own what it wraps.
    return np.array(column.to_numpy(zero_copy_only=False), dtype=np.float64)


def texts(column: pa.ChunkedArray) -> NDArray[np.object_]:
    """Rows share one object for each distinct text."""
    encoded = pc.fill_null(column, "").combine_chunks().dictionary_encode()
    return np.array(encoded.dictionary.to_pylist(), dtype=object)[encoded.indices.to_numpy()]


def vectors(lists: pa.ChunkedArray, size: int) -> Floats:
    found = np.full((len(lists), size), np.nan)
    found[lengths(lists) > 0] = numbers(pc.list_flatten(lists)).reshape(-1, size)
    return found


def lengths(lists: pa.ChunkedArray) -> Integers:
    return np.asarray(pc.fill_null(pc.list_value_length(lists), 0), dtype=np.int64)


def positions(column: pa.ChunkedArray, names: list[str]) -> Integers:
    """-1 for a text that is not among `names`."""
    return np.array(pc.fill_null(pc.index_in(column, pa.array(names, pa.string())), -1), dtype=np.int64)

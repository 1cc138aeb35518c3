"""The types of NumPy arrays, and times as numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Rows = slice | Integers


def times_as_seconds(values: NDArray[Any]) -> NDArray[Any]:
    """Since 1970. Values that are no times stay as they are."""
    return (values - np.datetime64(0, "s")) / np.timedelta64(1, "s") if values.dtype.kind == "M" else values

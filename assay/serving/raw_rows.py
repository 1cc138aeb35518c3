"""Raw values as Python programs hold them, as a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from assay.core.errors import DataError
from assay.data.io.frames import to_arrow
from assay.serving.description import Description


def as_table(rows: Any, description: Description) -> Any:
    """A dict of columns, a dict of one row's values, or a list of those. A frame is a table already."""
    if isinstance(rows, Mapping):
        columns = {name: _plain(values) for name, values in rows.items()}
        if _is_one_row(columns, description):
            columns = {name: [value] for name, value in columns.items()}
    elif isinstance(rows, list) and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {name: [_plain(row.get(name)) for row in rows] for name in names}
    elif hasattr(rows, "__arrow_c_stream__"):
        return rows
    else:
        raise DataError(f"A policy takes a data frame, or a dict of values by column name, not {type(rows).__name__}.")
    if not columns and not (description.numeric or description.categorical):
        return pa.table({"row": range(len(rows) if isinstance(rows, list) else 1)})
    if not columns:
        raise DataError("The policy was given no values. Give it its features by name.")
    return to_arrow(columns)


def _plain(values: Any) -> Any:
    """Arrays, tensors and series as lists."""
    return values.tolist() if hasattr(values, "tolist") else values


def _is_one_row(columns: dict[str, Any], description: Description) -> bool:
    for name, values in columns.items():
        if not isinstance(values, list | tuple | range):
            return True
        if name in description.vector_sizes and any(np.isscalar(value) and value == value for value in values):
            return True
    return False

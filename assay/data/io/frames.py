"""Tables in memory, as Arrow."""

from collections import Counter
from typing import Any

import pyarrow as pa

from assay.core.errors import DataError


def is_spark_frame(table: object) -> bool:
    return type(table).__module__.startswith("pyspark.sql")


def to_arrow(frame: Any) -> pa.Table:
    """A pandas, Polars or Arrow table. A pandas index that has a name becomes a column."""
    try:
        table = pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError) as error:
        cause = "; ".join(str(part) for part in error.args)
        raise DataError(f"The data frame can't be read ({cause}). Give each column one name and one type.") from None
    check_names(table.column_names)
    return table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])


def check_names(names: list[str]) -> None:
    """SQL ignores case, so `Spend` and `spend` would be one column."""
    for name, count in Counter(name.strip().lower() for name in names).items():
        if count > 1 and name:
            raise DataError(
                f"The table has {count} columns named '{name}', in upper or lower case. Rename all but one."
            )

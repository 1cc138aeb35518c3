"""States as the data frame that a user's model expects: the features alone, in the table's own types."""

import fnmatch
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from assay.data.io.frames import to_arrow
from assay.data.schema import LogSchema
from assay.data.spec import TableSpec
from assay.policy.states import States


class FeatureFrames:
    def __init__(self, spec: TableSpec, schema: LogSchema) -> None:
        self.names = _as_listed(spec.columns.state_features or (), schema.table_order)
        self._schema, originals = schema, _in_memory(spec.table_name, self.names)
        self._types = {name: column.dtype for name, column in originals.items()}
        # States hold one mark for all that is missing, and an encoder tells None, NaN and "" apart.
        self._blanks = {
            name: blanks.iloc[0]
            for name, column in originals.items()
            if name in schema.categorical and len(blanks := column[column.isna() | column.isin([""])])
        }

    def of(self, states: States) -> pd.DataFrame:
        return pd.DataFrame({name: self._column(name, states) for name in self.names}, pd.RangeIndex(len(states)))

    def _column(self, name: str, states: States) -> pd.Series:
        schema, own_type = self._schema, self._types.get(name)
        if name in schema.categorical:
            texts = states.categorical[name].copy()
            texts[texts == ""] = self._blanks.get(name, np.nan)
            return pd.Series(texts, dtype=own_type)
        values = states.numeric[name]
        if values.ndim > 1:
            return pd.Series(list(values.copy()))
        if name in schema.times:
            return _times(values, own_type)
        column = pd.Series(values, copy=True)
        if name in schema.flags or name in schema.integers:
            column = column.round()  # a simulated state may lie between two
            if not column.hasnans:
                column = column.astype(bool if name in schema.flags else "int64")
        if own_type is None or (column.hasnans and isinstance(own_type, np.dtype) and own_type.kind in "biu"):
            return column
        return column.astype(own_type)


def _times(seconds: Any, own_type: Any) -> pd.Series:
    times = pd.to_datetime(pd.Series(np.round(seconds * 1e6)), unit="us")
    if getattr(own_type, "tz", None):
        times = times.dt.tz_localize("UTC")
    return times.astype(own_type) if getattr(own_type, "kind", "") == "M" else times


def _as_listed(listed: Sequence[str], in_table: list[str]) -> list[str]:
    """Those that one pattern takes in keep the table's order."""

    def place(name: str) -> int:
        if name in listed:
            return listed.index(name)
        return next(
            (i for i, each in enumerate(listed) if fnmatch.fnmatchcase(name.lower(), each.lower())), len(listed)
        )

    return sorted(in_table, key=place)


def _in_memory(table: Any, names: Sequence[str]) -> dict[str, pd.Series]:
    """The features' columns, where the table is a frame. A config may spell their names in another case."""
    if not hasattr(table, "__arrow_c_stream__"):
        return {}
    wanted = {name.lower(): name for name in names}
    if not isinstance(table, pd.DataFrame):
        arrow = to_arrow(table)
        table = arrow.select([name for name in arrow.column_names if name.lower() in wanted]).to_pandas()
    return {wanted[str(name).lower()]: column for name, column in table.items() if str(name).lower() in wanted}

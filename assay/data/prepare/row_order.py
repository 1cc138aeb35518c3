"""Episodes without ids, as simulators and D4RL write them: in order, with a flag on each one's last row."""

from collections.abc import Sequence

import pyarrow as pa

from assay.core.errors import DataError
from assay.data.columns.row_rules import RowRule
from assay.data.columns.table import Column, Table
from assay.data.columns.values import Value
from assay.data.engines import sql
from assay.data.engines.session import FILE, ROW

KEY = "input_table_spec.episodes_from_row_order"
_IN_ORDER = f"PARTITION BY {FILE} ORDER BY {ROW}"
_EPISODE, _IS_FIRST, _IS_UNFINISHED, _BEFORE = "assay_episode", "assay_is_first", "assay_is_unfinished", "assay_before"

EPISODE = Value(Column("episode", _EPISODE, pa.string(), ()), "text", _EPISODE)
STEP = Value(Column("row", ROW, pa.int64(), ()), "integer", ROW)


def number_episodes(table: Table, flags: Sequence[Value], clocks: Sequence[Value]) -> list[RowRule]:
    """Give the table's view the column of `EPISODE`. The rules hold the rows' order against the `clocks`."""
    if table.has_row(f"{ROW} IS NULL"):
        raise DataError(
            f"{KEY}: the rows of a Spark data frame or of a catalog's table have no order. Give the files, or add an "
            "id and a step to the table, and name them as mdp_id and sequence_number."
        )
    ends = f"coalesce({' OR '.join(f'{flag.number} = 1' for flag in flags)}, false)"
    neighbours = {
        _IS_FIRST: f"coalesce(lag({ends}) OVER ({_IN_ORDER}), true)",
        _IS_UNFINISHED: f"NOT {ends} AND lead({ROW}) OVER ({_IN_ORDER}) IS NULL",
        **{f"{_BEFORE}{i}": f"lag({clock.number}) OVER ({_IN_ORDER})" for i, clock in enumerate(clocks)},
    }
    first = f"max(CASE WHEN {_IS_FIRST} THEN {ROW} END) OVER ({_IN_ORDER} ROWS UNBOUNDED PRECEDING)"
    name = f"'from row ' || CAST({first} AS VARCHAR)"
    if len(table.files) > 1:
        name += f" || ', in file ' || CAST({FILE} + 1 AS VARCHAR)"
    linked = f"SELECT *, {sql.select(neighbours)} FROM {table.view}"
    table.view = table.session.define(f"SELECT *, {name} AS {_EPISODE} FROM ({linked}) AS l")

    last_files = {piece.source: str(piece.files[-1]) for piece in table.pieces}.values()
    unfinished = RowRule(
        flags[0].column,
        f"{_IS_UNFINISHED} AND {FILE} NOT IN ({', '.join(last_files)})",
        "leaves an episode open at the end of a file",
        "If it goes on in the next, join the files. If it was cut off, mark that row in a column named as truncated.",
    )
    remedy = f"{KEY} needs each episode's rows together and in order, and a flag on its last. Sort the table."
    backward = (
        RowRule(clock.column, f"NOT {_IS_FIRST} AND {clock.number} < {_BEFORE}{i}", "runs backward", remedy)
        for i, clock in enumerate(clocks)
    )
    return [unfinished, *backward]

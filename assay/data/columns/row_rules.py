"""Rules that each row must keep, and the error that shows the rows which break them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

from assay.core.errors import DataError
from assay.core.wording import counted
from assay.data.columns.table import Table
from assay.data.engines import sql
from assay.data.engines.session import FILE, ROW

EXAMPLES = 3
MOST_REPORTED = 10


@dataclass(frozen=True)
class Fault:
    condition: str
    """SQL over the table's columns: true in a faulty row."""
    name: str
    shown: str
    """SQL of the value that examples show."""
    problem: str
    """Follows the column's name: `is empty`."""
    remedy: str


def check_rows(table: Table, faults: Sequence[Fault], among: str, episode: str | None) -> None:
    """Report all at once the faults of the rows where `among` holds. Finding none is quicker than counting each."""
    any_fault = sql.combine("OR", [fault.condition for fault in faults])
    if not table.session.fetch(f"SELECT 1 FROM {table.view} WHERE {among} AND {any_fault} LIMIT 1"):
        return
    counts = sql.select({f"n{i}": sql.count_where(fault.condition) for i, fault in enumerate(faults)})
    found = table.session.fetch_one(f"SELECT {counts} FROM {table.view} WHERE {among}").values()
    refuse(table, {fault: rows for fault, rows in zip(faults, found, strict=True) if rows}, among, episode)


def refuse(table: Table, broken: Mapping[Fault, int], among: str = "true", episode: str | None = None) -> NoReturn:
    lines = [
        f"'{fault.name}' {fault.problem} in {counted(rows, 'row')}: "
        f"{'; '.join(_examples(table, fault, among, episode))}. {fault.remedy}"
        for fault, rows in list(broken.items())[:MOST_REPORTED]
    ]
    raise DataError("\n".join(lines))


def _examples(table: Table, fault: Fault, among: str, episode: str | None) -> list[str]:
    columns = {"shown": f"CAST({fault.shown} AS VARCHAR)", "episode": episode or "NULL"}
    rows = f"SELECT {FILE}, {ROW}, {sql.select(columns)} FROM {table.view} WHERE ({among}) AND ({fault.condition})"
    return [
        table.place(row[FILE], row[ROW])
        + (f" (episode {row['episode']})" if row["episode"] else "")
        + f" has {repr(row['shown'][:80]) if row['shown'] else 'nothing'}"
        for row in table.session.fetch(f"{rows} ORDER BY {FILE}, {ROW} LIMIT {EXAMPLES}")
    ]

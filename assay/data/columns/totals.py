"""A spreadsheet's row of totals, which would pass for a decision, an item or a state."""

from assay.core.errors import DataError
from assay.data.columns.table import Table
from assay.data.engines import sql
from assay.data.engines.session import FILE, ROW

_WORDS = ("total", "totals", "grand total", "sum")


def total_row(table: Table, among: str = "true") -> tuple[int, int | None] | None:
    """The `FILE` and `ROW` of the one row that starts with such a word. Where several do, it is a name."""
    if not (table.is_text and (first := table.columns[0]).is_text):
        return None
    starts_so = f"lower(trim({first.sql})) IN ({sql.texts(_WORDS)})"
    found = table.session.fetch(f"SELECT {FILE}, {ROW}, {among} AS counts FROM {table.view} WHERE {starts_so} LIMIT 2")
    return (found[0][FILE], found[0][ROW]) if len(found) == 1 and found[0]["counts"] else None


def refuse_last_total(table: Table, among: str = "true") -> None:
    found = total_row(table, among)
    if found and found[1] and not table.has_row(f"{FILE} = {found[0]} AND {ROW} > {found[1]}"):
        raise DataError(f"The last row, {table.place(*found)}, reads like a total of those above it. Remove that row.")

"""Which files a log's rows came from."""

from assay.core.redaction import redact_setting
from assay.data.columns.table import Table
from assay.data.engines.session import FILE
from assay.data.prepare.request import Window
from assay.data.prepare.roles import Roles


def survey_sources(roles: Roles, window: Window | None) -> tuple[dict[str, int], float | None]:
    """Each file's rows inside the window, and the latest time among them. A file of outcomes counts whole."""
    name = roles.spec.table_name if isinstance(roles.spec.table_name, str) else "a table in memory"
    counts, latest = _by_file(roles.table, name, roles.inside(window), roles.time.number if roles.time else None)
    if roles.item_table and (items := roles.spec.item_table):
        named = items.table_name if isinstance(items.table_name, str) else "items in memory"
        counts[redact_setting(roles.item_table.version or named)] = len(roles.item_table.keyed.catalogue)
    return counts | (_by_file(roles.join.events_table, "outcomes", "true", None)[0] if roles.join else {}), latest


def _by_file(table: Table, name: str, among: str, time: str | None) -> tuple[dict[str, int], float | None]:
    """`name` stands for a table that has no files."""
    latest = f", max({time}) AS latest" if time else ""
    query = f"SELECT {FILE} AS file, count(*) AS n{latest} FROM {table.view} WHERE {among} GROUP BY {FILE}"
    found, counts = table.session.fetch(query), dict[str, int]()
    for row in sorted(found, key=lambda row: row["file"]):
        source = redact_setting(table.files[row["file"]].name or name)
        counts[source] = counts.get(source, 0) + row["n"]
    return counts, max((float(row["latest"]) for row in found if row.get("latest") is not None), default=None)

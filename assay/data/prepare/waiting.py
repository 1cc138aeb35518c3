"""What waits for its outcomes: a log that has yet to begin, decisions whose window is open, and their episodes."""

from pathlib import Path

from assay.data.columns.parts import SOURCE
from assay.data.columns.table import Table
from assay.data.columns.values import Value
from assay.data.engines import sql
from assay.data.engines.union import Spark
from assay.data.outcomes.join import OutcomeJoin
from assay.data.setup import TooFewEpisodes
from assay.data.spec import TableSpec
from assay.data.stores.delta import split_version

MOST_OPEN_EPISODES = 0.05
"""Leaving out a larger share would favour the episodes that ended early, such as the customers who left."""


def require_logs(spec: TableSpec) -> None:
    """On the first day a job's folders are empty, or not there."""
    tables = {"decision": spec.table_name, "outcome": spec.outcomes.table_name} if spec.outcomes else {}
    for noun, table in tables.items():
        if _is_empty_folder(table, has_catalog=isinstance(spec.chosen_engine, Spark)):
            raise TooFewEpisodes(f"No {noun} has been logged in {table} yet, so the job waits for the first.")


def mark_waiting(table: Table, join: OutcomeJoin, episode: Value | None, outside: tuple[str, str]) -> str:
    """The SQL of whether a row waits. `outside` says whether it is before the window, and whether after.

    An episode with an open decision waits whole while few do. Otherwise each is cut off there, and hasn't ended.
    """
    if episode is None:
        return join.is_open
    each = table.session.define(
        f"SELECT {SOURCE} AS assay_of_source, {episode.sql} AS assay_of_episode, "
        f"bool_or({join.is_open}) AS assay_waits FROM {table.view} "
        f"WHERE NOT ({' OR '.join(outside)}) AND {join.is_past} GROUP BY 1, 2",
        store=True,
    )
    found = table.session.fetch_one(f"SELECT count(*) AS n, {sql.count_where('assay_waits')} AS waiting FROM {each}")
    if not 0 < found["waiting"] <= MOST_OPEN_EPISODES * found["n"]:
        return join.is_open
    table.view = table.session.define(
        f"SELECT d.*, assay_waits FROM {table.view} AS d LEFT JOIN {each} AS e "
        f"ON {SOURCE} = assay_of_source AND {episode.sql} = assay_of_episode"
    )
    return f"(coalesce(assay_waits, false) OR {join.is_open})"


def _is_empty_folder(table: object, has_catalog: bool) -> bool:
    """A file's name or a glob that matches nothing is more likely mistyped."""
    if not isinstance(table, str) or "://" in table or any(mark in table for mark in "*?["):
        return False
    if not (path := Path(split_version(table)[0])).exists():
        return (path.is_absolute() or not has_catalog) and not path.suffix
    return path.is_dir() and not any(file.is_file() and file.stat().st_size for file in path.rglob("*"))

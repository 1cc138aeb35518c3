"""Columns with no role that only the audit reads: those that could name a group, or the time of each decision."""

import re
from collections.abc import Collection
from contextlib import suppress

import pyarrow as pa

from assay.core.errors import DataError
from assay.core.names import words_of
from assay.data.columns import spellings
from assay.data.columns.table import Column, Table
from assay.data.columns.values import name_by_type
from assay.data.engines import sql
from assay.data.io.files import MISSING_WORDS
from assay.data.prepare.roles import Roles

MOST_GROUPS = 16
_MOST_EXAMINED = 4 * MOST_GROUPS
_ID_WORDS = re.compile(r"(?i:(^|[^a-z])(id|key|code|no|nr|number|uuid|guid|hash)([^a-z]|$))|[a-z](Id|ID)|(?i:id)$")
_GROUP_WORDS = re.compile(
    "account|class|client|cluster|company|customer|device|family|group|house|member|patient|person|school|session|"
    "shop|site|store|student|team|user|visitor",
    re.IGNORECASE,
)
_FRACTION = r"^[-+]?\d*[.,]\d*[1-9]\d*$"
_TIMES = ("timestamp", "datetime", "ts", "date", "dt", "ds", "time", "at", "on", "day", "week", "month")
"""The finest first."""
# Any other word may mark a time that came of the decision, as in last_seen_at, against which no propensity holds.
_OF_A_DECISION = {
    *("assigned", "assignment", "created", "decided", "decision", "event", "exposed", "exposure", "impression"),
    *("log", "logged", "request", "send", "sent", "served", "shown", "utc"),
}
_EARLIEST_SECOND = 1e8


def find_decision_time(roles: Roles) -> str | None:
    """The SQL of its numbers. It has no role, and a value in every row."""
    ranks = {
        column: min(map(_TIMES.index, times))
        for column in roles.table.columns
        if column not in roles.taken
        and (times := set(words_of(column.name)) - _OF_A_DECISION)
        and times.issubset(_TIMES)
    }
    for column in sorted(ranks, key=ranks.__getitem__):
        with suppress(DataError):
            time = roles.values.numeric(column, "a time").number
            found = roles.table.session.fetch_one(
                f"SELECT count(*) - count({time}) AS missing, min({time}) AS low FROM {roles.table.view}"
            )
            is_duration = _TIMES[ranks[column]] == "time" and (found["low"] or 0) < _EARLIEST_SECOND
            if not found["missing"] and not is_duration:
                return time
    return None


def find_groups(table: Table, used: Collection[Column], must_repeat: bool) -> dict[str, str]:
    """A customer or a school may have been the unit. By column name, the SQL of its hash, which is -1 if missing.

    Where rows will be multiplied, a column `must_repeat` as it is, or a row's own number would look like a group.
    """
    unused = [column for column in table.columns if column not in used and _may_hold_names(column)]
    unused.sort(key=lambda column: (not _ID_WORDS.search(column.name), not _GROUP_WORDS.search(column.name)))
    names = {column: _name(column, table) for column in unused[:_MOST_EXAMINED]}
    if not names:
        return {}
    tests = {f"c{i}": _names_groups(column, name) for i, (column, name) in enumerate(names.items())}
    if must_repeat:
        repeats = (f"count(DISTINCT {name}) < count(*)" for name in names.values())
        tests = {key: f"{test} AND {more}" for (key, test), more in zip(tests.items(), repeats, strict=True)}
    found = table.session.fetch_one(f"SELECT {sql.select(tests)} FROM {table.view}")
    groups = [column for column, fits in zip(names, found.values(), strict=True) if fits]
    return {column.name: f"coalesce(hash60({names[column]}), -1)" for column in groups[:MOST_GROUPS]}


def _may_hold_names(column: Column) -> bool:
    numbers = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return column.is_text or any(test(column.type) for test in numbers)


def _name(column: Column, table: Table) -> str:
    name = name_by_type(column)
    if not table.is_text:
        return name
    words = MISSING_WORDS if table.options.missing_words is None else table.options.missing_words
    return f"CASE WHEN {name} NOT IN ({sql.texts(['', *words])}) THEN {name} END"


def _names_groups(column: Column, name: str) -> str:
    """An aggregate: the column has two values or more, and no fraction unless it is called an id."""
    if column.is_text:
        value, is_fraction = name, spellings.matches(name, _FRACTION)
    else:
        value = f"nullif({column.sql}, {sql.NAN})" if pa.types.is_floating(column.type) else column.sql
        is_fraction = f"{value} <> floor({value})"
    varies = f"min({value}) < max({value})"
    return varies if _ID_WORDS.search(column.name) else f"{varies} AND NOT bool_or({is_fraction})"

"""A column that says when each decision was made, although the config doesn't name it. Only the audit reads it."""

from contextlib import suppress

from assay.core.errors import DataError
from assay.core.names import words_of
from assay.data.prepare.roles import Roles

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

"""The present of a join that no period and no `until` fixes: the clock, unless the tables were cut off earlier."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from assay.data.columns.table import Table
from assay.data.engines import sql
from assay.data.spec import Outcomes

_BY_CHANCE = 1e-4
_YOUNGEST = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
"""The shares of a window, back from the tables' end, whose decisions are each held against the older ones."""
_JUST_AFTER = 1e-3


@dataclass(frozen=True)
class Arrivals:
    """For one of `outcomes.values`, the joined columns that say when its events came. They are null where none did."""

    delay: str
    """The seconds from the decision to the first."""
    last: str


def present_of(
    table: Table, time: str, arrivals: Mapping[str, Arrivals], spec: Outcomes, last: float, clock: datetime
) -> datetime:
    """`last` is the latest time in either table. Once every window has closed, the answer no longer moves."""
    end = last if _is_cut_off(table, time, arrivals, spec.seconds, last) else last + spec.seconds
    return min(datetime.fromtimestamp(end + _JUST_AFTER, UTC), clock)


def _is_cut_off(table: Table, time: str, arrivals: Mapping[str, Arrivals], window: float, last: float) -> bool:
    """An old export's last decisions lack the outcomes that came after it, though the clock has closed their windows.

    Given all the outcomes, those of the youngest decisions are binomial (Przyborowski and Wilenski, 1940).
    """
    from scipy.special import bdtr

    groups = [f"{time} < {sql.number(last - window)}"]
    groups += [f"{time} BETWEEN {sql.number(last - window * share)} AND {sql.number(last)}" for share in _YOUNGEST]
    for arrival in arrivals.values():
        tests = [test for group in groups for test in (group, f"{group} AND {arrival.delay} IS NOT NULL")]
        counts = sql.select({f"n{i}": sql.count_where(test) for i, test in enumerate(tests)})
        old, old_hits, *young = table.session.fetch_one(f"SELECT {counts} FROM {table.view}").values()
        for size, hits in zip(young[::2], young[1::2], strict=True):
            if old and bdtr(hits, hits + old_hits, size / (size + old)) < _BY_CHANCE:
                return True
    return False

"""The times that a cron schedule names, across changes of the clock."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from itertools import takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from assay.core.errors import ConfigError

_BEYOND_ANY_CLOCK_CHANGE = timedelta(hours=4)
_YEARS = range(1900, 9900)
"""A window or the next period may lie decades off, and must still be a date."""


@dataclass(frozen=True)
class Timetable:
    """A time of day that the clock skips is due when the clock jumps, and one that it repeats is due the first time.

    A schedule for every hour follows elapsed time. Periods have fixed offsets, so that they compare as instants.
    """

    schedule: str
    timezone: str

    def latest(self, time: datetime) -> datetime:
        """The last period that is due at or before `time`."""
        return max(takewhile(lambda period: period <= time.astimezone(UTC), self._periods_around(time)))

    def next_after(self, time: datetime) -> datetime:
        return next(period for period in self._periods_around(time) if period > time.astimezone(UTC))

    def _periods_around(self, time: datetime) -> Iterator[datetime]:
        """Ascending, from one before `time`. Going only forward settles each clock change one way."""
        earlier = (time.astimezone(UTC) - _BEYOND_ANY_CLOCK_CHANGE).astimezone(ZoneInfo(self.timezone))
        first = next(CronSim(self._expression, earlier, reverse=True))
        yield _with_fixed_offset(first)
        yield from map(_with_fixed_offset, CronSim(self._expression, first))

    @property
    def _expression(self) -> str:
        """Cron goes by the wall clock only where neither minute nor hour starts with a star, so spell stars out."""
        minute, hour, *days = self.schedule.split()
        if hour == "*":
            return self.schedule
        return " ".join([re.sub(r"^\*", "0-59", minute), re.sub(r"^\*", "0-23", hour), *days])


def read_time(text: str, zone: str) -> datetime:
    """A time in ISO 8601. One without an offset is in `zone`."""
    try:
        time = datetime.fromisoformat(text.strip())
        if time.year not in _YEARS:
            raise ValueError
    except ValueError:
        raise ConfigError(f"--at takes a time such as 2026-03-29T03:00 or 2026-03-29T01:00Z, not '{text}'.") from None
    return time if time.tzinfo else time.replace(tzinfo=ZoneInfo(zone))


def _with_fixed_offset(time: datetime) -> datetime:
    return time.replace(tzinfo=timezone(time.utcoffset() or timedelta()), fold=0)

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from assay.core.config.base import parse
from assay.core.errors import ConfigError
from assay.workflow.recurring.options import RecurringOptions, duration
from assay.workflow.recurring.timetable import Timetable, read_time

# Each zone's two changes of 2025. Santiago's are at midnight, and Lord Howe's are of half an hour.
CLOCK_CHANGES = [
    ("Europe/Berlin", "2025-03-30"),
    ("Europe/Berlin", "2025-10-26"),
    ("America/New_York", "2025-03-09"),
    ("America/New_York", "2025-11-02"),
    ("America/Santiago", "2025-04-06"),
    ("America/Santiago", "2025-09-07"),
    ("Australia/Lord_Howe", "2025-04-06"),
    ("Australia/Lord_Howe", "2025-10-05"),
]


def periods_met(timetable, day):
    """The periods that a tick every ten minutes meets, from two days before `day` to two days after."""
    start = datetime.fromisoformat(day).replace(tzinfo=UTC) - timedelta(days=2)
    ticks = [start + timedelta(minutes=10 * count) for count in range(4 * 144)]
    due = [timetable.latest(tick) for tick in ticks]
    assert due == sorted(due)
    assert all(period <= tick for period, tick in zip(due, ticks, strict=True))
    periods = sorted(set(due))
    assert [timetable.next_after(period) for period in periods[:-1]] == periods[1:]
    return periods


@pytest.mark.parametrize(("zone", "day"), CLOCK_CHANGES)
@pytest.mark.parametrize("schedule", ["0 0 * * *", "30 1 * * *", "15 2 * * *", "0 3 * * *", "30 23 * * *"])
def test_a_clock_change_neither_skips_nor_repeats_a_daily_period(zone, day, schedule):
    dates = [period.date() for period in periods_met(Timetable(schedule, zone), day)]
    assert {later - earlier for earlier, later in pairwise(dates)} == {timedelta(days=1)}


@pytest.mark.parametrize("day", ["2025-03-30", "2025-10-26"])
def test_an_hourly_schedule_follows_elapsed_time(day):
    periods = periods_met(Timetable("30 * * * *", "Europe/Berlin"), day)
    assert {later - earlier for earlier, later in pairwise(periods)} == {timedelta(hours=1)}


@pytest.mark.parametrize("day", ["2025-03-30", "2025-10-26"])
def test_every_other_hour_is_twelve_periods_on_the_day_of_a_change(day):
    periods = periods_met(Timetable("0 */2 * * *", "Europe/Berlin"), day)
    assert sum(str(period.date()) == day for period in periods) == 12


def test_a_period_is_due_from_its_very_second():
    timetable = Timetable("0 3 * * MON", "Europe/Berlin")
    assert (
        timetable.latest(read_time("2025-07-07 03:00", timetable.timezone)).isoformat() == "2025-07-07T03:00:00+02:00"
    )
    assert timetable.latest(read_time("2025-07-07T00:59:59Z", "UTC")).isoformat() == "2025-06-30T03:00:00+02:00"


def test_a_time_that_cannot_be_read_is_refused_with_an_example():
    with pytest.raises(ConfigError, match="such as 2026-03-29T03:00"):
        read_time("yesterday", "UTC")


@pytest.mark.parametrize(("text", "hours"), [("0", 0), ("90m", 1.5), ("1d12h", 36), ("1.5 d", 36), ("2w", 336)])
def test_durations(text, hours):
    assert duration(text) == timedelta(hours=hours)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"schedule": "daily"}, "five fields"),
        ({"schedule": "0 25 * * *"}, "Bad hour"),
        ({"schedule": "0 3 31 2 *"}, "Bad day-of-month"),
        ({"timezone": "CEST"}, "Name a place"),
        ({"timezone": "Europe/Berln"}, "Did you mean 'Europe/Berlin'"),
        ({"window": 28}, "a number and a unit"),
        ({"window": "0d"}, "longer than 0"),
        ({"window": "999999w"}, "at most 100 years"),
        ({"reward_delay": "-1h"}, "a number and a unit"),
    ],
)
def test_a_mistake_in_the_options_is_named(fields, message):
    with pytest.raises(ConfigError, match=message):
        parse(RecurringOptions, {"schedule": "0 3 * * *", "reward_delay": "0", **fields})

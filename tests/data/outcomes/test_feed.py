from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from assay.data.prepare.request import Window
from assay.simulators.feeds import MONDAY, Feed


@pytest.fixture
def health(prepared):
    def of(feed, days=28):
        decisions, events = feed.tables()
        end = MONDAY + timedelta(days=feed.days)
        outcomes, window = {"table_name": events, "window": "2d"}, Window(end - timedelta(days=days), end)
        return prepared(decisions, ["keen"], outcomes=outcomes, window=window).summary.feed

    return of


@pytest.mark.parametrize(
    "feed",
    [
        Feed(rate=0.0005),
        Feed(swing=lambda day: 1.0 * (day % 7 < 5)),
        Feed(swing=lambda day: np.where(day > 14, 0.5, 1)),
        Feed(chance_to_send=lambda day, keen: np.where(keen == (day < 14), 0.95, 0.05)),
    ],
    ids=["rare", "closed at weekends", "halved", "a much worse policy"],
)
def test_a_sound_feed_has_no_gap(health, feed):
    found = health(feed)
    assert (found.gaps, found.is_silent) == ([], False)


@pytest.mark.parametrize(
    ("lost", "days", "action", "start", "end"),
    [
        (lambda day, sent: day > 26, 28, None, 26, None),
        (lambda day, sent: abs(day - 10.5) < 1.5, 28, None, 9, 12),
        (lambda day, sent: day < 5, 28, None, 0, 5),
        (lambda day, sent: 0.9 * (day > 14), 7, None, 14, None),
        (lambda day, sent: ~sent & (day > 19), 28, "hold", 19, None),
    ],
    ids=["only waiting decisions", "for a while", "at first", "since before the window", "one action"],
)
def test_a_gap_is_found_with_its_days(health, lost, days, action, start, end):
    [gap] = health(Feed(lost=lost), days).gaps

    def day_of(text):
        return text and round((datetime.fromisoformat(text) - MONDAY) / timedelta(days=1))

    assert (gap.action, day_of(gap.start), day_of(gap.end)) == pytest.approx((action, start, end), abs=1)


def test_the_outcomes_of_waiting_decisions_set_no_rate(prepared):
    """Hourly batches of decisions, whose events are delivered at the next full hour."""
    random, hour = np.random.default_rng(0), np.repeat(np.arange(168), 30)
    ids, start = np.arange(len(hour)), MONDAY.timestamp()
    buys, came = random.random(len(ids)) < 0.45, np.ceil(hour + random.exponential(10, len(ids)))
    decisions = {"decision_id": ids, "timestamp": start + 3600 * hour, "action": random.choice(["a", "b"], len(ids))}
    events = pa.table({"decision_id": ids[buys], "timestamp": start + 3600 * came[buys]})
    outcomes = {"table_name": events, "window": "48h", "values": {"reward": "count"}}
    log = prepared(decisions, [], outcomes=outcomes, window=Window(None, MONDAY + timedelta(days=7)))
    assert not log.summary.feed.gaps

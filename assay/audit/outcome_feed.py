"""Outcomes that didn't arrive. They read as rewards of 0, under which the cheapest action always wins."""

from collections.abc import Iterator
from datetime import datetime

from assay.audit.log import TRIFLE, AuditedLog, Fault
from assay.core.results.outcomes import FeedGap, FeedHealth, OutcomeCounts
from assay.core.wording import counted, figure
from assay.data.outcomes.join import LEAST_MISPLACED, MISPLACED_SHARE

_KEY = "input_table_spec.outcomes"


def check_outcome_feed(log: AuditedLog) -> Iterator[Fault]:
    """The test itself runs at preparation, which also sees the decisions that wait and those before the window."""
    if log.feed is None or log.outcomes is None:
        return
    feed = log.feed
    if feed.only_early >= max(LEAST_MISPLACED, MISPLACED_SHARE * feed.with_events):
        yield Fault(
            kind="early_outcomes",
            message=(
                f"Of {feed.with_events:,} decisions with outcomes, {feed.only_early:,} got them all in the day before "
                "they were made, so they count for nothing. The two tables' clocks or time zones probably differ, or "
                "the events have dates without times. A time with no zone is read as UTC: write the zone in both."
            ),
        )
    elif feed.clock_ahead:
        yield Fault(
            kind="outcome_feed",
            message=(
                f"No event came within {feed.clock_ahead / 3600:.1f} hours of its decision, and many missed the window "
                "by less than that, so they count for nothing. The two tables' time zones probably differ. A time with "
                f"no zone is read as UTC: write the zone in both. If outcomes do take so long, lengthen {_KEY}.window."
            ),
        )
    elif feed.is_silent:
        yield Fault(kind="outcome_feed", message=_silence(feed, log.outcomes))
    for column in dict.fromkeys(gap.column for gap in feed.gaps):
        gaps = [gap for gap in feed.gaps if gap.column == column]
        goes_on, share = any(gap.end is None for gap in gaps), sum(gap.share for gap in gaps)
        blocks = goes_on or share >= TRIFLE
        remedy = (
            f"Mend the feed and fill in what it lost. If events are only slow to reach the table, set {_KEY}.until or "
            "recurring.reward_delay."
            if goes_on
            else "Fill in what the feed lost, or leave that time's decisions out with row_filter."
        )
        yield Fault(
            kind="outcome_feed",
            column=column,
            blocks=blocks,
            share=0.0 if blocks else share,
            message=" ".join([*map(_gap, gaps), remedy]),
        )


def _silence(feed: FeedHealth, counts: OutcomeCounts) -> str:
    if feed.last_event and not counts.credited:
        return f"No outcome has come since {_time(feed.last_event)}, while decisions went on. Mend the feed."
    fates = {"match no decision": counts.unmatched, "came too late": counts.late, "came too early": counts.early}
    lost = "".join(f" {count:,} of the events {fate}." for fate, count in fates.items() if count)
    last = f" The last came at {_time(feed.last_event)}." if feed.last_event else ""
    return (
        f"No outcome has come for any decision whose window has closed.{last}{lost} Check that the feed runs, that "
        f"both tables write ids and times alike, and that {_KEY}.window is long enough."
    )


def _gap(gap: FeedGap) -> str:
    what = f"'{gap.column}'" + " other than 0" * gap.only_zeros
    whose = f" for the action '{gap.action}'" if gap.action is not None else ""
    lead = (
        f"No outcome has come{whose} with {what} since {_time(gap.silent_since)}, while decisions went on."
        if gap.silent_since
        else f"The outcomes{whose} with {what} collapsed."
    )
    span = f"From {_time(gap.start)} to {_time(gap.end)}" if gap.end else f"Since {_time(gap.start)}"
    came = f"{gap.came:,} of {counted(gap.decisions, 'decision')}"
    return f"{lead} {span}, {came} got one, where about {figure(gap.due)} would have."


def _time(text: str) -> str:
    return f"{datetime.fromisoformat(text):%Y-%m-%d %H:%M:%S} UTC"

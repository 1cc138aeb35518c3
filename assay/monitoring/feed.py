"""Decisions whose outcomes may have been lost, and so say nothing of the policy."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from scipy.special import bdtrc

from assay.core.arrays import Flags, Floats
from assay.core.results.outcomes import FeedGap
from assay.data.episodes import Episodes
from assay.data.outcomes.feed import FALSE_ALARM, FLOOR, ZEROS_FLOOR
from assay.data.setup import PreparedLog
from assay.monitoring.returns import HELD_BACK, Allocation


@dataclass(frozen=True)
class Outage:
    start: float
    end: float
    is_total: bool
    """Otherwise outcomes only fell, which the policy may have caused."""

    def touches(self, time: Floats, reach: float) -> Flags:
        """Of what began at `time`, and may earn for `reach` seconds."""
        return (time >= self.start - reach) & (time < self.end)


def outages(log: PreparedLog, episodes: Episodes, assigned: Allocation) -> Iterator[Outage]:
    """The gaps in the feed, but for those in which the holdback went on getting its outcomes."""
    if (feed := log.summary.feed) is None:
        return
    if feed.is_silent:
        yield Outage(-math.inf, math.inf, is_total=True)
    for gap in feed.gaps:
        start, end = (datetime.fromisoformat(time).timestamp() if time else math.inf for time in (gap.start, gap.end))
        outage, held_back = Outage(start, end, gap.came <= ZEROS_FLOOR * gap.due), assigned.arm == HELD_BACK
        if gap.action is not None:
            held_back &= episodes.action == list(log.schema.actions).index(gap.action)
        came, inside = episodes.columns[gap.column] != 0, outage.touches(assigned.time, 0)
        if not _kept_coming(came[held_back & inside], came[held_back & ~inside], gap):
            yield outage


def _kept_coming(inside: Flags, outside: Flags, gap: FeedGap) -> bool:
    """Whether significantly more came than a broken feed lets through."""
    usual = outside.mean() if outside.any() else min(gap.due / gap.decisions, 1)
    return bool(inside.any() and bdtrc(np.count_nonzero(inside) - 1, len(inside), FLOOR * usual) < FALSE_ALARM)

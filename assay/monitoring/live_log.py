"""A prepared log as a live version's record: which rows are its own, and which of them count yet."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from assay.audit.auditor import Audit
from assay.core.arrays import times_as_seconds
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog
from assay.evaluation.diagnostics.overlap import LEAST_UNITS
from assay.monitoring.feed import Outage, outages
from assay.monitoring.published import Published
from assay.monitoring.returns import HELD_BACK, OTHER, SERVED, Allocation, Returns, of_decisions, of_episodes

_SAMPLE_ROWS = 200_000
_ROWS_AT_ONCE = 1_000_000


@dataclass(frozen=True, kw_only=True)
class LiveLog:
    """Times are in seconds. A log without them counts as made at the version's own time."""

    published: Published
    log: PreparedLog
    gamma: float
    present: float
    """Decisions up to this time have their rewards."""
    window_start: float
    live_since: float
    """No earlier row counts as the version's."""
    outcome_window: float = 0.0
    holdback: float = 0.0
    """The config's, for a log that doesn't state it. Rows that name no version were then held back."""
    last_rows_end: bool = False
    """The config says that each episode's last row is its end, which is untrue of those that are running."""
    audit: Audit | None = None

    @property
    def sequential(self) -> bool:
        return self.gamma > 0 and (self.log.schema.sequential or self.published.log.schema.sequential)

    @property
    def has_times(self) -> bool:
        return "timestamp" in self.log.summary.role_columns

    @property
    def is_unserved(self) -> bool:
        """Whether the window has rows from the version's time, and hardly any of them are its own."""
        assigned, start = self.sample[1], self.window_start if self.has_times else -math.inf
        own = np.count_nonzero(assigned.arm[assigned.time >= start] == SERVED)
        possible = np.count_nonzero(assigned.time >= max(start, self.live_since, self.published.time))
        return bool(own < LEAST_UNITS <= possible)

    @cached_property
    def has_holdback(self) -> bool:
        """As things stand: at the version's last decision."""
        assigned = self.sample[1]
        if not (is_own := assigned.arm != OTHER).any():
            return self.holdback > 0
        return bool(assigned.share[is_own & (assigned.time == assigned.time[is_own].max())].any())

    @cached_property
    def recent(self) -> float:
        """The start of the window that is reported. For episodes it ends with the last that counts."""
        if not self.has_times:
            return -math.inf
        times = self._counted[0].time
        return self.window_start - (self.present - times[-1] if self.sequential and len(times) else 0)

    @cached_property
    def outages(self) -> list[Outage]:
        feed, faults = self.log.summary.feed, self.audit.faults if self.audit else ()
        if (feed and feed.clock_ahead) or any(fault.kind == "early_outcomes" for fault in faults):
            return [Outage(-math.inf, math.inf, is_total=True)]
        return list(outages(self.log, *self.sample))

    def returns(self, *, with_doubtful: bool = False) -> Returns:
        """Of all rows, without those that an outage touches. Doubtful are those that still got some outcomes."""
        returns, duration = self._counted
        for outage in self.outages:
            if outage.is_total or not with_doubtful:
                returns = returns[~outage.touches(returns.time, duration + self.outcome_window)]
        return returns

    @cached_property
    def sample(self) -> tuple[Episodes, Allocation]:
        episodes = self.log.whole.load(_SAMPLE_ROWS)
        return episodes, self._assigned(episodes)

    def sample_since(self, time: float) -> tuple[Episodes, Allocation]:
        """The rows that don't count are in it, and of neither arm."""
        episodes, assigned = self.sample
        counts = assigned.time >= time
        for outage in self.outages:
            counts &= ~outage.touches(assigned.time, self.outcome_window)
        return episodes, replace(assigned, arm=np.where(counts, assigned.arm, OTHER))

    @cached_property
    def _counted(self) -> tuple[Returns, float]:
        """All that are old enough to count, and how long one takes."""
        parts = [self._returns_of(chunk) for chunk in self.log.whole.chunks(_ROWS_AT_ONCE)]
        return Returns.joined([part for part, _ in parts]), max(duration for _, duration in parts)

    def _returns_of(self, chunk: Episodes) -> tuple[Returns, float]:
        episodes = self.audit.fit_to_judge(chunk, ()) if self.audit else chunk
        if not self.sequential:
            return of_decisions(episodes, self._assigned(episodes)), 0.0
        present = self.present if self.has_times else math.inf
        is_logged = self.log.schema.sequential and not self.last_rows_end
        return of_episodes(episodes, self._assigned(episodes), self.gamma, present, ends_are_logged=is_logged)

    def _assigned(self, episodes: Episodes) -> Allocation:
        columns = {role: episodes.columns[name] for role, name in self.log.summary.role_columns.items()}
        count, names, version = len(episodes), self.published.names, columns.get("policy_version")
        time = times_as_seconds(columns.get("timestamp", np.full(count, self.published.time))).astype(float)
        served = np.ones(count, bool) if version is None else np.isin(version, names)
        held_back, share = np.zeros(count, bool), np.zeros(count)
        if {"held_back_from", "holdback_share"} <= columns.keys():
            held_back, share = np.isin(columns["held_back_from"], names), np.nan_to_num(columns["holdback_share"])
        elif self.holdback and version is not None and served.any():
            held_back, share = (version == "") & (time >= time[served].min()), share + self.holdback
        arm = np.where(held_back, HELD_BACK, np.where(served, SERVED, OTHER))
        return Allocation(time, np.where(time >= self.live_since, arm, OTHER), share)

"""What became of the events of `input_table_spec.outcomes`, and where their feed fell short."""

from dataclasses import dataclass, field

from assay.core.records import Record


@dataclass(frozen=True, kw_only=True)
class OutcomeCounts(Record):
    """Of the events from the start of a tick's window, if there is one, up to `until`."""

    until: str
    """The present, as the join took it, in ISO 8601."""
    credited: int
    """Events that count for a decision."""
    repeated: int
    """Copies of an event with the same id."""
    late: int
    """They came after their decision's window."""
    early: int
    """They came before their decision, or before their unit's first."""
    unmatched: int
    """No decision has their id."""
    waiting: int
    """Decisions, not events: those that are left out until their window has closed."""

    @property
    def sentence(self) -> str:
        return (
            f"Outcomes: {self.credited:,} credited, {self.repeated:,} repeated, {self.late:,} late, "
            f"{self.early:,} early and {self.unmatched:,} unmatched."
        )


@dataclass(frozen=True, kw_only=True)
class FeedGap(Record):
    """A stretch of decisions that got far fewer outcomes than the rest of the log gives reason to expect."""

    column: str
    action: str | None
    """The one action whose outcomes fell short, if it was not all."""
    only_zeros: bool
    """Events still came, with a value of 0."""
    start: str
    end: str | None
    """None where it goes on."""
    silent_since: str | None
    """The last such event, where it goes on and none has come to the latest decisions."""
    decisions: int
    came: int
    due: float
    """How many of the decisions should have had an outcome."""
    share: float
    """Of the window's decisions."""


@dataclass(frozen=True, kw_only=True)
class FeedHealth(Record):
    is_silent: bool
    """No decision in the window got any outcome."""
    last_event: str | None
    """Of those that were credited, also before the window."""
    only_early: int
    """Decisions whose only events came in the day before them."""
    with_events: int
    """Those, and the decisions that were credited with any."""
    clock_ahead: float | None = None
    """The seconds by which the events' clock seems to run ahead, where that makes many of them late."""
    gaps: list[FeedGap] = field(default_factory=list)

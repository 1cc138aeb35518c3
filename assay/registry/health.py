"""What a look at the live version found."""

from dataclasses import dataclass, field
from typing import Literal

from assay.core.records import Record
from assay.core.results.audit import Finding
from assay.core.results.evaluation import Interval


@dataclass(frozen=True, kw_only=True)
class PromisedLift(Record):
    baseline: str
    """As it stands in a sentence."""
    promised: Interval
    earned: Interval


@dataclass(frozen=True, kw_only=True)
class HoldbackLift(Record):
    """The live version's lift over the fallback, on the traffic that was split between them at random."""

    earned: Interval
    held_back: int
    """Episodes, or decisions."""
    promised: Interval | None
    """The lift that it was published with. That was over its own log's policy, which need not be the fallback."""


@dataclass(frozen=True, kw_only=True)
class Promise(Record):
    """What the live version was published with, and what it has earned in the episodes that it served."""

    version: int
    promised: Interval
    earned: Interval
    episodes: int
    fell_short: bool
    """The two intervals of the value, or of the `lift`, don't meet, and what it earned is the lower."""
    sequential: bool = True
    """Otherwise each of `episodes` is a single decision."""
    lift: PromisedLift | None = None
    """Over the baseline that it was judged against, if that was not the logger."""
    holdback: HoldbackLift | None = None


@dataclass(frozen=True, kw_only=True)
class Harm(Record):
    since: str
    """The start of the stretch that shows it best."""
    lift: Interval
    """Over the holdback or the logger, with an interval that holds at all looks at once."""
    episodes: int
    """Or decisions, that the version served in that stretch."""
    may_be_the_feed: bool = False
    """It shows only in decisions whose outcomes may have been lost."""


@dataclass(frozen=True)
class ActionMix(Record):
    """A named action's share of the version's decisions, or the mean of one of an action's numbers."""

    logged: float
    expected: float
    """By its policy file, on the same rows."""


@dataclass(frozen=True, kw_only=True)
class Withdrawal(Record):
    live: int | None
    """The version that took over. None leaves the fallback to decide."""
    reason: str
    """Why it is that one."""


@dataclass(frozen=True, kw_only=True)
class VersionHealth(Record):
    status: Literal["healthy", "too_early", "harm"]
    reason: str
    at: str
    version: int | None
    against: Literal["holdback", "logger"] | None = None
    """What the version must not be worse than."""
    logger: Interval | None = None
    """The logging policy's value when the version was published."""
    promise: Promise | None = None
    harm: Harm | None = None
    withdrawal: Withdrawal | None = None
    replaced_by: int | None = None
    """The version that the same tick then made live."""
    drift: dict[str, float] = field(default_factory=dict)
    """By feature, the share of rows that have moved since the version was trained."""
    drifted: list[str] = field(default_factory=list)
    """Those that `FeatureDrift` would refuse."""
    actions: dict[str, ActionMix] = field(default_factory=dict)
    audit: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    posted: bool = False
    """Whether the webhook has taken this day's alarm."""

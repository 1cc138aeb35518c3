"""What the log says about a policy."""

from dataclasses import dataclass, field

from assay.core.records import Record


@dataclass(frozen=True)
class Interval(Record):
    """A value in the reward's units, with the ends of its two-sided interval."""

    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Margin(Record):
    """How far one source of error alone would reach below and above a value."""

    below: float
    above: float


@dataclass(frozen=True)
class Estimate(Interval):
    flags: list[str] = field(default_factory=list)
    """Reasons to doubt it, such as `impossible` or `estimated_propensities`."""


@dataclass(frozen=True)
class ConstantAction(Record):
    action: str
    estimate: Interval


@dataclass(frozen=True, kw_only=True)
class Evaluation(Record):
    primary: str
    """The key in `estimates` that the verdict rests on."""
    primary_reason: str
    confidence: float
    logged: Interval
    estimates: dict[str, Estimate]
    lift: Interval
    effective_sample_size: float | None
    rows: int
    episodes: int
    rests_on: str | None = None
    """`propensities`, `estimated_propensities` or `model`: what must be right for the primary estimate to be."""
    lift_margins: dict[str, Margin] = field(default_factory=dict)
    """The lift's sampling error, and each term that widens its interval beyond that."""
    exploration_lift: float | None = None
    """The part of the lift that comes only from exploring less than the logger did."""
    share_beyond_log: float = 0.0
    """The share of the value that lies past the last row of cut-off episodes."""
    best_constant_action: ConstantAction | None = None
    warnings: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    """What would help, where the log cannot tell."""

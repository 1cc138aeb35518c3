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
    lift: Interval | None = None
    """Over this very action, as if it had been named in advance. None where the log cannot tell."""
    share: float = 1.0
    """As for a `BaselineEstimate`."""


@dataclass(frozen=True)
class SoleAction(Record):
    """The action that a policy takes for all or nearly all, exploration aside."""

    action: str
    share: float
    """Of the decisions that allow it."""


@dataclass(frozen=True, kw_only=True)
class BaselineEstimate(Record):
    """What the verdict compares with, if that is not the logger as it was."""

    name: str
    """As it stands in a sentence, such as `always 'control'`."""
    estimate: Interval
    lift_margins: dict[str, Margin]
    is_the_policy: bool
    """Exploration aside, the policy decides as the baseline does."""
    share: float = 1.0
    """Below 1 it would break the budget, so it makes this share of the decisions and the cheapest action the rest."""


@dataclass(frozen=True)
class PositionLift(Record):
    position: str
    """As the table has it."""
    logged: float
    """What an item there earned."""
    lift: Interval


@dataclass(frozen=True, kw_only=True)
class RankingFigures(Record):
    """Of the judged slates."""

    has_slate_ids: bool
    """Otherwise values are those of one item, not of a slate."""
    positions: list[PositionLift]
    """Empty where a slate has one reward."""
    items: int
    """In the catalogue."""
    items_logged: int
    items_shown: int
    """By the policy, apart from its exploration."""


@dataclass(frozen=True, kw_only=True)
class Evaluation(Record):
    primary: str
    """The key in `estimates` that the verdict rests on."""
    primary_reason: str
    confidence: float
    logged: Interval
    estimates: dict[str, Estimate]
    lift: Interval
    """Over the logger."""
    effective_sample_size: float | None
    rows: int
    episodes: int
    rests_on: str | None = None
    """`propensities`, `estimated_propensities` or `model`: what must be right for the primary estimate to be."""
    lifts: dict[str, Interval] = field(default_factory=dict)
    """Paired lifts over `logged`, `best_constant` where there is one, and any `baseline` of the config."""
    baseline: BaselineEstimate | None = None
    lift_margins: dict[str, Margin] = field(default_factory=dict)
    """The lift's sampling error, and each term that widens its interval beyond that."""
    exploration_lift: float | None = None
    """The part of the lift that comes only from exploring less than the logger did."""
    exploration_cost: float | None = None
    """What the policy would gain by never exploring. None if it doesn't explore, or the log cannot tell."""
    share_beyond_log: float = 0.0
    """The share of the value that lies past the last row of cut-off episodes."""
    best_constant_action: ConstantAction | None = None
    sole_action: SoleAction | None = None
    ranking: RankingFigures | None = None
    warnings: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    """What would help, where the log cannot tell."""

"""What a policy does differently from the logger, and why: `explanation.json`."""

from dataclasses import dataclass, field

from assay.core.records import Record
from assay.core.results.evaluation import Interval


@dataclass(frozen=True, kw_only=True)
class Behaviour(Record):
    """The logger and the policy on one group of logged rows."""

    name: str
    rows: int
    changed: float
    """The share of decisions that change."""
    logged: list[float]
    """Each discrete action's share; otherwise the mean of each of the action's numbers."""
    policy: list[float]


@dataclass(frozen=True)
class Group(Record):
    """Those whom one approximate rule describes."""

    conditions: list[str]
    share: float
    """Of all decisions."""
    actions: dict[str, float]
    """The share of the group that the policy gives each of its commonest actions, largest first."""


@dataclass(frozen=True)
class CurvePoint(Record):
    spend: float
    gain: Interval
    """Over the cheapest action."""


@dataclass(frozen=True, kw_only=True)
class Spending(Record):
    """What a decision may cost, and what other budgets would buy."""

    at_most: float
    logged: float
    """What the logger spent."""
    cheapest: str
    targeted: list[CurvePoint]
    """By the policy's scores, without exploration, up to where they favour no further spend."""
    at_random: list[CurvePoint]


@dataclass(frozen=True, kw_only=True)
class Explanation(Record):
    actions: list[str]
    """The names of the entries in `logged` and `policy`."""
    overall: Behaviour
    segments: list[Behaviour]
    influence: dict[str, float]
    """By feature, largest first: the share of decisions that change when it is shuffled among rows.

    For continuous actions, how far they move, as a share of their logged range.
    """
    groups: list[Group] = field(default_factory=list)
    """Who gets what, approximately, where actions are named."""
    spending: Spending | None = None
    """Under a budget."""

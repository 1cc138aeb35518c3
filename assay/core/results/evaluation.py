"""What the log says about a policy."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from assay.core.records import Record
from assay.core.wording import counted, figure, with_interval

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Interval(Record):
    """A value in the reward's units, with the ends of its two-sided interval."""

    value: float
    lower: float
    upper: float

    def __repr__(self) -> str:
        # One that wasn't finite is stored as null.
        ends = {name: math.nan if (end := getattr(self, name)) is None else end for name in ("value", "lower", "upper")}
        width = ends["upper"] - ends["lower"]
        shown = [f"{name}={figure(end, width).replace(',', '')}" for name, end in ends.items()]
        shown += [f"{name}={more!r}" for name, more in vars(self).items() if name not in ends and more]
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True)
class Margin(Record):
    """How far one source of error alone would reach below and above a value."""

    below: float
    above: float


@dataclass(frozen=True, repr=False)
class Estimate(Interval):
    """One estimator's value of the policy. Only the primary one is kept within the possible range."""

    flags: list[str] = field(default_factory=list)
    """Reasons for doubt. `impossible`: it lies outside the possible range. `clipped`: the primary estimate did, and
    was moved to the nearest end. `estimated_propensities`: the log has none. `ends_with_the_log`: the estimator has no
    model, so it leaves out what follows a cut-off episode."""


@dataclass(frozen=True)
class ConstantAction(Record):
    """The one action for everyone that seems best.

    The same rows pick it, so `lifts["best_constant"]` starts at the least of every action's lower end, and its upper
    end is widened by Bonferroni's rule. An action that the log can't value may earn anything. Amounts of up to three
    numbers are a grid over the middle 90% of those logged, and the policy's median. On episodes only the four actions
    that earn most at once are valued, and no amount, unless `best_constant` is the baseline.
    """

    action: str
    """Its name."""
    estimate: Interval
    """Its value."""
    lift: Interval | None = None
    """Over this very action, as if it had been named in advance. None where the log cannot tell."""
    share: float = 1.0
    """As for a `BaselineEstimate`."""


@dataclass(frozen=True)
class SoleAction(Record):
    """The action that a policy takes in 99% of decisions or more, exploration aside."""

    action: str
    share: float
    """Of the decisions that allow it."""


@dataclass(frozen=True, kw_only=True)
class BaselineEstimate(Record):
    """What the verdict compares with, if that is not the logger as it was."""

    name: str
    """As it stands in a sentence, such as `always 'control'`."""
    estimate: Interval
    """Its value."""
    lift_margins: dict[str, Margin]
    """As for an `Evaluation`, of the lift over it."""
    is_the_policy: bool
    """Exploration aside, the policy decides as the baseline does."""
    share: float = 1.0
    """Below 1 it would break the budget, so it makes this share of the decisions and the cheapest action the rest."""


@dataclass(frozen=True)
class PositionLift(Record):
    """The lift at one place of a slate."""

    position: str
    """As the table has it."""
    logged: float
    """What an item there earned."""
    lift: Interval
    """What an item there should earn beyond that."""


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
    """That the logger showed."""
    items_shown: int
    """By the policy, apart from its exploration."""


@dataclass(frozen=True, kw_only=True)
class Evaluation(Record):
    """What the log says about a policy. A value is a decision's expected reward, or an episode's discounted return."""

    primary: str
    """The key in `estimates` that the verdict rests on."""
    primary_reason: str
    """Why that estimator was chosen."""
    confidence: float
    """Of every interval here, such as 0.95. All are two-sided."""
    logged: Interval
    """The logging policy's value."""
    estimates: dict[str, Estimate]
    """The policy's value, by estimator."""
    lift: Interval
    """The primary estimate less `logged`, paired on the same rows."""
    effective_sample_size: float | None
    """How many evenly weighted rows would be as precise. For episodes it is that of the correction's weights."""
    rows: int
    """Those that judged."""
    episodes: int
    """That those make up. For single decisions, as many."""
    rests_on: str | None = None
    """`propensities`, `estimated_propensities` or `model`: what must be right for the primary estimate to be."""
    lifts: dict[str, Interval] = field(default_factory=dict)
    """Paired lifts over `logged`, `best_constant` where there is one, and any `baseline` of the config."""
    baseline: BaselineEstimate | None = None
    """Where `PolicyImprovement` names one."""
    lift_margins: dict[str, Margin] = field(default_factory=dict)
    """The lift's sampling error, and each term that widens its interval beyond that."""
    exploration_lift: float | None = None
    """What the logger would gain by keeping its favourite actions and exploring only as much as the policy does. It is
    0 if the policy explores no less or the logger has no favourites, and None where the log cannot judge the policy."""
    exploration_cost: float | None = None
    """What the policy would gain by never exploring. None if it doesn't explore, or the log cannot tell."""
    share_beyond_log: float = 0.0
    """The discounted chance that a logged episode outlasts its rows."""
    best_constant_action: ConstantAction | None = None
    """None where there are no constant actions to value."""
    sole_action: SoleAction | None = None
    """Where the policy is one action for nearly everyone."""
    ranking: RankingFigures | None = None
    """For slates."""
    warnings: list[str] = field(default_factory=list)
    """Reasons to read the figures with care."""
    advice: list[str] = field(default_factory=list)
    """What would help, where the log cannot tell."""

    def __repr__(self) -> str:
        value = with_interval(self.estimates[self.primary], self.confidence)
        warnings = f"; {counted(len(self.warnings), 'warning')}" * bool(self.warnings)
        return f"<Evaluation: value {value}; {self.lift_in_short}{warnings}>"

    @property
    def lift_in_short(self) -> str:
        rival, lift = (self.baseline.name, self.lifts["baseline"]) if self.baseline else ("the logger", self.lift)
        return f"lift {with_interval(lift, self.confidence)} over {rival}, on {counted(self.rows, 'row')}"

    def to_frame(self) -> "pandas.DataFrame":
        """One row an estimator, with its `value`, `lower`, `upper` and `flags`, and whether it is the `primary`."""
        import pandas

        rows = [vars(each) | {"primary": name == self.primary} for name, each in self.estimates.items()]
        return pandas.DataFrame(rows, pandas.Index(list(self.estimates), name="estimator"))

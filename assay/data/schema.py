"""What a log holds, whatever its columns were called and whichever engine read it."""

from dataclasses import dataclass, field

from assay.core.records import Record
from assay.core.wording import counted
from assay.policy.action_spaces.base import ActionKind, ActionSpace
from assay.policy.action_spaces.union import ACTION_SPACES

MOST_PLACES = 100
_LEAST_REWARDS_A_CANDIDATE = 3


@dataclass(frozen=True, kw_only=True)
class ItemSchema(Record):
    """What describes an item. Its features are listed as a state's are."""

    numeric: list[str]
    categorical: list[str]
    id: str
    """The column of its id."""
    vector_sizes: dict[str, int] = field(default_factory=dict)
    count: int = 0
    is_in_log: bool = False
    """The log describes its candidates itself, and there is no table of them."""
    is_bare: bool = False
    """Nothing describes them: they are the ids that the log holds."""
    candidate_column: str | None = None
    """Where the log has a row for each candidate: the columns of its id, and of the decision's."""
    decision_column: str | None = None

    @property
    def features(self) -> list[str]:
        return [*self.numeric, *self.categorical]

    @property
    def width(self) -> int:
        """How many values an item has."""
        return 1 + len(self.features) + sum(self.vector_sizes.values()) - len(self.vector_sizes)


@dataclass(frozen=True, kw_only=True)
class SlateSchema(Record):
    """How a log holds rankings."""

    positions: list[str]
    """As the table has them, from the top down."""
    has_ids: bool = True
    """Otherwise each row is a decision, of whose slate one place is known."""
    has_one_reward: bool = False
    """For a whole slate, rather than for each item."""
    mean_length: float = field(default=1.0, compare=False)
    lengths_vary: bool = field(default=False, compare=False)
    """Some slates are shorter than their candidates and the longest allow."""
    has_negative_rewards: bool = field(default=False, compare=False)
    mean_candidates: float = field(default=1.0, compare=False)
    rewarded: int | None = field(default=None, compare=False)
    """The rewards that aren't 0, where those are the fewer."""

    @property
    def size(self) -> int:
        return len(self.positions)

    @property
    def too_few_rewards(self) -> str | None:
        """A sentence, if so. Only a rewarded row that agrees with a policy speaks for it."""
        if self.rewarded is None or self.rewarded >= _LEAST_REWARDS_A_CANDIDATE * self.mean_candidates:
            return None
        return (
            f"The whole log has {counted(self.rewarded, 'click')} or other rewards, among {self.mean_candidates:,.0f} "
            "candidates for a place. So few can show nothing: a verdict takes dozens for each candidate."
        )


@dataclass(frozen=True, kw_only=True)
class LogSchema(Record):
    """What a log holds, whatever its columns were called."""

    kind: ActionKind
    """`discrete`, `continuous`, `parametric`, `items` or `slates`."""
    actions: list[str]
    """Discrete: the actions' names, sorted. Otherwise: the names of an action's numeric features."""
    numeric: list[str]
    """Number, boolean and time features, sorted, vectors included."""
    categorical: list[str]
    """Text features, sorted."""
    has_propensities: bool
    sequential: bool
    """Whether any row has a next state."""
    vector_sizes: dict[str, int] = field(default_factory=dict)
    action_low: list[float] = field(default_factory=list)
    """The logged range of continuous actions, with `action_high`."""
    action_high: list[float] = field(default_factory=list)
    action_columns: list[str] = field(default_factory=list)
    """Those that a discrete action is made of, where they are several."""
    has_traffic_split: bool = False
    """The config states the propensities, and no column holds them."""
    items: ItemSchema | None = None
    """Where the actions are items. `actions` are then those of their features that are single numbers."""
    slates: SlateSchema | None = None
    flags: list[str] = field(default_factory=list, compare=False)
    """The numeric features that the table holds as booleans. This and the next two are for writing rules."""
    times: list[str] = field(default_factory=list, compare=False)
    feature_paths: dict[str, list[str]] = field(default_factory=dict, compare=False)
    """The table's column and any key within it, for each feature that is not simply named after its column."""
    integers: list[str] = field(default_factory=list, compare=False)
    """This and the next are for handing the features back as the table had them."""
    table_order: list[str] = field(default_factory=list, compare=False)

    @property
    def noun(self) -> str:
        """What a message calls one of the log's episodes."""
        if self.slates and self.slates.has_ids:
            return "slate"
        return "episode" if self.sequential else "decision"

    @property
    def action_space(self) -> ActionSpace:
        size = self.slates.size if self.slates else 0
        return ACTION_SPACES[self.kind](self.actions, self.action_low, self.action_high, size)

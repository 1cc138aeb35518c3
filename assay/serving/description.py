"""`policy.json`: what a policy file says about itself."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from assay.core.errors import DataError
from assay.core.records import Record
from assay.data.actions.names import Cell, cells_by_column
from assay.data.problem import Problem
from assay.data.splits import SplitRule
from assay.features.normalization import ACTION, STATE
from assay.policy.action_spaces.base import ActionKind
from assay.policy.states import States
from assay.serving.item_description import ItemDescription
from assay.serving.skew.baseline import Baseline

DESCRIPTION_FILE = "policy.json"
ModuleKind = Literal[ActionKind, "critic"]


@dataclass(frozen=True, kw_only=True)
class Description(Record):
    """A file from elsewhere needs only the first four fields."""

    kind: ModuleKind
    numeric: list[str]
    categorical: list[str]
    actions: list[str]
    """Discrete: the actions, in output order. Otherwise: the names of an action's numbers, in their order."""
    vector_sizes: dict[str, int] = field(default_factory=dict)
    action_low: list[float] = field(default_factory=list)
    """The logged range of continuous actions, with `action_high`."""
    action_high: list[float] = field(default_factory=list)
    action_columns: dict[str, list[Cell]] = field(default_factory=dict)
    """Where a discrete action is made of several columns: what each of `actions` holds in each."""
    model_id: str | None = None
    """Names this file wherever it is copied. `assay predict` writes it as `policy_version`."""
    possible_actions: str | None = None
    """The log's column of allowed actions, where the config named one."""
    columns: list[str] = field(default_factory=list)
    """The order of the features in the one matrix that a `torch.export` file takes."""
    categories: dict[str, list[str]] = field(default_factory=dict)
    """In that matrix, text stands as its position in these lists."""
    ignored: list[str] = field(default_factory=list)
    """Features that the call needs, and whose values move nothing."""
    baselines: dict[str, Baseline] = field(default_factory=dict)
    """What a table to decide on is compared with."""
    seldom_allowed: list[str] = field(default_factory=list)
    """Discrete actions that few of the log's rows allowed, so that a table may well lack them."""
    action_aliases: dict[str, str] = field(default_factory=dict)
    """The log's other spellings of discrete actions, each with the action that it stands for."""
    missing_words: list[str] | None = None
    """The log's own words for a missing value, where the config gave any."""
    items: ItemDescription | None = None
    """Of a policy that chooses among items."""
    slate_size: int = 0
    """The places that a ranker fills."""
    positions: list[float] = field(default_factory=list)
    """How its log numbered them."""
    cross_fit: SplitRule | None = None
    """Of a mixture: which rows each member never saw. The file's method `of_fold` gives that member's outputs."""
    must_draw: bool = False
    """Its likeliest actions would break its budget or leave most of it unspent, so actions are always drawn."""

    @classmethod
    def of(cls, kind: ModuleKind, problem: Problem) -> Self:
        """Of a module that was trained on `problem`. Exporting it fills in the rest."""
        state, schema = problem.normalization[STATE], problem.schema
        return cls(
            kind=kind,
            numeric=state.numeric,
            categorical=state.categorical,
            actions=schema.actions,
            vector_sizes=state.vector_sizes,
            action_low=schema.action_low,
            action_high=schema.action_high,
            action_columns=cells_by_column(schema.action_columns, schema.actions),
            items=ItemDescription.of(schema.items, problem.normalization[ACTION]) if schema.items else None,
            slate_size=schema.action_space.slate_size,
            positions=list(map(float, schema.slates.positions)) if schema.slates else [],
            columns=state.columns,
            categories={name: state.features[name].categories for name in state.categorical},
            ignored=[name for name, spec in state.features.items() if spec.is_ignored],
        )

    def without_aliases(self, states: States) -> States:
        """From states read by the contract's `table_schema`: a row that allows an alias allows its action."""
        if not self.action_aliases:
            return states
        allowed = states.allowed[:, : len(self.actions)].copy()
        for place, action in enumerate(self.action_aliases.values(), len(self.actions)):
            allowed[:, self.actions.index(action)] |= states.allowed[:, place]
        return replace(states, allowed=allowed)

    def require(self, numeric: Collection[str], categorical: Collection[str], source: str) -> None:
        """Raise unless `source`, which has these features, has all that the policy needs."""
        for needed, given, others, form in (
            (self.numeric, set(numeric), categorical, "numbers"),
            (self.categorical, set(categorical), numeric, "text"),
        ):
            for name in needed:
                if name not in given:
                    found = "holds something else" if name in others else "lacks it"
                    raise DataError(f"The policy needs the feature '{name}' as {form}, and {source} {found}.")

"""What preparing, storing and scoring a table ask of every kind of action."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa

from assay.core.arrays import Flags
from assay.core.errors import ConfigError
from assay.data.columns.row_rules import OR_FILTER, RowRule
from assay.data.columns.table import Column, Table
from assay.data.columns.values import Values
from assay.data.io.stored_rows import ArrowRows
from assay.data.items.source import Items
from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import ItemSchema, LogSchema
from assay.features.normalization import NormalizationData
from assay.features.options import PreprocessingOptions
from assay.policy.action_spaces.base import ActionKind, Actions
from assay.policy.ragged import Ragged
from assay.policy.states import States

if TYPE_CHECKING:
    from torch import Tensor

MOST_ACTIONS = 10_000
"""Also the most candidates in a row."""


@dataclass(frozen=True)
class ActionSummary:
    """The fields of `LogSchema` and `LogSummary` that are about the actions."""

    names: list[str]
    low: list[float] = field(default_factory=list)
    high: list[float] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    items: ItemSchema | None = None


@dataclass
class ActionColumns(ABC):
    """An instance is the actions of one log. The static methods serve stored rows and tables to be scored."""

    columns: Sequence[Column]
    possible: Column | None
    possible_next: Column | None
    values: Values
    aliases: Mapping[str, str]
    known: Sequence[str] = ()
    """Names that the config or an earlier policy gives: they spell a boolean, and may stand for an empty cell."""
    items: Items | None = None

    action: str = field(init=False)
    """The SQL of the stored column of this name, like the next two. `__post_init__` sets these fields."""
    allowed: str | None = field(init=False, default=None)
    next_allowed: str | None = field(init=False, default=None)
    rules: list[RowRule] = field(init=False, default_factory=list)
    not_empty: RowRule | None = field(init=False, default=None)
    """A further rule, unless the log shows that an empty cell is an action."""
    id_columns: Sequence[Column] = field(init=False, default=())
    """Those whose values are compared as ids are, and so must have all their digits."""
    lists_names: bool = field(init=False, default=True)
    """Whether `allowed` holds what `action` does, where that is a name."""
    option_count: int | None = field(init=False, default=None)
    """Where rows list none, if the logged actions don't tell."""
    identity: tuple[list[str], list[str]] = field(init=False)
    """SQL over the stored columns: the numbers and the texts that say which action a row took."""
    for_identity: dict[str, str] = field(init=False, default_factory=dict)
    """Columns that only `identity` reads."""
    aggregates: dict[str, str] = field(init=False, default_factory=dict)
    """SQL over the stored columns, to be computed for each split."""

    kind: ClassVar[ActionKind]
    has_arms: ClassVar[bool] = False
    """Whether the rows of one `action` are an arm, which no advice may filter out."""
    propensity_limit: ClassVar = (1 + 1e-6, "above 0 and at most 1", ", so write 30% as 0.3")
    """The largest sound value, the range in words, and a hint."""

    @abstractmethod
    def __post_init__(self) -> None: ...

    @abstractmethod
    def summarize(self, view: str, train: Mapping[str, Any], declared: Sequence[str], is_exact: bool) -> ActionSummary:
        """From the kept rows in `view` and the train split's `aggregates`. It may still refuse the log.

        The model or the policy names the `declared` actions. With `is_exact`, the config vouches for their spelling.
        """

    @staticmethod
    def allowed_in(table: Table, possible: Column | None, schema: LogSchema) -> str | None:
        """`allowed`, for a table that a policy is to score."""
        return None

    @staticmethod
    @abstractmethod
    def read_actions(column: pa.ChunkedArray, schema: LogSchema, states: States) -> Actions: ...

    @staticmethod
    @abstractmethod
    def read_allowed(rows: ArrowRows, column: str, schema: LogSchema, items: KeyedCatalogue | None) -> Flags | Ragged:
        """`States.allowed`, or each row's candidates. The rows lack `column` where the log said nothing."""

    @staticmethod
    def identify(
        states: States, action: Actions, schema: LogSchema, options: PreprocessingOptions, seed: int
    ) -> dict[str, NormalizationData]:
        """The preprocessing of the actions' own features, by its key in `Problem.normalization`."""
        return {}

    @staticmethod
    def lasting(earlier: NormalizationData) -> NormalizationData:
        """What a warm start keeps of what `identify` gave in the earlier run."""
        return earlier

    @staticmethod
    def require_features(given: Mapping[str, NormalizationData], schema: LogSchema) -> None:
        """Raise unless what `identify` gave for another log fits this one."""
        return

    @staticmethod
    def encode_candidates(
        states: States, schema: LogSchema, normalization: Mapping[str, NormalizationData]
    ) -> "Tensor | None":
        """[T, F]: `States.offered`, preprocessed. Of items, the catalogue."""
        return None

    def _refuse_aliases(self) -> None:
        if self.aliases:
            raise ConfigError(
                f"input_table_spec.action_aliases is for discrete actions, and these are {self.kind}. Remove it."
            )


def not_one_column(possible: Column) -> ConfigError:
    return ConfigError(
        f"'{possible.name}' lists possible actions, so the action must be one column whose value is among them. "
        'For a continuous action, set input_table_spec.columns.possible_actions to "".'
    )


def not_too_many(possible: Column) -> RowRule:
    count, remedy = f"array_length({possible.sql})", "Log only those that the logging policy chose among."
    return RowRule(possible, f"{count} > {MOST_ACTIONS}", f"has more than {MOST_ACTIONS:,} candidates", remedy, count)


def must_be_listed(is_listed: str, action: Column, possible: Column) -> RowRule:
    options = f"coalesce(CAST({possible.sql} AS VARCHAR), 'nothing')"
    return RowRule(
        possible,
        f"NOT ({is_listed})",
        "lacks the logged action",
        "It must list every action that was allowed, as in [a, b], spelled exactly alike, also in how Unicode writes "
        f"an accent. Mend it, join two spellings in input_table_spec.action_aliases{OR_FILTER}.",
        shown=f"concat_ws(' is not in ', CAST({action.sql} AS VARCHAR), {options})",
    )

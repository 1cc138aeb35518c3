"""What a user says about a table: where it is, what its columns mean, and how it is split."""

import os
import re
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, date, datetime
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo

from assay.core.config.base import Config
from assay.core.config.durations import Duration, duration
from assay.core.config.fields import Count, Flag, Location, Name, Number, Seed, Whole, resolve_location
from assay.core.config.union import ONE_OR_MANY
from assay.core.files.run_files import fold_name
from assay.data.engines.union import AnyEngine, DuckDB, Engine, Spark
from assay.data.io.files import FORMATS, FileOptions, plain_suffix
from assay.data.io.frames import is_spark_frame
from assay.data.traffic_split import TrafficSplit

DEFAULT_SHARES = (70.0, 15.0, 15.0)
ROLES_ONLY_WHERE_NAMED = ("decision_id", "sample_weight", "truncated", "candidate", "position")
ROLES_OF_SLATES = ("slate_id", "position_probability")
"""They default to their own names only where `position` is named, as it is for a ranker."""


def _as_table(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, str | os.PathLike):
        if hasattr(value, "__arrow_c_stream__") or is_spark_frame(value):
            return value
        raise ValueError("should be the path of a file or folder, a glob, or a pandas, Polars, Arrow or Spark table.")
    name, path = os.fspath(value), str(resolve_location(value, info))
    if not name.strip():
        raise ValueError("is empty. Give the table's path.")
    could_be_in_catalog = re.fullmatch(r"\w+(\.\w+){0,2}", name) and plain_suffix(PurePath(name)) not in FORMATS
    return name if could_be_in_catalog and not os.path.exists(path) else path


def _as_iso_time(value: object) -> str:
    """YAML reads a bare date as a date. A time with no zone is in UTC."""
    try:
        time = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else str(value))
    except ValueError:
        raise ValueError(f"should be a time such as 2025-03-01 or 2025-03-01T08:00:00+01:00, not {value!r}.") from None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).isoformat()


TableName = Annotated[Any, PlainValidator(_as_table, json_schema_input_type=str)]
Names = Annotated[tuple[Name, ...], ONE_OR_MANY]
Percent = Annotated[float, Field(strict=True, ge=0, le=100)]
Time = Annotated[str, BeforeValidator(_as_iso_time)]


@dataclass(frozen=True, kw_only=True)
class Columns(Config):
    """The column of each role. A role defaults to the column of its own name, if any; `""` says there is none."""

    decision_id: Name | None = None
    """A unique id, read only where it is named or with `outcomes`. Copies of a row count once."""
    mdp_id: Name | None = None
    """The episode. Without it each row is an episode of its own."""
    unit_id: Name | None = None
    """Who the decisions were about. Rows that share it stay together, in splits and in resampling."""
    sequence_number: Name | None = None
    """The order of an episode's rows. Without it they go by `timestamp`."""
    timestamp: Name | None = None
    """When the decision was made: a time, or seconds since 1970."""
    action: Names | None = None
    """What was done: one or more columns, of names or of a continuous action's numbers."""
    action_probability: Name | None = None
    """The chance that the logging policy gave the logged action; for a continuous action, its density."""
    possible_actions: Name | None = None
    """The actions that were allowed: a list of names, of items' ids, or of the candidates' features."""
    candidate: Name | None = None
    """Where each row is one candidate of a `decision_id`: its item's id. `action` is then true on the chosen row, or
    holds the chosen id. Read only where it is named."""
    slate_id: Name | None = None
    """For `SlateRanker`, whose table has a row for each item shown: the page. Without it places are judged alone."""
    position: Name | None = None
    """For `SlateRanker`: the item's place, as a number. The smallest is the top."""
    position_probability: Name | None = None
    """For `SlateRanker`: the chance of this item here, whatever lies above. `action_probability` is given those."""
    reward: Name | None = None
    """What the decision earned."""
    terminal: Name | None = None
    """True where the episode ended: nothing follows."""
    truncated: Name | None = None
    """For `episodes_from_row_order`: true where the log of an episode stops before its end. Read only where named."""
    sample_weight: Name | None = None
    """How many decisions the row stands for, such as 20 where 1 in 20 was kept. Read only where it is named."""
    policy_version: Name | None = None
    """The published version that made the decision, as `assay predict` writes it."""
    held_back_from: Name | None = None
    """The version that was live, on the rows that a holdback kept on the fallback."""
    holdback_share: Name | None = None
    """The chance that the row had of being held back."""
    state_features: Names | None = None
    """What a policy may see: names, patterns such as `x_*`, or a column of maps. `[]` finds one action for all."""
    next_state_features: Name | None = None
    """Where rows hold their own next state: a pattern such as `next_*`, whose star is each feature's column."""


@dataclass(frozen=True, kw_only=True)
class TimeSplit(Config):
    """A split by when each episode, or each unit, began. Those before `eval_from` train."""

    eval_from: Time
    """Those from this time on choose the trial and the epoch."""
    test_from: Time
    """Those from this time on decide the verdict."""

    def check(self) -> None:
        if datetime.fromisoformat(self.eval_from) > datetime.fromisoformat(self.test_from):
            raise ValueError("eval_from is later than test_from. Swap them.")


@dataclass(frozen=True)
class Fold(Config):
    """One fold of a nested split."""

    outer: Whole
    """The outer fold that tests, counted from 0."""
    inner: Whole = 0
    """The fold of the other episodes that chooses, counted from 0."""

    @property
    def name(self) -> str:
        return fold_name(self.outer, self.inner)


@dataclass(frozen=True, kw_only=True)
class Folds(Config):
    """Nested k-fold by episode or unit."""

    outer: Annotated[int, Field(strict=True, ge=2, le=100)]
    """Test folds. Every episode is in exactly one."""
    inner: Annotated[Count, Field(le=100)] = 1
    """Eval folds within each. With 1, a sixth of the other episodes is the eval split."""
    stratify_by: Name | None = None
    """A column whose values are spread evenly over the folds. An episode or unit counts under its greatest."""
    only: Fold | None = None
    """Run just this fold, so that a job array can run them side by side."""

    def check(self) -> None:
        if self.only and (self.only.outer >= self.outer or self.only.inner >= self.inner):
            raise ValueError(f"only names no fold: outer goes from 0 to {self.outer - 1}, inner to {self.inner - 1}.")

    def all(self) -> list[Fold]:
        return [Fold(outer, inner) for outer in range(self.outer) for inner in range(self.inner)]


@dataclass(frozen=True, kw_only=True)
class CrossFit(Config):
    """A policy learns from all folds but one, for each fold. Their even mixture ships, and every row judges it."""

    folds: Annotated[int, Field(strict=True, ge=2, le=10)] = 5
    """More folds give each policy more rows, and take longer to train and to serve."""


@dataclass(frozen=True, kw_only=True)
class Outcomes(Config):
    """A table of events, such as clicks or orders, that are credited to the decisions which came before them."""

    table_name: TableName
    """As for the decisions. Either folder may grow while it is read, and may mix JSON lines with Parquet."""
    match: Literal["decision_id", "unit_id"] = "decision_id"
    """The role whose id an event carries. With `unit_id`, the credit goes to that unit's latest decision."""
    match_column: Name | None = None
    """The events' column of that id. The default is named as the decisions' column is, or else as the role."""
    id: Name | None = None
    """The column of an event's own id. Of the events with one `match_column` and `id`, the earliest counts."""
    timestamp: Name = "timestamp"
    """The column of when an event happened: a time, or seconds since 1970."""
    window: Duration
    """How long after a decision its events count, such as `72h`. Until that has passed, the decision waits."""
    values: dict[Name, Literal["sum", "max", "first", "count"]] = field(default_factory=lambda: {"reward": "sum"})
    """The columns that each decision gains, from the events that have a value there, and 0 where none came.
    `count` under a name that is no column counts every event."""
    until: Time | None = None
    """The time up to which the events are complete. The default is a tick's period, or else the present."""
    file_options: FileOptions = field(default_factory=FileOptions)
    """How the events' files are read."""

    def check(self) -> None:
        if not self.seconds:
            raise ValueError("window must be longer than 0. Give the longest that an outcome takes, such as 72h.")
        if not self.values:
            raise ValueError("values is empty. Name a column of the events, as in {reward: sum}.")
        if len({name.strip().lower() for name in self.values}) < len(self.values):
            raise ValueError("values names a column twice, in upper and lower case. Keep one.")

    @property
    def seconds(self) -> float:
        """Of the window."""
        return duration(self.window).total_seconds()


@dataclass(frozen=True, kw_only=True)
class ItemTable(Config):
    """What describes the items whose ids stand in `action` and `possible_actions`."""

    table_name: TableName | None = None
    """A table with a row for each item. Without it the log describes its candidates: in a row each, or as structs in
    `possible_actions`."""
    id: Name
    """The column of an item's id."""
    features: Names | None = None
    """Numbers, texts and vectors, as names or patterns. The default is all other columns; `[]` leaves only the id."""
    file_options: FileOptions = field(default_factory=FileOptions)
    """How the item table's files are read."""

    def check(self) -> None:
        if self.table_name is None and self.file_options != FileOptions():
            raise ValueError("file_options has no effect without table_name. Give that, or remove it.")


@dataclass(frozen=True)
class TableSpec(Config):
    """The table of logged decisions, one to a row."""

    table_name: TableName
    """A file, folder or glob, on a disk or at `s3://`, `gs://` or `az://`. A Delta table's folder, or `FOLDER@v12` for
    that version. With Spark also a catalog's table; from Python also a data frame or Arrow table."""
    _: KW_ONLY
    columns: Columns = field(default_factory=Columns)
    """What the columns mean."""
    outcomes: Outcomes | None = None
    """A second table, of events, from which each decision gets its reward."""
    item_table: ItemTable | None = None
    """Makes the actions items, which a policy scores by their features and ids."""
    engine: AnyEngine = field(default_factory=DuckDB)
    """What prepares the table. A Spark data frame always takes Spark."""
    file_options: FileOptions = field(default_factory=FileOptions)
    """How files are read."""
    row_filter: str | None = None
    """A SQL condition over a row's columns. Other rows are left out and counted."""
    traffic_split: TrafficSplit | None = None
    """In place of `action_probability`: each action's share of a randomised experiment, or `uniform` for even ones."""
    weights_are_counts: Flag = False
    """States that a row is `sample_weight` decisions that were alike, in reward too, so that each is evidence."""
    episodes_from_row_order: Flag = False
    """In place of `mdp_id`: rows are in order, and an episode runs to the next that is `terminal` or `truncated`."""
    episode_end: Literal["terminal", "cutoff"] | None = None
    """With no `terminal` column: whether episodes ended at their last row, or were cut off there. Required then."""
    filter_gaps: Literal["join", "cut"] | None = None
    """Where `row_filter` takes rows out of an episode: the rest count as consecutive, or it is cut off at each gap."""
    action_aliases: dict[Name, Name] = field(default_factory=dict)
    """Other spellings of discrete actions, each with the name that it stands for, as in `{email: Email}`.
    `{"": control}` makes an empty cell an action."""
    exact_columns: Names = ()
    """Columns that are right as they stand, though their texts differ only in case or their ids look rounded."""
    table_sample: Annotated[Percent, Field(gt=0)] | None = None
    """Percent of episodes that train. The shares that are left out divide the rest as 70 to 15 to 15."""
    eval_table_sample: Percent | None = None
    """Percent of episodes that choose the trial and the epoch."""
    test_table_sample: Percent | None = None
    """Percent of episodes that decide the verdict."""
    split_seed: Seed = 0
    """Changes which episodes go to which split."""
    split_by_time: TimeSplit | None = None
    """Split by time instead."""
    cross_fit: CrossFit | None = None
    """Let every row judge instead; `{}` takes the defaults. For single decisions that aren't continuous."""
    folds: Folds | None = None
    """Train and test on nested folds instead."""
    eval_table: TableName | None = None
    """An eval split of your own. With it and no `test_table`, a run trains and gives no verdict."""
    test_table: TableName | None = None
    """A test split of your own."""
    test_table_is_new: Flag = False
    """States that no episode of `test_table` trained or chose an earlier policy, where that can't be checked."""
    further_eval_tables: dict[Name, TableName] = field(default_factory=dict)
    """Tables, by name, whose losses are reported in each epoch. They choose nothing."""
    staging_path: Location | None = None
    """A folder or URI for the splits, in place of the run folder. Spark's executors and the trainer must reach it."""

    def check(self) -> None:
        given = [field for field in ("table_sample", "eval_table_sample", "test_table_sample") if self._has(field)]
        tables = [field for field in ("eval_table", "test_table") if self._has(field)]
        instead = [field for field in ("cross_fit", "split_by_time", "folds") if self._has(field)]
        if instead and len(ways := instead + given + tables) > 1:
            raise ValueError(f"{ways[0]} and {ways[1]} are two ways to split the table. Keep one.")
        self._check_dependent_keys()
        if chained := sorted(
            name for name in self.action_aliases.values() if self.action_aliases.get(name, name) != name
        ):
            raise ValueError(f"action_aliases has '{chained[0]}' both as an alias and as a name. Give the final name.")
        if self.split_by_time and self.split_seed:
            raise ValueError("split_by_time draws nothing by chance, so split_seed has no effect. Remove it.")
        if tables and (self._has("test_table_sample") or (self._has("eval_table") and self._has("eval_table_sample"))):
            raise ValueError(f"with {tables[0]}, {given[-1]} has nothing to divide. Remove one of them.")
        if (total := sum(getattr(self, field) for field in given)) > 100 + 1e-9:
            raise ValueError(f"{' and '.join(given)} add up to {total:g} percent. Lower them to 100 at most.")
        if not self.shares[0]:
            raise ValueError(f"{' and '.join(given)} leave nothing to train on. Lower them.")

    @property
    def shares(self) -> tuple[float, float, float]:
        """The percent of `table_name`'s episodes that go to train, eval and test."""
        given = (
            self.table_sample,
            0.0 if self._has("eval_table") else self.eval_table_sample,
            0.0 if self._has("eval_table") or self._has("test_table") else self.test_table_sample,
        )
        pairs = list(zip(given, DEFAULT_SHARES, strict=True))
        rest = max(100 - sum(share or 0 for share in given), 0)
        weight = sum(default for share, default in pairs if share is None)
        train, eval, test = (rest * default / weight if share is None else share for share, default in pairs)
        return train, eval, test

    @property
    def chosen_engine(self) -> Engine:
        return Spark() if is_spark_frame(self.table_name) and isinstance(self.engine, DuckDB) else self.engine

    def _check_dependent_keys(self) -> None:
        columns = self.columns
        for key, is_set, needed, is_given in (
            ("test_table_is_new", self.test_table_is_new, "test_table", self._has("test_table")),
            ("filter_gaps", self.filter_gaps, "row_filter", self._has("row_filter")),
            ("weights_are_counts", self.weights_are_counts, "columns.sample_weight", columns.sample_weight),
            ("columns.candidate", columns.candidate, "item_table", self.item_table),
            ("columns.truncated", columns.truncated, "episodes_from_row_order", self.episodes_from_row_order),
        ):
            if is_set and not is_given:
                raise ValueError(f"{key} has no effect without {needed}. Give that, or remove it.")
        if self.outcomes and self.weights_are_counts:
            raise ValueError("outcomes are credited to single decisions, which weights_are_counts merges. Keep one.")
        if self.traffic_split and columns.position_probability:
            raise ValueError("traffic_split and columns.position_probability each give the propensities. Keep one.")
        if columns.candidate and columns.possible_actions:
            raise ValueError("columns.candidate and columns.possible_actions each give the candidates. Keep one.")
        if columns.candidate and (self.episodes_from_row_order or self.weights_are_counts):
            raise ValueError("columns.candidate goes by a decision_id, which rows in order or merged rows lack.")
        if self.traffic_split and columns.action_probability:
            raise ValueError("traffic_split and columns.action_probability each give the propensities. Keep one.")

    def _has(self, field: str) -> bool:
        return getattr(self, field) is not None


@dataclass(frozen=True, kw_only=True)
class RewardOptions(Config):
    """A reward that is computed from a row's columns, in place of the `reward` column."""

    custom_reward_expression: str | None = None
    """One SQL expression, such as `click - 5 * unsubscribe`."""
    metric_reward_values: dict[Name, Number] | None = None
    """A weight for each column, or for each key of a `metrics` map. The reward is the weighted sum."""

    def check(self) -> None:
        if self.custom_reward_expression is not None and self.metric_reward_values is not None:
            raise ValueError("custom_reward_expression and metric_reward_values each define the reward. Keep one.")
        if self.metric_reward_values == {}:
            raise ValueError("metric_reward_values is empty. Give a column's weight, as in {click: 1}, or remove it.")

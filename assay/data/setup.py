"""A prepared log, and with its features' specs everything that training needs: `setup.json`."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from assay.core.errors import DataError
from assay.core.records import Record
from assay.core.results.outcomes import FeedHealth, OutcomeCounts
from assay.data.budget import LogBudget
from assay.data.dataset import AllFolds, Dataset
from assay.data.folds import Cell, union_of
from assay.data.problem import Problem
from assay.data.schema import LogSchema
from assay.data.spec import Fold
from assay.data.splits import PARTS_FOR_ONE_INNER_FOLD, SplitRule
from assay.data.support import SupportGap
from assay.features.normalization import NormalizationData


class TooFewEpisodes(DataError):
    """The table is sound, and what is left of it is too little."""


@dataclass(frozen=True, kw_only=True)
class LogSummary(Record):
    """Figures of the rows that passed the filter and the window, in whichever split."""

    rows: int
    episodes: int
    terminals: int
    """Episodes that ended."""
    logged_value: float | None
    """The mean discounted return as logged. None where every episode began before the window."""
    decisions: float | None = None
    """How many the rows stand for, where they have sample weights."""
    action_counts: dict[str, int] = field(default_factory=dict)
    """Rows by discrete action."""
    propensity_low: float | None = None
    propensity_high: float | None = None
    dropped: dict[str, int] = field(default_factory=dict)
    """Rows that are in no split, by reason."""
    warnings: list[str] = field(default_factory=list)
    role_columns: dict[str, str] = field(default_factory=dict)
    """By role, the names in `Episodes.columns` of the ids, the step, the timestamp and the policy's version."""
    mask_column: str | None = None
    """The column of possible actions, whether the config named it or it had that name."""
    ends_unstated: bool = False
    """Prepared for gamma 0, although the config lacks the `episode_end` or `filter_gaps` that any other needs."""
    outcomes: OutcomeCounts | None = None
    feed: FeedHealth | None = None
    reused_ids: float = 0.0
    """The share of a server's decisions that were left out because an earlier, different one had their id."""

    @property
    def id_columns(self) -> list[str]:
        """The columns that say which decision a row is."""
        of_the_logger = ("policy_version", "held_back_from", "holdback_share")
        return list(dict.fromkeys(name for role, name in self.role_columns.items() if role not in of_the_logger))


@dataclass(frozen=True, kw_only=True)
class PreparedLog(Record):
    """A checked table, in splits. Of a log with folds, the three splits are those of the first."""

    schema: LogSchema  # type: ignore[assignment]
    """What it holds."""
    train: Dataset
    """`train.load(rows)` gives a sample as arrays. It may be empty in a tiny log."""
    eval: Dataset | None
    test: Dataset | None
    further_eval: dict[str, Dataset] = field(default_factory=dict)
    summary: LogSummary
    split_rule: SplitRule
    fingerprint: str
    time_unit: float | None = None
    """The unit of the time between rows, where the log was prepared to discount by that. Otherwise each step is 1."""
    cells: list[Cell] = field(default_factory=list)
    """What every fold's splits are made of."""
    sources: dict[str, int] = field(default_factory=dict, compare=False)
    """The rows inside the window, by file. This and the next are for a version's lineage."""
    latest_time: float | None = field(default=None, compare=False)

    @property
    def whole(self) -> Dataset:
        """The three splits as one."""
        return Dataset.union([split for split in (self.train, self.eval, self.test) if split is not None])

    @property
    def judged(self) -> Dataset | None:
        """The rows that give the verdict: the test split or, under `cross_fit`, all."""
        return AllFolds(**vars(union_of(self.cells, self.train))) if self.split_rule.is_cross_fit else self.test

    def with_splits_of(self, fold: Fold) -> Self:
        # The policies of a mixture leave different rows to choosing, so that every row trains some of them.
        inner = fold.outer % PARTS_FOR_ONE_INNER_FOLD if self.split_rule.is_cross_fit else fold.inner
        others = [cell for cell in self.cells if cell.outer != fold.outer]
        train = union_of([cell for cell in others if cell.inner != inner], self.train)
        eval = union_of([cell for cell in others if cell.inner == inner], self.train)
        test = union_of([cell for cell in self.cells if cell.outer == fold.outer], self.train)
        return replace(self, train=train, eval=eval if eval.rows else None, test=test if test.rows else None)

    def of_fold(self, fold: Fold) -> Self:
        """As that fold's policy sees the log."""
        return replace(self.with_splits_of(fold), split_rule=self.split_rule.of_fold(fold.outer), cells=[])

    def relocated(self, move: Callable[[str], str]) -> Self:
        def moved(dataset: Dataset) -> Dataset:
            return replace(dataset, location=move(dataset.location))

        return replace(
            self,
            train=moved(self.train),
            eval=self.eval and moved(self.eval),
            test=self.test and moved(self.test),
            further_eval={name: moved(dataset) for name, dataset in self.further_eval.items()},
        )


@dataclass(frozen=True)
class SetupData(Record):
    """A run's prepared log and its features, which `setup.json` stores."""

    log: PreparedLog
    """The splits."""
    normalization_data_map: dict[str, NormalizationData]
    """The features of the `state` and, for candidates, of the `action`."""
    gaps: list[SupportGap] = field(default_factory=list)
    budget: LogBudget | None = None

    def problem(self) -> Problem:
        train = self.log.train
        if train.rewards is None:
            raise TooFewEpisodes(
                f"None of the log's {self.log.summary.episodes:,} {self.log.schema.noun}s is in the train split. "
                f"Log more {self.log.schema.noun}s, or change how input_table_spec splits them."
            )
        return Problem(
            schema=self.log.schema,
            normalization=self.normalization_data_map,
            rows=train.rows,
            reward_low=train.rewards.low,
            reward_high=train.rewards.high,
            reward_mean=train.rewards.mean,
            reward_mean_absolute=train.rewards.mean_absolute,
            reward_deviation=train.rewards.deviation,
            terminal_share=train.terminals / train.rows,
            gaps=self.gaps,
            budget=self.budget,
        )

    def save(self, path: Path, root: Path | None = None) -> None:
        """Splits below `root`, by default the file's folder, are stored by relative paths, so that it can move."""
        folder = path.absolute().parent

        def relative(location: str) -> str:
            return os.path.relpath(location, folder) if Path(location).is_relative_to(root or folder) else location

        Record.save(replace(self, log=self.log.relocated(relative)), path)

    @classmethod
    def load(cls, path: Path) -> Self:
        def absolute(location: str) -> str:
            return location if "://" in location else str(path.absolute().parent / location)

        setup = super().load(path)
        return replace(setup, log=setup.log.relocated(absolute))

"""What a validator is, and what it gets to see."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from assay.audit.auditor import Audit
from assay.core.config.base import Member
from assay.core.errors import DataError
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.data.dataset import Dataset
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog, SetupData
from assay.evaluation.baselines import LOGGER, BaselinePolicy
from assay.evaluation.comparison import Comparison
from assay.evaluation.diagnostics.overlap import least_units, too_few_units
from assay.policy.policy import Policy
from assay.registry.version import Version

if TYPE_CHECKING:
    from assay.evaluation.evaluator import Evaluator

Confidence = Annotated[float, Field(strict=True, ge=0.5, le=0.999)]

ROWS_TO_CHECK = 200_000
"""The sample of a log that `check_fits` looks at."""
_CELLS_TO_CHECK = 20_000_000


@dataclass(frozen=True, kw_only=True)
class LogContext:
    """All of the evidence that is there before a policy is."""

    setup: SetupData
    audit: Audit
    episodes: Episodes
    """The rows that will judge or, unless it `holds_all`, a fair sample of them."""
    holds_all: bool
    gamma: float
    outcome_columns: Mapping[str, str]
    """As in `AuditedLog`."""
    live: Version | None = None
    runs_files: bool = True
    """Whether a policy file may be run. `assay check` does without torch."""

    @property
    def sequential(self) -> bool:
        return self.gamma > 0 and self.setup.log.schema.sequential

    @property
    def decisions(self) -> float:
        """Their discounted number in a logged episode; 1 for a bandit."""
        episodes = self.episodes
        if not (self.sequential and episodes.is_start.any()):
            return 1.0
        return float(np.bincount(episodes.episode, episodes.discounts(self.gamma))[episodes.is_start].mean())

    @property
    def doubts(self) -> list[str]:
        """Why no estimate on these rows can be trusted, whatever the policy."""
        units, noun = len(np.unique(self.episodes.unit)), self.setup.log.schema.noun
        return [too_few_units(units, noun)] * (self.holds_all and units < least_units(sequential=self.sequential))


@dataclass(frozen=True, kw_only=True)
class ValidationContext:
    """The policy on trial and the evidence."""

    policy: Policy
    """A function of `episodes.states`. Under `cross_fit` it decides out of fold, so judge by it, not by the file."""
    policy_path: Path | None
    """The file that `policy` was loaded from; None for a rule or a constant action."""
    episodes: Episodes
    """The test rows as arrays: under `cross_fit`, all. Its `columns` are those of `required_columns()`."""
    evaluator: "Evaluator"
    """Estimates on `episodes`."""
    setup: SetupData
    """The prepared log and its features."""
    live: Version | None = None
    """The registry's live version, where there is one."""
    recurring_period: datetime | None = None
    """Of a scheduled run."""
    error_share: float = 1.0
    """The part of a validator's chance of a false yes that this attempt may spend."""
    is_last_epoch: bool = False
    """No estimate chose among the epochs, so the policy is the last one, which is the least cautious."""
    baseline: BaselinePolicy = LOGGER
    """What would run without the policy: the first action or rule that `PolicyImprovement` names, or the logger."""

    @cached_property
    def comparison(self) -> Comparison:
        """The policy against the logger: `value(confidence)`, `lift(confidence)`, `doubts`, per-episode estimates."""
        return self.evaluator.compare(self.policy)

    def budgeted(self, confidence: float) -> float:
        """The confidence that this attempt needs, so that all attempts together have `confidence`."""
        return budgeted(confidence, self.error_share)


@dataclass(frozen=True, kw_only=True)
class Validator(Member, ABC):
    """One condition for publishing. A subclass declares its settings as fields and writes `do_validate`."""

    @abstractmethod
    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        """The answer. Its reason is shown to the user, so after a no it should say what to do. To raise is a no."""

    def required_columns(self) -> tuple[str, ...]:
        """Columns of the table to keep in `context.episodes.columns`."""
        return ()

    def check_fits(self, log: PreparedLog) -> None:
        """Raise `ConfigError` or `DataError`, before anything is trained, if this log can't be judged so."""
        return

    def sure_refusal(self, context: LogContext) -> str | None:
        """The reason, if no policy could pass. It is said before training, and the verdict then spends no attempt."""
        return None


def budgeted(confidence: float, error_share: float) -> float:
    """The confidence that an attempt needs, so that all attempts together have `confidence`."""
    return 1 - (1 - confidence) * error_share


def rows_to_check(dataset: Dataset) -> int:
    """`ROWS_TO_CHECK`, or fewer where rows are wide."""
    return min(ROWS_TO_CHECK, _CELLS_TO_CHECK // (10 + dataset.row_values))


def column_of(episodes: Episodes, name: str) -> NDArray[Any]:
    """[N]. A validator that comes after the splits were prepared finds only the features and what others asked for."""
    for columns in (episodes.columns, episodes.states.numeric, episodes.states.categorical):
        if name in columns and columns[name].ndim == 1:
            return columns[name][: len(episodes)]
    raise DataError(f"The prepared splits lack the column '{name}'. Give this validator to the run that prepares them.")

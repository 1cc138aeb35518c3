"""What a validator is, and what it gets to see."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from numpy.typing import NDArray
from pydantic import Field

from assay.core.config.base import Member
from assay.core.errors import DataError
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog, SetupData
from assay.evaluation.comparison import Comparison
from assay.policy.policy import Policy
from assay.registry.version import Version

if TYPE_CHECKING:
    from assay.evaluation.evaluator import Evaluator

Confidence = Annotated[float, Field(strict=True, ge=0.5, le=0.999)]

ROWS_TO_CHECK = 200_000
"""The sample of a log that `check_fits` looks at."""


@dataclass(frozen=True, kw_only=True)
class ValidationContext:
    """The policy on trial and the evidence."""

    policy: Policy
    """Under `cross_fit`, each row goes to the member that never saw it. So judge by this, and never by the file."""
    policy_path: Path | None
    """The file that `policy` was loaded from; None for a rule or a constant action."""
    episodes: Episodes
    """The test rows: under `cross_fit`, all."""
    evaluator: "Evaluator"
    """Estimates on `episodes`."""
    setup: SetupData
    live: Version | None = None
    """The registry's live version, where there is one."""
    recurring_period: datetime | None = None
    error_share: float = 1.0
    """The part of a validator's chance of a false yes that this attempt may spend."""
    is_last_epoch: bool = False
    """No estimate chose among the epochs, so the policy is the last one, which is the least cautious."""

    @cached_property
    def comparison(self) -> Comparison:
        """The policy against the logger, with per-episode estimates."""
        return self.evaluator.compare(self.policy)

    def budgeted(self, confidence: float) -> float:
        """The confidence that this attempt needs, so that all attempts together have `confidence`."""
        return 1 - (1 - confidence) * self.error_share


@dataclass(frozen=True, kw_only=True)
class Validator(Member, ABC):
    """One condition for publishing. A subclass declares its settings as fields and writes `do_validate`."""

    @abstractmethod
    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check: ...

    def required_columns(self) -> tuple[str, ...]:
        """Columns of the table to keep in `context.episodes.columns`."""
        return ()

    def check_fits(self, log: PreparedLog) -> None:
        """Raise `ConfigError` or `DataError`, before anything is trained, if this log can't be judged so."""
        return


def column_of(episodes: Episodes, name: str) -> NDArray[Any]:
    """[N]. A validator that comes after the splits were prepared finds only the features and what others asked for."""
    for columns in (episodes.columns, episodes.states.numeric, episodes.states.categorical):
        if name in columns and columns[name].ndim == 1:
            return columns[name][: len(episodes)]
    raise DataError(f"The prepared splits lack the column '{name}'. Give this validator to the run that prepares them.")

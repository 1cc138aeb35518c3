"""What a model manager is told about a log before it builds its networks."""

from collections.abc import Sequence
from dataclasses import dataclass

from assay.data.budget import LogBudget
from assay.data.schema import LogSchema
from assay.data.support import SupportGap
from assay.features.normalization import NormalizationData


@dataclass(frozen=True)
class Horizon:
    """How a manager wants rows made into transitions."""

    gamma: float
    """0 for a bandit: every row is a target, and nothing follows it."""
    multi_steps: int = 1
    """How many rewards a transition adds up before its next state."""


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What a learner is built from. Its figures, but for `gaps`, come from the train split alone."""

    schema: LogSchema
    normalization: dict[str, NormalizationData]
    """By the manager's `required_normalization_keys`: `state`, and `action` for parametric actions."""
    rows: int
    reward_low: float
    reward_high: float
    reward_mean: float
    reward_mean_absolute: float
    reward_deviation: float
    terminal_share: float
    """The share of rows after which the episode ended."""
    gaps: Sequence[SupportGap] = ()
    """Where the logger didn't try an action, in the whole log. A discrete policy keeps out of these."""
    budget: LogBudget | None = None

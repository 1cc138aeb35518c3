"""What the managers that look beyond one decision share: the discount, and how transitions are made."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from assay.core.config.base import Config
from assay.core.config.fields import Count, Flag, Fraction, Positive, Tunable
from assay.data.problem import Horizon, Problem
from assay.model_managers.base import ModelManager
from assay.serving.options import ServingOptions

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner
    from assay.serving.modules import ServingModule

TargetUpdateRate = Annotated[Positive, Field(le=1), Tunable()]


def _below_one(gamma: float) -> float:
    if gamma == 1:
        raise ValueError("should be below 1, since value is summed over an unbounded horizon. Try 0.99 or 0.999.")
    return gamma


@dataclass(frozen=True, kw_only=True)
class Discounting(Config):
    """What value means."""

    gamma: Annotated[Fraction, AfterValidator(_below_one)] = 0.9
    """What a reward one step later is worth now. About 1 / (1 - gamma) steps count."""
    use_seq_num_diff_as_time_diff: Flag = False
    """Discount by the time between two rows, rather than once for each row. That is the seconds between their
    `timestamp`s, or without that column the difference in `sequence_number`."""
    time_diff_unit_length: Positive = 1.0
    """The time that is discounted by gamma once."""

    def check(self) -> None:
        if self.time_diff_unit_length != 1 and not self.use_seq_num_diff_as_time_diff:
            raise ValueError("time_diff_unit_length needs `use_seq_num_diff_as_time_diff: true`. Add it.")

    @property
    def horizon(self) -> Horizon:
        return Horizon(self.gamma)


@dataclass(frozen=True, kw_only=True)
class RLParameters(Discounting):
    """What value means, and how it is carried back from later states."""

    target_update_rate: TargetUpdateRate = 0.1
    """How far the target networks move toward the learned ones after each update."""
    multi_steps: Annotated[Count, Tunable()] = 1
    """Logged rewards in each target before the estimate takes over. More leans on the logging policy."""

    @property
    def horizon(self) -> Horizon:
        return Horizon(self.gamma, self.multi_steps)


@dataclass(frozen=True, kw_only=True)
class SequentialTrainerParameters(Config):
    rl: Discounting = field(default_factory=Discounting)
    """The discount."""


@dataclass(frozen=True, kw_only=True)
class SequentialManager(ModelManager):
    """A manager that takes its horizon from `trainer_param.rl`."""

    trainer_param: SequentialTrainerParameters = field(default_factory=SequentialTrainerParameters)
    """The algorithm's settings."""

    @property
    def horizon(self) -> Horizon:
        return self.trainer_param.rl.horizon

    @property
    def discount_by_time(self) -> bool:
        return self.trainer_param.rl.use_seq_num_diff_as_time_diff

    @property
    def time_unit(self) -> float:
        return self.trainer_param.rl.time_diff_unit_length

    def uses_gradients(self, problem: Problem) -> bool:
        return True

    def build_serving_modules(
        self, learner: "ServedLearner", problem: Problem, options: ServingOptions
    ) -> dict[str, "ServingModule"]:
        return learner.serving_modules(problem, options)

"""The contract between an algorithm and the workflow."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from assay.core.config.base import Config, Member, dump
from assay.core.config.fields import Flag
from assay.data.problem import Horizon, Problem
from assay.data.schema import LogSchema
from assay.data.setup import PreparedLog
from assay.features.normalization import ACTION, STATE, NormalizationData
from assay.features.options import PreprocessingOptions
from assay.policy.action_spaces.base import ActionKind
from assay.serving.options import ServingOptions

if TYPE_CHECKING:
    from assay.nets.learner import Learner
    from assay.serving.modules import ServingModule


class ManagerDataModule(Protocol):
    """A manager's own way to the features, which the workflow uses in place of identifying them."""

    def prepare(self, log: PreparedLog) -> dict[str, NormalizationData]:
        """An entry for each of the manager's `required_normalization_keys`. Look at `log.train` alone."""


@dataclass(frozen=True, kw_only=True)
class EvaluationParameters(Config):
    """What is estimated during training."""

    calc_cpe_in_training: Flag = True
    """Estimate each epoch's value on the eval split, and keep the best epoch. With `false` the last is kept."""


@dataclass(frozen=True, kw_only=True)
class ModelManager(Member):
    """An algorithm: its settings, the data that it needs, its learner and what it serves.

    A subclass is a frozen dataclass, whose fields are its config's keys. It writes `build_learner` and
    `build_serving_modules`, and imports torch only there if its config is to be read without.
    """

    action_kinds: ClassVar[tuple[ActionKind, ...]] = ("discrete",)
    """What it learns from: `discrete`, `continuous`, `parametric`, `items` or `slates`."""
    lower_loss_is_better: ClassVar[bool] = True
    """False where an actor's loss also falls when its critic is wrong, so that losses can't compare two trainings."""

    eval_parameters: EvaluationParameters = field(default_factory=EvaluationParameters)
    """What is estimated during training."""
    preprocessing_options: PreprocessingOptions = field(default_factory=PreprocessingOptions)
    """How the features' types are identified."""

    def build_learner(self, problem: Problem) -> "Learner":
        """The networks and losses for this problem."""
        raise NotImplementedError(f"{self.tag} must define `build_learner`.")

    def build_serving_modules(
        self, learner: Any, problem: Problem, options: ServingOptions
    ) -> dict[str, "ServingModule"]:
        """A module for each of `serving_module_names()`, from what `build_learner` made."""
        raise NotImplementedError(f"{self.tag} must define `build_serving_modules`.")

    def serving_module_names(self) -> list[str]:
        """The files that a run exports. `default_model` is the policy."""
        return ["default_model"]

    def get_data_module(self) -> ManagerDataModule | None:
        """An object whose `prepare(log)` returns the features, in place of the identified ones."""
        return None

    @property
    def required_normalization_keys(self) -> list[str]:
        return [STATE, ACTION] if "parametric" in self.action_kinds else [STATE]

    @property
    def default_epochs(self) -> int:
        """Where the config gives no `num_epochs`."""
        return 8

    @property
    def default_updates_per_epoch(self) -> int:
        """Where the config gives none. A large log multiplies them."""
        return 250

    @property
    def horizon(self) -> Horizon:
        """How rows become transitions. By default nothing follows a row."""
        return Horizon(gamma=0.0)

    @property
    def discount_by_time(self) -> bool:
        """Whether gamma applies once for each `time_unit` between two rows, rather than once for each row."""
        return False

    @property
    def time_unit(self) -> float:
        return 1.0

    @property
    def named_actions(self) -> tuple[str, ...]:
        """Discrete actions to serve though the log may lack them."""
        return ()

    @property
    def most_places(self) -> int | None:
        """Of a slate, where the manager fills fewer than the log may hold."""
        return None

    @property
    def is_solved(self) -> bool:
        """Whether its learner is a `SolvedLearner`, which has no epochs to choose among."""
        return False

    @property
    def has_updates(self) -> bool:
        """False where it is solved without any network, so that no setting of epochs, batches or devices applies."""
        return True

    @property
    def has_sql(self) -> bool:
        """Whether its policy is a rule, which is also exported as SQL."""
        return False

    @property
    def can_be_mixed(self) -> bool:
        """False where a mixture of its policies would lose the point of one, as of a tree that people read."""
        return True

    def fitting_kinds(self, possible: Sequence[ActionKind]) -> list[ActionKind]:
        """The ways to read a table's actions that this manager can learn from, in the order given."""
        return [kind for kind in possible if kind in self.action_kinds]

    def misfit(self, schema: LogSchema) -> str | None:
        """Why this manager can't learn from a log with the right kind of action, and the remedy. None if it can."""
        return None

    def check_problem(self, problem: Problem) -> None:
        """Raise `ConfigError` where a setting doesn't suit the train split's figures."""

    def uses_gradients(self, problem: Problem) -> bool:
        """Whether its learner names an optimizer. The built-in managers know without building one."""
        return bool(self.build_learner(problem).optimizer_specs)

    def idle_keys(self) -> dict[str, str]:
        """Dotted keys that the other settings leave without effect, each with the reason. A sweep skips them."""
        return {}

    def check(self) -> None:
        for key, reason in self.idle_keys().items():
            value_at = operator.attrgetter(key)
            if dump(value_at(self)) != dump(value_at(type(self)())):
                raise ValueError(f"{key} has no effect, since {reason}. Remove it.")

"""Soft actor-critic (Haarnoja et al., 2018) with conservative critics (Kumar et al., 2020)."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, ClassVar

from assay.core.config.fields import Count, NonNegative, Number, Positive, Tunable
from assay.data.problem import Problem
from assay.model_managers.actor_critic.base import ActorCriticManager, ActorCriticParameters
from assay.nets.optimizers import Adam, AnyOptimizer

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


@dataclass(frozen=True, kw_only=True)
class SACParameters(ActorCriticParameters):
    """The settings of `SAC`."""

    cql_weight: Annotated[NonNegative, Tunable(loguniform=(0.01, 2.0))] = 0.1
    """Caution: the weight of the penalty (CQL) on the values of actions other than the logged one."""
    cql_samples: Annotated[Count, Tunable()] = 2
    """Uniformly random actions that the penalty looks at in each row, besides one of the actor's."""
    entropy_temperature: Annotated[Positive, Tunable()] = 0.1
    """What entropy is worth to the actor at the start, in standard deviations of one step's reward."""
    alpha_optimizer: AnyOptimizer | None = field(default_factory=Adam)
    """Moves the temperature until the actor's entropy is `target_entropy`. `null` keeps it fixed."""
    target_entropy: Annotated[Number, Tunable()] = -1.0
    """For each of an action's numbers, with the logged range counted as 2."""


@dataclass(frozen=True, kw_only=True)
class SAC(ActorCriticManager):
    """Continuous actions: a random actor climbs critics that doubt unlogged actions. Its mean is served."""

    lower_loss_is_better: ClassVar[bool] = False

    trainer_param: SACParameters = field(default_factory=SACParameters)
    """The algorithm's settings."""

    def idle_keys(self) -> dict[str, str]:
        idle = {}
        if self.trainer_param.alpha_optimizer is None:
            idle["trainer_param.target_entropy"] = "`alpha_optimizer: null` fixes the temperature"
        if not self.trainer_param.cql_weight:
            idle["trainer_param.cql_samples"] = "cql_weight is 0"
        return idle

    def build_learner(self, problem: Problem) -> "ServedLearner":
        from assay.model_managers.learners.actor_critic.sac import SACLearner

        return SACLearner(self, problem)

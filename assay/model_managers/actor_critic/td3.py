"""TD3 with a behaviour-cloning term (Fujimoto and Gu, 2021)."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, ClassVar

from assay.core.config.fields import Count, NonNegative, Positive, Tunable
from assay.data.problem import Problem
from assay.model_managers.actor_critic.base import ActorCriticManager, ActorCriticParameters

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


@dataclass(frozen=True, kw_only=True)
class TD3Parameters(ActorCriticParameters):
    """The settings of `TD3`. Distances between actions count the logged range as 2."""

    bc_weight: Annotated[NonNegative, Tunable(loguniform=(0.03, 3.0))] = 0.2
    """Caution: the price of a squared distance of 1 from the logged action, in standard deviations of the reward."""
    noise_variance: Annotated[NonNegative, Tunable()] = 0.2
    """The standard deviation of the noise that smooths the target's action."""
    noise_clip: Annotated[Positive, Tunable()] = 0.5
    """The cap on that noise."""
    delayed_policy_update: Annotated[Count, Tunable()] = 2
    """The critics' updates for each of the actor's."""


@dataclass(frozen=True, kw_only=True)
class TD3(ActorCriticManager):
    """Continuous actions: the actor climbs the critic, and pays for leaving the logged actions."""

    lower_loss_is_better: ClassVar[bool] = False

    trainer_param: TD3Parameters = field(default_factory=TD3Parameters)
    """The algorithm's settings."""

    def idle_keys(self) -> dict[str, str]:
        return {} if self.trainer_param.noise_variance else {"trainer_param.noise_clip": "noise_variance is 0"}

    def build_learner(self, problem: Problem) -> "ServedLearner":
        from assay.model_managers.learners.actor_critic.td3 import TD3Learner

        return TD3Learner(self, problem)

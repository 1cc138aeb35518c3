"""TD3 with a behaviour-cloning term (Fujimoto and Gu, 2021)."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
import torch.nn.functional as F
from torch import Tensor

from assay.core.config.fields import Count, NonNegative, Positive, Tunable
from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.actor_critic.base import ActorCriticLearner, ActorCriticManager, ActorCriticParameters
from assay.model_managers.networks import deterministic_actor
from assay.nets.learner import frozen, replayable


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

    trainer_param: TD3Parameters = field(default_factory=TD3Parameters)
    """The algorithm's settings."""

    def idle_keys(self) -> dict[str, str]:
        return {} if self.trainer_param.noise_variance else {"trainer_param.noise_clip": "noise_variance is 0"}

    def build_learner(self, problem: Problem) -> "TD3Learner":
        return TD3Learner(self, problem)


class TD3Learner(ActorCriticLearner):
    lower_loss_is_better = False

    def __init__(self, manager: TD3, problem: Problem) -> None:
        super().__init__(manager, problem, deterministic_actor(manager.actor_net_builder, problem))
        self.settings = manager.trainer_param
        self.actor_target = self.target_of(self.actor, self.settings.rl.target_update_rate)

    @property
    def branch(self) -> bool:
        """Whether the actor sits this update out."""
        return self.training and self.updates % self.settings.delayed_policy_update != 0

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        settings = self.settings
        with torch.no_grad():
            noise = (settings.noise_variance * torch.randn_like(batch.action)).clamp(
                -settings.noise_clip, settings.noise_clip
            )
            next_action = (self.actor_target(batch.next_state) + noise).clamp(-1, 1)
            next_q = self.critics_target(batch.next_state, next_action)
            target = self.scale.bellman_target(batch.reward, batch.discount, next_q)

        losses = {"td": self.td_loss(self.critics.both(batch.state, batch.action.unsqueeze(1)), target)}
        if self.branch:
            return losses

        action = self.actor(batch.state)
        with frozen(self.critics.first):
            q = self.critics.first(batch.state, action.unsqueeze(1))
        # The paper divides by mean |Q|, which would make the balance depend on a constant added to every reward.
        losses["actor"] = -self.scale.steps_per_unit * q.mean()
        losses["imitation"] = settings.bc_weight * F.mse_loss(action, batch.action)
        return losses

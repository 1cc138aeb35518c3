"""The learner of `TD3` (Fujimoto and Gu, 2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.actor_critic.td3 import TD3
from assay.model_managers.learners.actor_critic.base import ActorCriticLearner
from assay.model_managers.learners.networks import deterministic_actor
from assay.nets.learner import frozen, replayable


class TD3Learner(ActorCriticLearner):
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

"""The learner of `IQL` (Kostrikov et al., 2022)."""

import torch
from torch import Tensor

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.actor_critic.iql import IQL
from assay.model_managers.learners.actor_critic.base import ActorCriticLearner
from assay.model_managers.learners.losses import advantage_weights
from assay.model_managers.learners.networks import deterministic_actor
from assay.nets.learner import replayable


class IQLLearner(ActorCriticLearner):
    def __init__(self, manager: IQL, problem: Problem) -> None:
        super().__init__(manager, problem, deterministic_actor(manager.actor_net_builder, problem))
        self.settings = manager.trainer_param
        self.value = manager.value_net_builder.build(problem.normalization["state"].shape, 1)
        self.optimize(self.settings.value_network_optimizer.for_rows(problem.rows), self.value)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        settings = self.settings
        action = self.actor(batch.state)  # [B, D]
        with torch.no_grad():
            target = self.scale.bellman_target(batch.reward, batch.discount, self.value(batch.next_state).squeeze(1))
            compared = torch.stack([batch.action, action], 1)
            logged_q, own_q = self.critics_target.both(batch.state, compared).amin(0).unbind(1)
            # The paper subtracts V. Any baseline that ignores the logged action leaves the best actor the same, and
            # one from the same network cancels its errors, which can be larger than what an action changes.
            weights = advantage_weights(logged_q - own_q, settings.beta, settings.max_weight)

        surplus = logged_q - self.value(batch.state).squeeze(1)  # [B]
        asymmetry = torch.where(surplus > 0, settings.expectile, 1 - settings.expectile)
        return {
            "td": self.td_loss(self.critics.both(batch.state, batch.action.unsqueeze(1)), target),
            "value": (asymmetry * surplus.square()).mean(),
            "actor": (weights.unsqueeze(1) * (action - batch.action).square()).mean(),
        }

"""The learner of `DiscreteCRR` (Wang et al., 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.discrete_crr import DiscreteCRR
from assay.model_managers.learners.losses import advantage_weights, forbid, log_likelihood, pick
from assay.model_managers.learners.networks import per_action_network
from assay.model_managers.learners.values import ValueLearner
from assay.model_managers.value_scale import ValueScale
from assay.nets.learner import replayable
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


class CRRLearner(ValueLearner):
    def __init__(self, manager: DiscreteCRR, problem: Problem) -> None:
        super().__init__(ValueScale.of(problem, manager.trainer_param.rl))
        self.settings = settings = manager.trainer_param
        self.q = per_action_network(manager.critic_net_builder, problem)
        self.q_target = self.target_of(self.q, settings.rl.target_update_rate)
        self.actor = per_action_network(manager.actor_net_builder, problem)
        self.optimize(settings.q_network_optimizer.for_rows(problem.rows), self.q)
        self.optimize(settings.actor_network_optimizer.for_rows(problem.rows), self.actor)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        q = self.q(batch.state)  # [B, A]
        logged_q = pick(q, batch.action)
        logits = forbid(self.actor(batch.state), batch.allowed)
        with torch.no_grad():
            next_policy = forbid(self.actor(batch.next_state), batch.next_allowed).softmax(1)
            next_q = (next_policy * self.q_target(batch.next_state)).sum(1)
            target = self.scale.bellman_target(batch.reward, batch.discount, next_q)
            advantage = logged_q - (logits.softmax(1) * q).sum(1)
            weights = advantage_weights(advantage, self.settings.beta, self.settings.max_weight)

        self.record_q(logged_q)
        return {
            "td": F.mse_loss(logged_q, target),
            "actor": -(weights * log_likelihood(logits, batch.action)).mean(),
        }

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        return {
            "default_model": discrete_policy(self.actor, problem, options),
            "dqn": discrete_policy(nn.Sequential(self.q, self.scale.restoring_layer()), problem, options),
        }

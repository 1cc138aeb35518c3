"""The learner of `DiscreteDQN` (van Hasselt et al., 2016)."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.learners.losses import forbid, pick
from assay.model_managers.learners.networks import per_action_network
from assay.model_managers.learners.q_learning.base import QLearner
from assay.model_managers.learners.q_learning.bcq import FilteredPolicy, FilteredQ
from assay.model_managers.q_learning.discrete_dqn import DiscreteDQN
from assay.nets.learner import replayable
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions

TD_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"mse": F.mse_loss, "huber": F.huber_loss}


class DQNLearner(QLearner):
    def __init__(self, manager: DiscreteDQN, problem: Problem) -> None:
        super().__init__(manager.trainer_param, problem)
        self.settings = settings = manager.trainer_param
        self.q = per_action_network(manager.net_builder, problem)
        self.q_target = self.target_of(self.q, settings.rl.target_update_rate)
        if settings.bcq:
            self.imitator = per_action_network(manager.net_builder, problem)
        self.optimize(settings.optimizer.for_rows(problem.rows), self.q, *([self.imitator] if settings.bcq else []))

    def filtered(self, q: nn.Module, state: Tensor, allowed: Tensor) -> Tensor:
        return FilteredQ(q, self.imitator, self.settings.bcq)(state, allowed) if self.settings.bcq else q(state)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        settings = self.settings
        with torch.no_grad():
            chooser = self.q if settings.double_q_learning else self.q_target
            next_action = self.choose_next_action(self.filtered(chooser, batch.next_state, batch.next_allowed), batch)
            next_q = pick(self.q_target(batch.next_state), next_action)
            target = self.scale.bellman_target(batch.reward, batch.discount, next_q)

        q = self.q(batch.state)  # [B, A]
        logged_q = pick(q, batch.action)
        self.record_q(logged_q)
        losses = {"td": TD_LOSSES[settings.rl.q_network_loss](logged_q, target)}
        losses |= self.penalties(self.q, q, target, batch)
        if settings.bcq:
            losses["imitation"] = F.cross_entropy(forbid(self.imitator(batch.state), batch.allowed), batch.action)
        return losses

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        scorer = nn.Sequential(self.q, self.scale.restoring_layer())
        if bcq := self.settings.bcq:
            return {"default_model": FilteredPolicy(FilteredQ(scorer, self.imitator, bcq), problem, options)}
        return {"default_model": discrete_policy(scorer, problem, options)}

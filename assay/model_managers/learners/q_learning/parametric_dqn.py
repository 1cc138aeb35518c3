"""The learner of `ParametricDQN`."""

import torch
import torch.nn.functional as F
from torch import Tensor

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.learners.losses import pick
from assay.model_managers.learners.q_learning.base import QLearner
from assay.model_managers.learners.values import RestoredQ
from assay.model_managers.q_learning.parametric_dqn import ParametricDQN
from assay.nets.item_scorer import ItemScorer
from assay.nets.learner import replayable
from assay.serving.kinds.candidates import parametric_policy
from assay.serving.kinds.items import ItemPolicy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


class ParametricDQNLearner(QLearner):
    def __init__(self, manager: ParametricDQN, problem: Problem) -> None:
        super().__init__(manager.trainer_param, problem)
        self.settings = settings = manager.trainer_param
        state, action, builder = problem.normalization["state"], problem.normalization["action"], manager.net_builder
        self.q = (
            ItemScorer(builder, state, action, problem.rows)
            if problem.schema.items
            else builder.build_for_pairs(state.shape, action.shape)
        )
        self.q_target = self.target_of(self.q, settings.rl.target_update_rate)
        self.optimize(settings.optimizer.for_rows(problem.rows), self.q)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        settings = self.settings
        assert batch.next_candidates is not None
        with torch.no_grad():
            chooser = self.q if settings.double_q_learning else self.q_target
            next_action = self.choose_next_action(chooser(batch.next_state, batch.next_candidates), batch)
            chosen = pick(batch.next_candidates, next_action).unsqueeze(1)  # [B, 1, F]
            next_q = self.q_target(batch.next_state, chosen).squeeze(1)
            target = self.scale.bellman_target(batch.reward, batch.discount, next_q)

        q = self.q(batch.state, batch.candidates)  # [B, A]
        logged_q = pick(q, batch.action)
        self.record_q(logged_q)
        losses = {"td": F.mse_loss(logged_q, target)} | self.penalties(self.q, q, target, batch)
        if self.training and isinstance(self.q, ItemScorer):
            losses["prior"] = self.q.penalty(logged_q - target)
        return losses

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        if problem.schema.items:
            return {"default_model": ItemPolicy(self.q, self.scale.restoring_layer(), problem, options)}
        return {"default_model": parametric_policy(RestoredQ(self.q, self.scale), problem, options)}

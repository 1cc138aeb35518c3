"""The learner of `RewardRegression`, where the actions are items."""

import torch.nn.functional as F
from torch import Tensor

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.features.normalization import ACTION, STATE
from assay.model_managers.bandit.reward_regression import RewardRegression
from assay.model_managers.learners.losses import conservative_penalty, pick, sparsity_penalty
from assay.model_managers.learners.values import ValueLearner
from assay.model_managers.sequential import Discounting
from assay.model_managers.value_scale import ValueScale
from assay.nets.item_scorer import ItemScorer
from assay.nets.learner import replayable
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer
from assay.serving.kinds.items import ItemPolicy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


class ItemRegressionLearner(ValueLearner):
    def __init__(
        self, settings: RewardRegression, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer
    ) -> None:
        super().__init__(ValueScale.of(problem, Discounting(gamma=0.0)))
        self.settings, self.rows = settings, problem.rows
        self.q = ItemScorer(net_builder, problem.normalization[STATE], problem.normalization[ACTION], problem.rows)
        self.optimize(optimizer, self.q)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        assert batch.candidates is not None
        reward, losses = self.scale.standardize(batch.reward), {}
        if weight := self.settings.cql_weight:
            q = self.q(batch.state, batch.candidates)  # [B, A]
            logged_q, losses["cql"] = pick(q, batch.action), weight * conservative_penalty(q, batch, self.scale)
        else:
            logged_q = self.q(batch.state, pick(batch.candidates, batch.action).unsqueeze(1)).squeeze(1)
        self.record_q(logged_q)
        losses["reward"] = F.mse_loss(logged_q, reward)
        if self.training:
            losses["prior"] = self.q.penalty(logged_q - reward)
            if weight := self.settings.sparsity_weight:
                losses["sparsity"] = weight * sparsity_penalty(self.q, logged_q - reward, self.rows)
        return losses

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        return {"default_model": ItemPolicy(self.q, self.scale.restoring_layer(), problem, options)}

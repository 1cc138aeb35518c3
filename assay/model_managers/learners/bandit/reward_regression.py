"""The learner of `RewardRegression`."""

import torch.nn.functional as F
from torch import Tensor, nn

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.bandit.reward_regression import RewardRegression
from assay.model_managers.learners.bandit.method import BanditLearner
from assay.model_managers.learners.losses import conservative_penalty, pick, sparsity_penalty
from assay.model_managers.learners.networks import per_action_network
from assay.nets.learner import replayable
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer


class RewardRegressionLearner(BanditLearner):
    def __init__(
        self, settings: RewardRegression, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer
    ) -> None:
        super().__init__(problem)
        self.settings, self.rows = settings, problem.rows
        self.q = per_action_network(net_builder, problem)
        self.optimize(optimizer, self.q)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        q = self.q(batch.state)  # [B, A]
        logged_q = pick(q, batch.action)
        self.record_q(logged_q)
        reward = self.scale.standardize(batch.reward)
        losses = {"reward": F.mse_loss(logged_q, reward)}
        if self.training and (weight := self.settings.sparsity_weight):
            losses["sparsity"] = weight * sparsity_penalty(self.q, logged_q - reward, self.rows)
        if self.settings.cql_weight:
            losses["cql"] = self.settings.cql_weight * conservative_penalty(q, batch, self.scale)
        return losses

    def scorer(self) -> nn.Module:
        return nn.Sequential(self.q, self.scale.restoring_layer())

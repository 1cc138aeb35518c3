"""Predict each action's reward, and take the highest."""

from dataclasses import dataclass
from typing import Annotated

import torch.nn.functional as F
from torch import Tensor, nn

from assay.core.config.fields import NonNegative, Tunable
from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.bandit.method import BanditLearner, BanditMethod
from assay.model_managers.losses import conservative_penalty, pick, sparsity_penalty
from assay.model_managers.networks import per_action_network
from assay.nets.learner import replayable
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer


@dataclass(frozen=True, kw_only=True)
class RewardRegression(BanditMethod):
    """A network predicts each action's reward, which it serves as the score. It needs no propensities."""

    cql_weight: Annotated[NonNegative, Tunable(loguniform=(0.003, 0.3))] = 0.0
    """Caution: the weight of the penalty (CQL) on the scores of actions that the log seldom took in a state."""
    sparsity_weight: Annotated[NonNegative, Tunable(loguniform=(0.2, 3.0))] = 1.0
    """The weight of the penalty (group lasso) on each feature that the network uses, to drop irrelevant ones."""

    def build_learner(self, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer) -> BanditLearner:
        return RewardRegressionLearner(self, problem, net_builder, optimizer)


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

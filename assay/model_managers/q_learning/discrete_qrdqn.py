"""Quantile-regression DQN (Dabney et al., 2018): learns the distribution of the return, so it can avoid risk."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from assay.core.config.fields import Count, Positive, Tunable
from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.losses import pick
from assay.model_managers.networks import per_action_network
from assay.model_managers.q_learning.base import DiscreteQManager, DiscreteQParameters, QLearner
from assay.nets.learner import replayable
from assay.nets.networks import AnyQNetBuilder, Dueling
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


@dataclass(frozen=True, kw_only=True)
class QRDQNParameters(DiscreteQParameters):
    """The settings of `DiscreteQRDQN`."""

    num_atoms: Annotated[Count, Field(ge=2), Tunable(shapes_network=True)] = 20
    """The number of quantiles."""
    cvar_level: Annotated[Positive, Field(le=1)] = 1.0
    """An action's score is the mean of this worst share of its returns (CVaR). At 1 that is the plain mean."""


@dataclass(frozen=True, kw_only=True)
class DiscreteQRDQN(DiscreteQManager):
    """Q-learning of the return's quantiles, for named actions where bad outcomes matter more than the mean says."""

    trainer_param: QRDQNParameters = field(default_factory=QRDQNParameters)
    """The algorithm's settings."""
    net_builder: AnyQNetBuilder = field(default_factory=Dueling)
    """The network of quantiles."""

    def build_learner(self, problem: Problem) -> "QRDQNLearner":
        return QRDQNLearner(self, problem)

    def build_serving_modules(
        self, learner: "QRDQNLearner", problem: Problem, options: ServingOptions
    ) -> dict[str, ServingModule]:
        scorer = nn.Sequential(learner.quantiles, learner.score, learner.scale.restoring_layer())
        return {"default_model": discrete_policy(scorer, problem, options)}


class LowerTailMean(nn.Module):
    """[B, A, K] -> [B, A]: the mean of the lowest `share` of K quantiles."""

    weights: Tensor

    def __init__(self, count: int, share: float) -> None:
        super().__init__()
        included = (share * count - torch.arange(count)).clamp(0, 1)
        self.register_buffer("weights", included / included.sum(), persistent=False)

    def forward(self, quantiles: Tensor) -> Tensor:
        return quantiles @ self.weights


class QRDQNLearner(QLearner):
    levels: Tensor

    def __init__(self, manager: DiscreteQRDQN, problem: Problem) -> None:
        super().__init__(manager.trainer_param, problem)
        self.settings = settings = manager.trainer_param
        self.quantiles = per_action_network(manager.net_builder, problem, settings.num_atoms)
        self.quantiles_target = self.target_of(self.quantiles, settings.rl.target_update_rate)
        count = settings.num_atoms
        self.score = LowerTailMean(count, settings.cvar_level)
        self.register_buffer("levels", (torch.arange(count) + 0.5) / count, persistent=False)
        self.optimize(settings.optimizer.for_rows(problem.rows), self.quantiles)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        settings = self.settings
        with torch.no_grad():
            following = self.quantiles_target(batch.next_state)  # [B, A, K]
            choosing = self.quantiles(batch.next_state) if settings.double_q_learning else following
            next_action = self.choose_next_action(self.score(choosing), batch)
            target = self.scale.bellman_target(
                batch.reward.unsqueeze(1), batch.discount.unsqueeze(1), pick(following, next_action)
            )

        quantiles = self.quantiles(batch.state)
        logged = pick(quantiles, batch.action)  # [B, K]
        self.record_q(logged)
        # Twice the pinball loss is |error| + (2 * level - 1) * error. Only its first part needs every pair.
        distance = (target.unsqueeze(1) - logged.unsqueeze(2)).abs().mean()
        tilt = ((2 * self.levels - 1) * (target.mean(1, keepdim=True) - logged)).mean()
        q = quantiles.mean(2)  # [B, A]
        # Quantiles alone miss a rare, large reward, and hold the outer ones too weakly to withstand the penalty.
        losses = {"td": distance + tilt, "mean": F.mse_loss(pick(q, batch.action), target.mean(1))}
        return losses | self.penalties(self.quantiles, q, target.mean(1), batch)

"""The learner of `DiscreteQRDQN` (Dabney et al., 2018)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.learners.losses import pick
from assay.model_managers.learners.networks import per_action_network
from assay.model_managers.learners.q_learning.base import QLearner
from assay.model_managers.q_learning.discrete_qrdqn import DiscreteQRDQN
from assay.nets.learner import replayable
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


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

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        scorer = nn.Sequential(self.quantiles, self.score, self.scale.restoring_layer())
        return {"default_model": discrete_policy(scorer, problem, options)}

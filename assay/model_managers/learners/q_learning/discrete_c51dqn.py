"""The learner of `DiscreteC51DQN` (Bellemare et al., 2017)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.learners.losses import pick
from assay.model_managers.learners.networks import per_action_network
from assay.model_managers.learners.q_learning.base import QLearner
from assay.model_managers.q_learning.discrete_c51dqn import DiscreteC51DQN
from assay.nets.learner import replayable
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


class Support(nn.Module):
    """K evenly spaced returns. As a layer it takes logits [..., K] to their mean return [...]."""

    atoms: Tensor

    def __init__(self, low: float, high: float, count: int) -> None:
        super().__init__()
        self.low, self.spacing = low, (high - low) / (count - 1)
        self.register_buffer("atoms", torch.linspace(low, high, count), persistent=False)

    def forward(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1) @ self.atoms

    def project(self, returns: Tensor, chances: Tensor) -> Tensor:
        """[B, K]: each return's chance, shared between the two atoms around it so that the mean stays."""
        last = len(self.atoms) - 1
        position = ((returns - self.low) / self.spacing).clamp(0, last)
        below = position.long().clamp_max(last - 1)
        to_above = chances * (position - below)
        return (
            torch.zeros_like(to_above).scatter_add_(1, below, chances - to_above).scatter_add_(1, below + 1, to_above)
        )


class C51Learner(QLearner):
    def __init__(self, manager: DiscreteC51DQN, problem: Problem) -> None:
        super().__init__(manager.trainer_param, problem)
        self.settings = settings = manager.trainer_param
        self.logits = per_action_network(manager.net_builder, problem, settings.num_atoms)
        self.logits_target = self.target_of(self.logits, settings.rl.target_update_rate)
        self.support = Support(*settings.return_range(problem), settings.num_atoms)
        self.optimize(settings.optimizer.for_rows(problem.rows), self.logits)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        settings, support = self.settings, self.support
        with torch.no_grad():
            following = self.logits_target(batch.next_state)  # [B, A, K]
            choosing = self.logits(batch.next_state) if settings.double_q_learning else following
            next_action = self.choose_next_action(support(choosing), batch)
            returns = self.scale.bellman_target(batch.reward.unsqueeze(1), batch.discount.unsqueeze(1), support.atoms)
            target = support.project(returns, pick(following, next_action).softmax(1))

        logits = self.logits(batch.state)
        q = support(logits)  # [B, A]
        self.record_q(pick(q, batch.action))
        losses = {"td": F.cross_entropy(pick(logits, batch.action), target)}
        return losses | self.penalties(self.logits, q, target @ support.atoms, batch)

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        scorer = nn.Sequential(self.logits, self.support, self.scale.restoring_layer())
        return {"default_model": discrete_policy(scorer, problem, options)}

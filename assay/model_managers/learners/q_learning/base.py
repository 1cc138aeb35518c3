"""What the Q-learners share: caution about actions that the log says little of."""

import torch
from torch import Tensor, nn

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.learners.losses import conservative_penalty, forbid, pick, sparsity_penalty
from assay.model_managers.learners.values import ValueLearner
from assay.model_managers.q_learning.base import QLearningParameters
from assay.model_managers.value_scale import ValueScale


class QLearner(ValueLearner):
    """Holds the caution, which fades as training goes on.

    No one degree suits every log. This way the epochs, which compete anyway, range from cautious to bold. And the
    learning rate falls too, so the bold ones leave the cautious policy only where the log keeps pulling them.
    """

    cql_weight: Tensor
    sarsa_share: Tensor

    def __init__(self, settings: QLearningParameters, problem: Problem) -> None:
        super().__init__(ValueScale.of(problem, settings.rl))
        self._settings, self._rows = settings, problem.rows
        for name in ("cql_weight", "sarsa_share"):
            self.register_buffer(name, torch.zeros(()), persistent=False)
        self.before_update()

    def before_update(self) -> None:
        settings, progress = self._settings, self.progress
        self.cql_weight.fill_(settings.cql_weight * settings.final_caution**progress)
        share = settings.sarsa_share * (1 - progress * (1 - settings.final_caution))
        self.sarsa_share.fill_(share if settings.rl.maxq_learning else 1.0)

    def choose_next_action(self, next_scores: Tensor, batch: Batch) -> Tensor:
        """[B]: the best allowed action by `next_scores` [B, A], or in a random share of the rows the logged one."""
        best = forbid(next_scores, batch.next_allowed).argmax(1)
        follows_log = batch.next_action_known & (torch.rand(len(best), device=best.device) < self.sarsa_share)
        return torch.where(follows_log, batch.next_action, best)

    def penalties(self, network: nn.Module, q: Tensor, target: Tensor, batch: Batch) -> dict[str, Tensor]:
        """For the values `q` [B, A] that `network` gave, where the logged action's should be `target` [B]."""
        penalties = {}
        if self._settings.cql_weight:
            penalties["cql"] = self.cql_weight * conservative_penalty(q, batch, self.scale)
        if self.training and (weight := self._settings.sparsity_weight):
            penalties["sparsity"] = weight * sparsity_penalty(network, pick(q, batch.action) - target, self._rows)
        return penalties

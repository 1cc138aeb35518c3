"""The filter of batch-constrained Q-learning (Fujimoto et al., 2019), as a network and as a served policy."""

import math

import torch
from torch import Tensor, nn

from assay.model_managers.q_learning.bcq import BCQConfig
from assay.serving.kinds.discrete import DiscretePolicy
from assay.serving.kinds.finite import as_mask, ranked_last


class FilteredQ(nn.Module):
    """[B, W] -> [B, A]: Q, with unlikely actions moved below all the others.

    The `imitator` gives the logger's odds among the allowed actions, so one that is seldom allowed is not unlikely.
    """

    def __init__(self, q: nn.Module, imitator: nn.Module, config: BCQConfig) -> None:
        super().__init__()
        self.q, self.imitator = q, imitator
        self.log_threshold = math.log(config.drop_threshold)

    def forward(self, state: Tensor, allowed: Tensor | None = None) -> Tensor:
        q, logits = self.q(state), self.imitator(state)
        if allowed is not None:
            logits = torch.where(as_mask(allowed, logits), logits, logits.amin(1, keepdim=True))
        return ranked_last(q, logits < logits.amax(1, keepdim=True) + self.log_threshold)


class FilteredPolicy(DiscretePolicy):
    """Serves a `FilteredQ`, which needs to know what is allowed."""

    def scores(self, state: Tensor, allowed: Tensor | None) -> Tensor:
        return self.network(state, allowed)

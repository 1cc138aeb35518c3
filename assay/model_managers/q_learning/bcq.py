"""The filter of batch-constrained Q-learning (Fujimoto et al., 2019): choose among what the logger might have done."""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from assay.core.config.base import Config
from assay.core.config.fields import Positive, Tunable
from assay.serving.kinds.discrete import DiscretePolicy
from assay.serving.kinds.finite import as_mask, ranked_last


@dataclass(frozen=True, kw_only=True)
class BCQConfig(Config):
    """Passes over actions that the logging policy seldom takes in a state, in the targets and in serving."""

    drop_threshold: Annotated[Positive, Field(le=1), Tunable(uniform=(0.05, 0.6))] = 0.1
    """An action is passed over where its probability is below this share of the likeliest action's."""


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

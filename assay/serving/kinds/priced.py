"""Serving named actions within a budget."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from assay.data.problem import Problem
from assay.policy.allocation import Price
from assay.serving.kinds.discrete import DiscretePolicy
from assay.serving.kinds.finite import ranked_last, supported_mask
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


class FixedCosts(nn.Module):
    """[B, W] -> [B, A]"""

    def __init__(self, by_action: Sequence[float]) -> None:
        super().__init__()
        self.costs = nn.Buffer(torch.tensor([by_action]))

    def forward(self, state: Tensor) -> Tensor:
        return self.costs.expand(state.size(0), -1)


class PricedPolicy(DiscretePolicy):
    """Decides on another `policy`'s scores, less the price of each action's cost. Its `network` gives the costs."""

    def __init__(
        self, policy: ServingModule, costs: nn.Module, price: Price, problem: Problem, options: ServingOptions
    ) -> None:
        super().__init__(costs, problem, options)
        self.policy: Any = policy
        self.reads_state = bool(problem.gaps) or not isinstance(costs, FixedCosts)
        self.prices = nn.Buffer(torch.tensor([price.low, price.high], dtype=torch.float64))
        self.chance_of_low = nn.Buffer(torch.tensor(price.chance_of_low, dtype=torch.float64))
        self.is_mostly_low = price.chance_of_low > 0.5

    def compute(self, columns: Tensor, allowed: Tensor | None = None) -> dict[str, Tensor]:
        gross = self.policy.compute(columns, allowed)["scores"]  # [B, A]
        state = self.preprocessor(columns) if self.reads_state else gross
        costs = self.network(state)
        extra = (costs - costs.amin(1, keepdim=True)).double()  # so that a high price leaves the cheapest their digits
        low, high = gross.double() - self.prices[0] * extra, gross.double() - self.prices[1] * extra
        scores = low if self.is_mostly_low else high
        if self.unsupported is not None:
            unsupported = self.unsupported(state)
            allowed = supported_mask(allowed, unsupported, scores)
            scores = ranked_last(scores, unsupported)
        at_low, at_high = self.head(low, allowed)["probabilities"], self.head(high, allowed)["probabilities"]
        probabilities = at_high + self.chance_of_low * (at_low - at_high)
        return {"scores": scores.float(), "probabilities": probabilities, "gross_scores": gross, "costs": costs}

"""Serving continuous actions: a mean, and the standard deviation of Gaussian exploration as `spread`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from assay.data.problem import Problem
from assay.serving.contracts.continuous import ContinuousContract
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions
from assay.serving.reagent import ActorPredictorWrapper


class ContinuousPolicy(ServingModule):
    """`actor`: [B, W] to [B, D] in [-1, 1]. Callers see actions in the log's units."""

    def __init__(self, actor: nn.Module, problem: Problem, options: ServingOptions) -> None:
        super().__init__(ContinuousContract, actor, problem)
        self.low = nn.Buffer(torch.tensor(problem.schema.action_low, dtype=torch.float64))
        self.high = nn.Buffer(torch.tensor(problem.schema.action_high, dtype=torch.float64))
        # The contract has one spread for all of an action's numbers, so the narrowest range sets it.
        narrowest = min((width for width in (self.high - self.low).tolist() if width > 0), default=0.0)
        self.spread = options.exploration_for(ContinuousContract.kind) * narrowest

    def forward(
        self, numeric: dict[str, Tensor], categorical: dict[str, list[str]], allowed: Tensor | None = None
    ) -> dict[str, Tensor]:
        return self.compute(self.preprocessor.reader(numeric, categorical, allowed))

    def compute(self, columns: Tensor) -> dict[str, Tensor]:
        share = (self.network(self.preprocessor(columns)).double() + 1) / 2
        action = (self.low + share * (self.high - self.low)).clamp(self.low, self.high)
        if self.spread > 0:
            return {"action": action, "spread": torch.full_like(action[:, 0], self.spread)}
        return {"action": action}

    def with_reagent_signature(self, action_order: Sequence[str], options: ServingOptions) -> nn.Module:
        return ActorPredictorWrapper(self)


continuous_policy = ContinuousPolicy  # the name that managers are given

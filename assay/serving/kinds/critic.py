"""Serving a critic, which values continuous actions and chooses none."""

import torch
from torch import Tensor, nn

from assay.data.problem import Problem
from assay.serving.contracts.critic import CriticContract
from assay.serving.modules import ServingModule


class Critic(ServingModule):
    """`critic`: [B, W] and [B, D] in [-1, 1] to [B]. Callers give actions in the log's units."""

    def __init__(self, critic: nn.Module, problem: Problem) -> None:
        super().__init__(CriticContract, critic, problem)
        self.low = nn.Buffer(torch.tensor(problem.schema.action_low, dtype=torch.float64))
        self.high = nn.Buffer(torch.tensor(problem.schema.action_high, dtype=torch.float64))

    def forward(
        self, numeric: dict[str, Tensor], categorical: dict[str, list[str]], action: Tensor
    ) -> dict[str, Tensor]:
        columns = self.preprocessor.reader(numeric, categorical, action)
        if action.dim() != 2 or action.size(0) != columns.size(1) or action.size(1) != len(self.low):
            raise ValueError(f"The critic needs `action`, of shape [B, {len(self.low)}].")
        return self.compute(columns, action)

    def compute(self, columns: Tensor, action: Tensor) -> dict[str, Tensor]:
        width = self.high - self.low
        scaled = torch.where(width > 0, 2 * (action.double() - self.low) / width - 1, 0.0)
        return {"value": self.network(self.preprocessor(columns), scaled.float())}


critic_module = Critic  # the name that managers are given

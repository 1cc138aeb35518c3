"""Serving continuous actions: a mean, and the standard deviation of Gaussian exploration as `spread`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from assay.core.arrays import Flags, Floats
from assay.core.errors import ConfigError
from assay.data.problem import Problem
from assay.policy.policy import Decisions
from assay.serving.contract import Outputs, PolicyContract, as_decisions, positions
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions
from assay.serving.reagent import ActorPredictorWrapper


class ContinuousContract(PolicyContract):
    kind = "continuous"

    def shapes(self, outputs: Outputs, allowed: Tensor) -> dict[str, list[int]]:
        rows = len(allowed)
        return {"action": [rows, len(self.description.actions)]} | ({"spread": [rows]} if "spread" in outputs else {})

    def breach_of_values(self, outputs: Outputs, allowed: Tensor) -> str | None:
        return "`spread` is negative" if "spread" in outputs and (outputs["spread"] < 0).any() else None

    def columns(self, outputs: Outputs, allowed: Flags, noise: Floats | None) -> dict[str, Any]:
        """A draw is clipped to the logged range, as the estimates assume."""
        space, decisions = self.space, as_decisions(outputs)
        if noise is None:
            action = np.asarray(decisions.action)
            further = {} if decisions.spread is None else {"spread": decisions.spread}
        elif decisions.spread is None or not decisions.spread.all():
            raise ConfigError(
                "This policy does not explore, so there is nothing to draw. "
                "Train it with serving_options.exploration, or don't sample."
            )
        else:
            action = space.sample(decisions, noise)
            further = {"action_probability": space.propensity(decisions, action)}
        return dict(zip(self.description.actions, action.T, strict=True)) | further

    def mask_column(self, named: str | None, columns: Collection[str]) -> None:
        if named:
            raise ConfigError(f"The policy's actions are continuous, so '{named}' can't limit them. Leave it out.")

    def to_log(self, outputs: Outputs, logged: list[str]) -> Decisions:
        decisions = as_decisions(outputs)
        return replace(decisions, action=np.asarray(decisions.action)[..., positions(logged, self.description.actions)])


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
        return self.compute(self.preprocessor.reader(numeric, categorical))

    def compute(self, columns: Tensor) -> dict[str, Tensor]:
        share = (self.network(self.preprocessor(columns)).double() + 1) / 2
        action = (self.low + share * (self.high - self.low)).clamp(self.low, self.high)
        if self.spread > 0:
            return {"action": action, "spread": torch.full_like(action[:, 0], self.spread)}
        return {"action": action}

    def with_reagent_signature(self, action_order: Sequence[str], options: ServingOptions) -> nn.Module:
        return ActorPredictorWrapper(self)


continuous_policy = ContinuousPolicy  # the name that managers are given

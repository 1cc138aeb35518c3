"""The contract of continuous actions: a mean, and the standard deviation of Gaussian exploration as `spread`."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from assay.core.arrays import Flags, Floats
from assay.core.errors import ConfigError
from assay.policy.policy import Decisions
from assay.serving.contracts.base import PolicyContract, as_decisions, positions
from assay.serving.runtimes.base import Outputs


class ContinuousContract(PolicyContract):
    kind = "continuous"

    def shapes(self, outputs: Outputs, allowed: Flags) -> dict[str, list[int]]:
        rows = len(allowed)
        return {"action": [rows, len(self.description.actions)]} | ({"spread": [rows]} if "spread" in outputs else {})

    def breach_of_values(self, outputs: Outputs, allowed: Flags) -> str | None:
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

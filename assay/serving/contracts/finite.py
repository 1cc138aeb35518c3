"""What discrete actions and candidates share: scores and probabilities [B, A], under a mask."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats
from assay.policy.policy import Decisions
from assay.policy.states import States
from assay.serving.contracts.base import TOLERANCE, PolicyContract
from assay.serving.runtimes.base import Outputs


class FiniteContract(PolicyContract):
    def further_inputs(self, states: States) -> dict[str, NDArray[Any]]:
        return {"allowed": states.allowed}

    def shapes(self, outputs: Outputs, allowed: Flags) -> dict[str, list[int]]:
        return {"scores": list(allowed.shape), "probabilities": list(allowed.shape)}

    def breach_of_values(self, outputs: Outputs, allowed: Flags) -> str | None:
        probabilities = outputs["probabilities"].astype(float)
        if (probabilities < 0).any():
            return "a probability is negative"
        if (probabilities[~allowed] != 0).any():
            return "a forbidden action has a probability above 0"
        if (np.abs(probabilities.sum(1) - 1) > TOLERANCE)[allowed.any(1)].any():
            return "a row's probabilities don't sum to 1"
        return None

    def test_cases(self, probe: States) -> dict[str, States]:
        draws = np.random.default_rng(0).random(probe.allowed.shape) * probe.allowed
        fewer = probe.allowed & (draws >= draws.max(1, keepdims=True) / 2)
        return super().test_cases(probe) | {"rows that forbid some actions": replace(probe, allowed=fewer)}

    def choose(
        self, probabilities: Floats, allowed: Flags, noise: Floats | None
    ) -> tuple[pa.Array, dict[str, pa.Array]]:
        """The position of each row's action, and the column of a draw's probability. Null where none is allowed."""
        space, decisions, stuck = self.space, Decisions(probabilities), ~allowed.any(1)
        chosen = probabilities.argmax(1) if noise is None else space.sample(decisions, noise)
        chance = pa.array(space.propensity(decisions, chosen), mask=stuck)
        return pa.array(chosen, mask=stuck), {} if noise is None else {"action_probability": chance}

    def mask_column(self, named: str | None, columns: Collection[str]) -> str | None:
        if named is not None:
            return named or None
        usual = "possible_actions" if self.description.possible_actions is None else self.description.possible_actions
        names = {usual, usual.partition(".")[0], "_".join(usual.split())}  # it may be an entry of a struct
        return usual if {name.strip().lower() for name in names} & {name.strip().lower() for name in columns} else None

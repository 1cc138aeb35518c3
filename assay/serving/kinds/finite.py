"""What discrete actions and candidates share: scores and probabilities [B, A], under a mask."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from assay.core.arrays import Flags, Floats
from assay.policy.action_spaces.base import ActionKind
from assay.policy.policy import Decisions
from assay.policy.states import States
from assay.serving.contract import TOLERANCE, Outputs, PolicyContract
from assay.serving.options import ServingOptions


def as_mask(allowed: Tensor, scores: Tensor) -> Tensor:
    if allowed.shape != scores.shape:
        raise ValueError(f"`allowed` should have the shape {list(scores.shape)}, not {list(allowed.shape)}.")
    return allowed.to(torch.bool)


def ranked_last(scores: Tensor, last: Tensor) -> Tensor:
    """Scores [B, A] in which those marked `last` lie below all the others, and keep their order among themselves."""
    return scores - last.to(scores.dtype) * (scores.amax(1, keepdim=True) - scores.amin(1, keepdim=True) + 1)


class ProbabilityHead(nn.Module):
    """From scores [B, A] to probabilities. A forbidden action gets exactly 0, also where none is allowed."""

    def __init__(self, options: ServingOptions, kind: ActionKind) -> None:
        super().__init__()
        self.exploration = options.exploration_for(kind)
        self.temperature = options.temperature or 0.0
        self.never = nn.Buffer(torch.tensor(-math.inf))

    def forward(self, scores: Tensor, allowed: Tensor | None) -> dict[str, Tensor]:
        if allowed is None:
            probabilities = self._exploit(scores).add_(self.exploration / scores.size(1))
        else:
            mask = as_mask(allowed, scores)
            exploiting = self._exploit(torch.where(mask, scores, self.never))
            share = mask.double()
            probabilities = exploiting.addcdiv_(share, share.sum(1, keepdim=True), value=self.exploration).nan_to_num_()
        return {"scores": scores, "probabilities": probabilities}

    def _exploit(self, scores: Tensor) -> Tensor:
        if self.temperature > 0:
            return (scores.double() / self.temperature).softmax(1) * (1 - self.exploration)
        best = scores.argmax(1, keepdim=True)
        return torch.zeros_like(scores, dtype=torch.float64).scatter_(1, best, 1 - self.exploration)


class FiniteContract(PolicyContract):
    def further_inputs(self, states: States) -> dict[str, Tensor]:
        return {"allowed": torch.tensor(states.allowed)}

    def shapes(self, outputs: Outputs, allowed: Tensor) -> dict[str, list[int]]:
        return {"scores": list(allowed.shape), "probabilities": list(allowed.shape)}

    def breach_of_values(self, outputs: Outputs, allowed: Tensor) -> str | None:
        probabilities = outputs["probabilities"].double()
        if (probabilities < 0).any():
            return "a probability is negative"
        if (probabilities[~allowed] != 0).any():
            return "a forbidden action has a probability above 0"
        if ((probabilities.sum(1) - 1).abs() > TOLERANCE)[allowed.any(1)].any():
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

"""What the modules of discrete actions and of candidates share: from scores [B, A] to probabilities, under a mask."""

import math

import torch
from torch import Tensor, nn

from assay.policy.action_spaces.base import ActionKind
from assay.serving.options import ServingOptions


def as_mask(allowed: Tensor, scores: Tensor) -> Tensor:
    if allowed.shape != scores.shape:
        raise ValueError(f"`allowed` should have the shape {list(scores.shape)}, not {list(allowed.shape)}.")
    return allowed.to(torch.bool)


def supported_mask(allowed: Tensor | None, unsupported: Tensor, scores: Tensor) -> Tensor:
    """The allowed actions that aren't `unsupported`. A row that allows nothing else keeps its mask."""
    mask = torch.ones_like(unsupported) if allowed is None else as_mask(allowed, scores)
    supported = mask & ~unsupported
    return supported | (mask & ~supported.any(1, keepdim=True))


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

"""Serving modules: a trained network between the preprocessor and a head, under the serving contract.

`forward` is the contract's call. It only gathers raw values by name for `compute`, which takes tensors alone
and so can be exported in any format.
"""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn

from assay.data.problem import Problem
from assay.features.normalization import ACTION, STATE
from assay.features.preprocessor import Preprocessor
from assay.policy.policy import Policy
from assay.policy.states import States
from assay.serving.calls import as_decisions, further_inputs, in_pieces
from assay.serving.description import Description, ModuleKind
from assay.serving.options import ServingOptions
from assay.serving.support import Unsupported


class ServingModule(nn.Module):
    """Holds its own copy of the network, on the CPU and in eval mode, so that training can go on."""

    __jit_ignored_attributes__ = ("description",)
    compute: Any
    """Each subclass's method: raw columns [F, B], then its `further_inputs`, to the contract's outputs."""

    def __init__(self, kind: ModuleKind, network: nn.Module, problem: Problem) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).to("cpu", torch.float32).requires_grad_(False)
        self.preprocessor = Preprocessor(problem.normalization[STATE])
        self.description = Description.of(kind, problem)
        self.eval()

    def as_policy(self) -> Policy:
        def call(states: States) -> dict[str, Tensor]:
            return self.compute(self.preprocessor.reader.read(states), **further_inputs(self.description, states))

        return lambda states: as_decisions(in_pieces(call, states))


def as_mask(allowed: Tensor, scores: Tensor) -> Tensor:
    if allowed.shape != scores.shape:
        raise ValueError(f"`allowed` should have the shape {list(scores.shape)}, not {list(allowed.shape)}.")
    return allowed.to(torch.bool)


def ranked_last(scores: Tensor, last: Tensor) -> Tensor:
    """Scores [B, A] in which those marked `last` lie below all the others, and keep their order among themselves."""
    return scores - last.to(scores.dtype) * (scores.amax(1, keepdim=True) - scores.amin(1, keepdim=True) + 1)


class Choice(nn.Module):
    """From scores [B, A] to probabilities. A forbidden action gets exactly 0, also where none is allowed."""

    def __init__(self, options: ServingOptions) -> None:
        super().__init__()
        self.exploration = options.exploration_for("discrete")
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


class DiscretePolicy(ServingModule):
    """It gives no probability to an action that the logger didn't try in such a state, not even to explore."""

    def __init__(self, scorer: nn.Module, problem: Problem, options: ServingOptions) -> None:
        super().__init__("discrete", scorer, problem)
        self.choice = Choice(options)
        self.unsupported = Unsupported(problem.gaps, problem.schema.actions) if problem.gaps else None

    def forward(
        self, numeric: dict[str, Tensor], categorical: dict[str, list[str]], allowed: Tensor | None = None
    ) -> dict[str, Tensor]:
        return self.compute(self.preprocessor.reader(numeric, categorical), allowed)

    def compute(self, columns: Tensor, allowed: Tensor | None = None) -> dict[str, Tensor]:
        state = self.preprocessor(columns)
        scores = self.scores(state, allowed)
        if self.unsupported is not None:
            untried = self.unsupported(state)
            mask = torch.ones_like(untried) if allowed is None else as_mask(allowed, scores)
            tried = mask & ~untried
            # The scores fall too, for a caller that takes the highest. A row that allows nothing else keeps its mask.
            return self.choice(ranked_last(scores, untried), tried | (mask & ~tried.any(1, keepdim=True)))
        return self.choice(scores, allowed)

    def scores(self, state: Tensor, allowed: Tensor | None) -> Tensor:
        return self.network(state)


class ParametricPolicy(ServingModule):
    def __init__(self, scorer: nn.Module, problem: Problem, options: ServingOptions) -> None:
        super().__init__("parametric", scorer, problem)
        self.action_preprocessor = Preprocessor(problem.normalization[ACTION])
        self.choice = Choice(options)

    def forward(
        self,
        numeric: dict[str, Tensor],
        categorical: dict[str, list[str]],
        allowed: Tensor | None = None,
        candidates: Tensor | None = None,
    ) -> dict[str, Tensor]:
        columns = self.preprocessor.reader(numeric, categorical)
        rows, features = columns.size(1), self.action_preprocessor.reader.width
        if candidates is None or candidates.dim() != 3 or candidates.size(0) != rows or candidates.size(2) != features:
            raise ValueError(f"The policy needs `candidates`, of shape [B, A, {features}].")
        return self.compute(columns, allowed, candidates)

    def compute(self, columns: Tensor, allowed: Tensor | None, candidates: Tensor) -> dict[str, Tensor]:
        scores = self.network(self.preprocessor(columns), self.action_preprocessor.candidates(candidates))
        return self.choice(scores, allowed)


class _InLoggedRange(ServingModule):
    """Networks see continuous actions in [-1, 1], and callers see them in the log's units."""

    def __init__(self, kind: ModuleKind, network: nn.Module, problem: Problem) -> None:
        super().__init__(kind, network, problem)
        self.low = nn.Buffer(torch.tensor(problem.schema.action_low, dtype=torch.float64))
        self.high = nn.Buffer(torch.tensor(problem.schema.action_high, dtype=torch.float64))


class ContinuousPolicy(_InLoggedRange):
    def __init__(self, actor: nn.Module, problem: Problem, options: ServingOptions) -> None:
        super().__init__("continuous", actor, problem)
        # The contract has one spread for all of an action's numbers, so the narrowest range sets it.
        narrowest = min((width for width in (self.high - self.low).tolist() if width > 0), default=0.0)
        self.spread = options.exploration_for("continuous") * narrowest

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


class Critic(_InLoggedRange):
    def forward(
        self, numeric: dict[str, Tensor], categorical: dict[str, list[str]], action: Tensor
    ) -> dict[str, Tensor]:
        columns = self.preprocessor.reader(numeric, categorical)
        if action.dim() != 2 or action.size(0) != columns.size(1) or action.size(1) != len(self.low):
            raise ValueError(f"The critic needs `action`, of shape [B, {len(self.low)}].")
        return self.compute(columns, action)

    def compute(self, columns: Tensor, action: Tensor) -> dict[str, Tensor]:
        width = self.high - self.low
        scaled = torch.where(width > 0, 2 * (action.double() - self.low) / width - 1, 0.0)
        return {"value": self.network(self.preprocessor(columns), scaled.float())}


def discrete_policy(scorer: nn.Module, problem: Problem, options: ServingOptions) -> ServingModule:
    """`scorer`: [B, W] to [B, A]."""
    return DiscretePolicy(scorer, problem, options)


def continuous_policy(actor: nn.Module, problem: Problem, options: ServingOptions) -> ServingModule:
    """`actor`: [B, W] to [B, D] in [-1, 1]."""
    return ContinuousPolicy(actor, problem, options)


def parametric_policy(scorer: nn.Module, problem: Problem, options: ServingOptions) -> ServingModule:
    """`scorer`: [B, W] and [B, A, F] to [B, A]."""
    return ParametricPolicy(scorer, problem, options)


def critic_module(critic: nn.Module, problem: Problem) -> ServingModule:
    """`critic`: [B, W] and [B, D] in [-1, 1] to [B]."""
    return Critic("critic", critic, problem)

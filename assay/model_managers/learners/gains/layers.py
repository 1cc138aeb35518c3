"""The fitted models as tensors, which is how they are stored and served."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from assay.core.arrays import Floats

Conjunction = tuple[tuple[int, bool, float], ...]
"""Tests that must all hold: an input, whether it lies above the threshold rather than at most at it, and that."""
_RULES_IN_A_BLOCK = 768
"""Bounds the memory of a call, which takes a few bytes for each of these and each row."""


class Predictors(nn.Module):
    """[B, W] -> [I, B]: the dense values, then 1 where an embedded category has a given slot."""

    def __init__(self, dense: int) -> None:
        super().__init__()
        self.dense = dense
        self.columns: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.int64))
        self.slots: Tensor = nn.Buffer(torch.zeros(0, 1))

    def forward(self, state: Tensor) -> Tensor:
        values = state.t()
        if self.columns.size(0) == 0:
            return values[: self.dense].contiguous()
        return torch.cat([values[: self.dense], (values.index_select(0, self.columns) == self.slots).to(state.dtype)])


class Additive(nn.Module):
    """[I, B] -> [K, B]: a constant, a linear part, and the values of the rules that hold.

    A tree with L leaves is L - 1 rules (Friedman and Popescu, 2008), and trees that share a rule pay for it once.
    """

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.constant: Tensor = nn.Buffer(torch.zeros(outputs, 1))
        self.slopes: Tensor = nn.Buffer(torch.zeros(outputs, 0))
        self.tested: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.int64))  # [T] inputs
        self.thresholds: Tensor = nn.Buffer(torch.zeros(0, 1))
        # [blocks, depth, rules]: the tests that a rule needs to pass. Past T they count those that it needs to fail.
        self.needs: Tensor = nn.Buffer(torch.zeros(0, 0, 0, dtype=torch.int64))
        self.values: Tensor = nn.Buffer(torch.zeros(0, outputs, 0))

    def forward(self, inputs: Tensor) -> Tensor:
        total = self.constant.expand(-1, inputs.size(1))
        if self.slopes.size(1) > 0:
            total = total + self.slopes @ inputs
        if self.needs.size(0) > 0:
            passes = inputs.index_select(0, self.tested) > self.thresholds
            outcomes = torch.cat([passes, ~passes])
            for block in range(self.needs.size(0)):
                needs = self.needs[block]
                holds = outcomes.index_select(0, needs[0])
                for level in range(1, needs.size(0)):
                    holds = holds & outcomes.index_select(0, needs[level])
                total = total + self.values[block] @ holds.to(inputs.dtype)
        return total


class Terms:
    """An `Additive` in the making. Terms add up, so that a mean or a blend of models is one model."""

    def __init__(self, outputs: int, inputs: int) -> None:
        self.constant, self.slopes = np.zeros(outputs), np.zeros((outputs, inputs))
        self.rules: dict[tuple[Conjunction, int], float] = {}
        """By conjunction and output."""

    def add(self, others: Sequence["Terms"], weight: float) -> "Terms":
        """Add their mean, times `weight`."""
        for other in others if weight else ():
            share = weight / len(others)
            self.constant += share * other.constant
            self.slopes += share * other.slopes
            for key, value in other.rules.items():
                self.rules[key] = self.rules.get(key, 0.0) + share * value
        return self

    def layer(self) -> Additive:
        layer = Additive(len(self.constant))
        layer.constant = _floats(self.constant[:, None])
        layer.slopes = _floats(self.slopes if self.slopes.any() else self.slopes[:, :0])
        if not self.rules:
            return layer
        rules = _numbered(rule for rule, _ in self.rules)
        tests = _numbered((column, threshold) for rule in rules for column, _, threshold in rule)
        blocks, depth = -(-len(rules) // _RULES_IN_A_BLOCK), max(map(len, rules))
        count = blocks * -(-len(rules) // blocks)
        needs, values = np.zeros((count, depth), np.int64), np.zeros((count, len(self.constant)))
        for rule, place in rules.items():  # a short rule repeats its tests
            own = [tests[column, threshold] + len(tests) * (not above) for column, above, threshold in rule]
            needs[place] = (own * depth)[:depth]
        for (rule, output), value in self.rules.items():
            values[rules[rule], output] = value
        layer.tested = torch.tensor([column for column, _ in tests])
        layer.thresholds = torch.tensor([[threshold] for _, threshold in tests], dtype=torch.float32)
        layer.needs = torch.from_numpy(needs.reshape(blocks, -1, depth).swapaxes(1, 2).copy())
        layer.values = _floats(values.reshape(blocks, count // blocks, -1).swapaxes(1, 2))
        return layer


class Gains(nn.Module):
    """[B, W] -> [B, A]: what each action should earn above the logger's mean in that state, in the reward's units."""

    def __init__(self, dense: int, actions: int) -> None:
        super().__init__()
        self.inputs, self.relative, self.log_spread = Predictors(dense), Additive(actions), Additive(1)
        self.spread_range: Tensor = nn.Buffer(torch.ones(2))

    def forward(self, state: Tensor) -> Tensor:
        inputs = self.inputs(state)
        spread = self.log_spread(inputs).exp().clamp(self.spread_range[0], self.spread_range[1])
        return (spread * self.relative(inputs)).t()


class WithNetworks(nn.Module):
    """[B, W] -> [B, A]: `gains`, plus `weight` times what the networks' sum says each action earns above the rest."""

    def __init__(self, gains: Gains, networks: Sequence[nn.Module], weight: float) -> None:
        super().__init__()
        self.gains, self.networks, self.weight = gains, nn.ModuleList(networks), weight

    def forward(self, state: Tensor) -> Tensor:
        values = torch.stack([network(state) for network in self.networks]).sum(0)
        return self.gains(state) + self.weight * (values - values.mean(1, keepdim=True))


def _numbered(keys: Iterable[Any]) -> dict[Any, int]:
    return {key: place for place, key in enumerate(dict.fromkeys(keys))}


def _floats(values: Floats) -> Tensor:
    return torch.tensor(np.ascontiguousarray(values), dtype=torch.float32)

"""Expectations over a policy's actions, from a few weighted actions in each state."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from assay.core.arrays import Floats, Integers
from assay.evaluation.samples.sample import Sample
from assay.policy.policy import Policy
from assay.policy.states import States

_CELLS_A_BLOCK = 2**17


@dataclass(frozen=True)
class Quadrature:
    """`ActionSpace.quadrature` in each of S states, with its M actions encoded."""

    codes: Tensor
    """[S, M, F]"""
    weight: Floats
    """[S, M]"""
    logged_probability: Floats | None = None
    """[N]: the chance of the logged action; None for continuous actions."""

    def mean(self, states: Integers, function: Callable[[Integers, Tensor], NDArray[Any]]) -> NDArray[Any]:
        """The expectation over actions of `function(states, codes)`, which gives a number or a row for each state."""
        total = 0
        for column, weight in enumerate(self.weight[states].T):
            if column == 0 or weight.any():
                values = function(states, self.codes[states, column])
                total = total + (values.T * weight.astype(values.dtype)).T
        return np.asarray(total)


def blocks(states: States) -> Iterator[slice]:
    """Slices that keep a table of states by actions small."""
    size = max(_CELLS_A_BLOCK // max(states.allowed.shape[1], 8), 1)
    return (slice(start, start + size) for start in range(0, len(states), size))


def quadrature_of(policy: Policy, sample: Sample, seed: int) -> Quadrature:
    episodes, space, rng = sample.episodes, sample.encoder.space, np.random.default_rng(seed)
    parts = []
    for block in blocks(episodes.states):
        decisions = policy(episodes.states.take(block))
        nodes = space.quadrature(decisions, 1 if sample.memory else 2, rng)
        parts.append((*nodes, space.probability(decisions, episodes.action[block])))
    actions, weights, logged = zip(*parts, strict=True)
    codes = sample.encoder.actions(episodes.states, np.concatenate(actions))
    return Quadrature(codes, np.concatenate(weights), None if logged[0] is None else np.concatenate(logged))


def logged_actions(sample: Sample) -> Quadrature:
    """For the N rows only."""
    return Quadrature(sample.codes[:, None], np.ones((len(sample.episodes), 1)))

"""Expectations over a policy's actions, from a few weighted actions in each state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from assay.core.arrays import Floats, Integers
from assay.evaluation.models.ensemble import gather
from assay.evaluation.samples.sample import Sample
from assay.policy.blocks import blocks, places_in
from assay.policy.policy import Policy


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
        """The expectation over actions of `function(states, codes)`: a number or a row for each of `states` [...]."""
        weights, codes = self.weight[states].T, gather(self.codes, states)

        def term(node: int) -> NDArray[Any]:
            values = function(states, codes[..., node, :])
            return (values.T * weights[node].astype(values.dtype)).T

        total = term(0)
        for node in range(1, len(weights)):
            if weights[node].any():
                total += term(node)
        return total


def quadrature_of(policy: Policy, sample: Sample, seed: int) -> Quadrature:
    episodes, space, rng = sample.episodes, sample.encoder.space, np.random.default_rng(seed)
    states, pieces, parts = episodes.states, blocks(episodes.states), []
    logged = np.zeros_like(episodes.action, shape=(len(states), *episodes.action.shape[1:]))
    logged[: len(episodes)] = episodes.action
    for block in pieces:
        decisions = policy(states.take(block))
        nodes = space.quadrature(decisions, 1 if sample.memory else 2, rng)
        parts.append((*nodes, space.probability(decisions, logged[block])))
    (actions, weights, chances), places = zip(*parts, strict=True), places_in(pieces, states)
    chance = None if chances[0] is None else np.concatenate(chances)[places[: len(episodes)]]
    codes = sample.encoder.actions(states, np.concatenate(actions)[places])
    return Quadrature(codes, np.concatenate(weights)[places], chance)


def logged_actions(sample: Sample) -> Quadrature:
    """For the N rows only."""
    return Quadrature(sample.codes[:, None], np.ones((len(sample.episodes), 1)))

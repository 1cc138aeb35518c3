"""What a policy does in a log's states, boiled down to a few weighted actions each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from assay.core.arrays import Floats, Integers
from assay.data.schema import LogSchema
from assay.evaluation.models.reward import RewardModel
from assay.evaluation.sample import Sample
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States

_CELLS_A_BLOCK = 2**17
_PROBE_ROWS = 500


@dataclass(frozen=True)
class Choices:
    """In each of S states, M actions whose weighted mean of anything is unbiased for the policy's own.

    So the cost of an expectation doesn't grow with the number of actions.
    """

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


def choices_of(policy: Policy, sample: Sample, seed: int) -> Choices:
    episodes, rng = sample.episodes, np.random.default_rng(seed)
    actions, weights, logged = [], [], []
    action: NDArray[Any]
    for block in blocks(episodes.states):
        decisions = policy(episodes.states.take(block))
        if decisions.probabilities is None:
            action, weight = _mirrored_draws(decisions, sample.encoder.schema, rng)
        else:
            action, weight = _likeliest_and_one_more(decisions.probabilities, 1 if sample.memory else 2, rng)
            taken = episodes.action[block]
            logged.append(decisions.probabilities[np.arange(len(taken)), taken])
        actions.append(action)
        weights.append(weight)
    codes = sample.encoder.actions(episodes.states, np.concatenate(actions))
    return Choices(codes, np.concatenate(weights), np.concatenate(logged) if logged else None)


def logged_choices(sample: Sample) -> Choices:
    """For the N rows only."""
    return Choices(sample.codes[:, None], np.ones((len(sample.episodes), 1)))


def logger_choices(behaviour: Policy, sample: Sample, seed: int) -> Choices:
    """The logged actions, and `behaviour`'s in next states that are no rows."""
    fitted, rows = choices_of(behaviour, sample, seed), len(sample.episodes)
    fitted.codes[:rows] = sample.codes[:, None]
    return Choices(fitted.codes, fitted.weight)


def mean_rewards(model: RewardModel, sample: Sample) -> Floats:
    """[A]: the reward that `model` expects of each discrete action, over the logged states that allow it."""
    rows = np.arange(0, len(sample.episodes), max(len(sample.episodes) // _PROBE_ROWS, 1))
    states = sample.episodes.states.take(rows)
    means = np.full(states.allowed.shape[1], -np.inf)
    for action in np.flatnonzero(states.allowed.any(0)):
        codes = sample.encoder.actions(states, np.full((len(rows), 1), action))[:, 0]
        means[action] = model.rewards(sample.inputs(rows, codes))[:, states.allowed[:, action]].mean()
    return means


def pick(chances: Floats, luck: Floats) -> Integers:
    """[...]: a column of `chances` [..., A], which need not sum to 1, for each uniform number in `luck`."""
    cumulative = chances.cumsum(-1)
    return (cumulative > luck[..., None] * cumulative[..., -1:]).argmax(-1)


def explored(decisions: Decisions, noise: Floats, schema: LogSchema) -> Floats:
    """[S, D]: continuous actions under standard normal `noise`, kept within the logged range."""
    assert decisions.action is not None
    spread = 0 if decisions.spread is None else decisions.spread.reshape(len(noise), -1)
    return (decisions.action + spread * noise).clip(schema.action_low, schema.action_high)


def _likeliest_and_one_more(probabilities: Floats, count: int, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """The `count` likeliest actions with their own chances, and one draw that stands for all the others."""
    others, rows = probabilities.copy(), np.arange(len(probabilities))
    actions, weights = [], []
    for _ in range(count):
        actions.append(others.argmax(1))
        weights.append(others[rows, actions[-1]])
        others[rows, actions[-1]] = 0
    drawn = pick(others, rng.random(len(rows)))
    return np.stack([*actions, drawn], 1), np.stack([*weights, others.sum(1)], 1)


def _mirrored_draws(decisions: Decisions, schema: LogSchema, rng: np.random.Generator) -> tuple[Floats, Floats]:
    assert decisions.action is not None
    noise = rng.normal(size=decisions.action.shape)
    signs = [1] if decisions.spread is None else [1, -1]
    action = np.stack([explored(decisions, sign * noise, schema) for sign in signs], 1)
    return action, np.full(action.shape[:2], 1 / len(signs))

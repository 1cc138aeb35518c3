"""The mathematics of choosing one column of `States.allowed`, which discrete actions and candidates share."""

import numpy as np

from assay.core.arrays import Flags, Floats, Integers
from assay.policy.action_spaces.base import Actions, ActionSpace
from assay.policy.policy import Decisions
from assay.policy.states import States


class FiniteSpace(ActionSpace):
    default_exploration = 0.05

    def normalized(self, action: Actions) -> Actions:
        return action

    def noise(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.random(count)

    def sample(self, decisions: Decisions, noise: Floats) -> Actions:
        return inverse_cdf(probabilities_of(decisions), noise)

    def quadrature(self, decisions: Decisions, exact: int, rng: np.random.Generator) -> tuple[Actions, Floats]:
        """One draw stands for all the other actions."""
        others = probabilities_of(decisions).copy()
        rows, actions, weights = np.arange(len(others)), [], []
        for _ in range(exact):
            actions.append(others.argmax(1))
            weights.append(others[rows, actions[-1]])
            others[rows, actions[-1]] = 0
        drawn = inverse_cdf(others, self.noise(rng, len(rows)))
        return np.stack([*actions, drawn], 1), np.stack([*weights, others.sum(1)], 1)

    def probability(self, decisions: Decisions, action: Actions) -> Floats:
        return np.asarray(probabilities_of(decisions)[np.arange(len(action)), action])

    def logged_probability(self, propensity: Floats | None) -> Floats | None:
        return propensity

    def distance(self, one: Decisions, other: Decisions) -> Floats:
        """The total variation distance."""
        return np.asarray(np.abs(probabilities_of(one) - probabilities_of(other)).sum(1) / 2)

    def changed(self, decisions: Decisions, action: Actions, propensity: Floats | None, tolerance: float) -> Floats:
        """With propensities its mean is the total variation distance, so a random logger doesn't differ from itself."""
        chance = self.probability(decisions, action)
        return np.maximum(1 - (chance if propensity is None else chance / propensity), 0)

    def exploration(self, decisions: Decisions, states: States) -> float:
        """The chance of a random action that would leave the favourite as often."""
        most = (1 - 1 / states.option_counts).mean()
        return float((1 - probabilities_of(decisions).max(1)).mean() / most) if most else 0.0

    def with_exploration(self, decisions: Decisions, states: States, exploration: float) -> Decisions:
        favourite = np.arange(states.allowed.shape[1]) == probabilities_of(decisions).argmax(1)[:, None]
        return Decisions(probabilities=(1 - exploration) * favourite + exploration * _uniform(states.allowed))

    def certain(self, action: Actions, states: States) -> Decisions:
        chosen = states.allowed & (action[:, None] == np.arange(states.allowed.shape[1]))
        return Decisions(probabilities=_uniform(np.where(chosen.any(1, keepdims=True), chosen, states.allowed)))


def probabilities_of(decisions: Decisions) -> Floats:
    assert decisions.probabilities is not None
    return decisions.probabilities


def inverse_cdf(chances: Floats, uniform: Floats) -> Integers:
    """[...]: a column of `chances` [..., A], which need not sum to 1, for each `uniform` number."""
    cumulative = chances.cumsum(-1)
    return (cumulative > uniform[..., None] * cumulative[..., -1:]).argmax(-1)


def _uniform(allowed: Flags) -> Floats:
    return allowed / allowed.sum(1, keepdims=True).clip(min=1)

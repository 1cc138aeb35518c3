"""Continuous actions within a logged range, with Gaussian exploration."""

import numpy as np

from assay.core.arrays import Floats
from assay.policy.action_spaces.base import Actions, ActionSpace
from assay.policy.policy import Decisions
from assay.policy.states import States


class ContinuousSpace(ActionSpace):
    kind = "continuous"
    default_exploration = 0.0
    has_scores = False
    can_be_mixed = False

    @property
    def width(self) -> Floats:
        """[D]: of the logged range; 1 for a dimension that never varies."""
        width = np.subtract(self.high, self.low)
        return np.where(width > 0, width, 1)

    def normalized(self, action: Actions) -> Actions:
        """In [-1, 1]. A dimension that never varies becomes 0."""
        return ((2 * action - self.low - self.high) / self.width).clip(-1, 1).astype(np.float32)

    def noise(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.standard_normal((count, len(self.names)))

    def sample(self, decisions: Decisions, noise: Floats) -> Actions:
        """Clipped to the range, where that is known."""
        spread = 0 if decisions.spread is None else decisions.spread.reshape(len(noise), -1)
        return (_means_of(decisions) + spread * noise).clip(self.low or -np.inf, self.high or np.inf)

    def quadrature(self, decisions: Decisions, exact: int, rng: np.random.Generator) -> tuple[Actions, Floats]:
        """Antithetic draws."""
        noise = self.noise(rng, len(_means_of(decisions)))
        signs = [1] if decisions.spread is None else [1, -1]
        action = np.stack([self.sample(decisions, sign * noise) for sign in signs], 1)
        return action, np.full(action.shape[:2], 1 / len(signs))

    def probability(self, decisions: Decisions, action: Actions) -> None:
        return None

    def propensity(self, decisions: Decisions, action: Actions) -> Floats:
        """The Gaussian's density."""
        mean, spread = np.asarray(decisions.action), np.asarray(decisions.spread)[:, None]
        return np.asarray((np.exp(-(((action - mean) / spread) ** 2) / 2) / (np.sqrt(2 * np.pi) * spread)).prod(1))

    def logged_probability(self, propensity: Floats | None) -> None:
        """It is a density."""
        return

    def distance(self, one: Decisions, other: Decisions) -> Floats:
        """The mean move, as a share of the range."""
        return np.asarray((np.abs(_means_of(one) - _means_of(other)) / self.width).mean(1))

    def changed(self, decisions: Decisions, action: Actions, propensity: Floats | None, tolerance: float) -> Floats:
        reach = tolerance * np.subtract(self.high, self.low)
        return np.asarray((np.abs(_means_of(decisions) - action) > reach).any(1), float)

    def exploration(self, decisions: Decisions, states: States) -> float:
        """The mean standard deviation."""
        return 0.0 if decisions.spread is None else float(decisions.spread.mean())

    def with_exploration(self, decisions: Decisions, states: States, exploration: float) -> Decisions:
        return Decisions(action=decisions.action, spread=np.full(len(states), exploration))

    def certain(self, action: Actions, states: States) -> Decisions:
        return Decisions(action=action)

    def expected_values(self, decisions: Decisions, states: States) -> Floats:
        return _means_of(decisions)


def _means_of(decisions: Decisions) -> Floats:
    assert decisions.action is not None
    return decisions.action

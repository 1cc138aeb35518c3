"""Parametric actions: which of the items in stock to recommend to a visitor."""

from dataclasses import dataclass

import numpy as np

from assay.core.arrays import Floats
from assay.data.schema import LogSchema
from assay.policy.action_spaces.base import Actions
from assay.policy.states import States
from assay.simulators.base import Outcome, Simulator, World

ITEMS = 60
FEWEST_CANDIDATES, MOST_CANDIDATES = 3, 6


@dataclass(frozen=True)
class Catalogue(Simulator):
    """An item is its `price`, `rating` and `style`. The reward is a click, likelier where style and budget match."""

    season: int = 0
    """Each season has items of its own, so a log of one never holds the actions of another."""

    model = "ParametricDQN"
    schema = LogSchema(
        kind="parametric",
        actions=["price", "rating", "style"],
        numeric=["budget", "taste"],
        categorical=[],
        has_propensities=True,
        sequential=False,
    )

    def start(self, count: int, rng: np.random.Generator) -> World:
        items = np.random.default_rng(self.season).uniform([10, 1, -1], [100, 5, 1], (ITEMS, 3)).round(2)
        # A first item and a stride pick distinct items for each visitor.
        first, stride = rng.integers(ITEMS, size=(count, 1)), rng.integers(1, ITEMS // MOST_CANDIDATES, (count, 1))
        slots = np.arange(MOST_CANDIDATES)
        allowed = slots < rng.integers(FEWEST_CANDIDATES, MOST_CANDIDATES + 1, (count, 1))
        return {
            "budget": rng.uniform(20, 100, count).round(2),
            "taste": rng.uniform(-1, 1, count).round(3),
            "allowed": allowed,
            "candidates": items[(first + stride * slots) % ITEMS] * allowed[:, :, None],
        }

    def advance(self, world: World, action: Actions, rng: np.random.Generator) -> Outcome:
        chance = self.expert(self.observe(world))[np.arange(len(action)), action]
        return Outcome((rng.random(len(action)) < chance).astype(float), world, np.ones(len(action), bool))

    def expert(self, states: States) -> Floats:
        """The chance of a click."""
        price, rating, style = np.moveaxis(np.asarray(states.candidates), 2, 0)
        budget, taste = states.numeric["budget"][:, None], states.numeric["taste"][:, None]
        log_odds = 1 + 0.5 * (rating - 3) - 2.5 * abs(style - taste) - 0.06 * np.maximum(price - budget, 0)
        return 1 / (1 + np.exp(-log_odds))

    def novice(self, states: States) -> Floats:
        """The dearest item."""
        return np.asarray(states.candidates)[:, :, 0] / 100

"""Continuous control: how hard to heat a room each hour."""

from dataclasses import dataclass

import numpy as np

from assay.core.arrays import Floats
from assay.data.schema import LogSchema
from assay.policy.action_spaces.base import Actions
from assay.policy.states import States
from assay.simulators.base import Outcome, Simulator, World

COMFORTABLE = 21.0
MOST_POWER = 6.0
LEAK = 0.1
"""The share of the gap to the outdoor temperature that is lost in an hour."""
WARMING = 0.6
"""Degrees for each kilowatt-hour."""


@dataclass(frozen=True)
class Heating(Simulator):
    """The action is `power`, from 0 to 6 kW. The reward is comfort, at most 1, less the metric `cost`.

    No episode ends: each is cut off after a day. The log has no propensities.
    """

    gamma = 0.9
    logged_steps = 24
    model = "IQL"
    logger_skill = 0.15
    logger_exploration = 1.2
    schema = LogSchema(
        kind="continuous",
        actions=["power"],
        numeric=["indoor", "outdoor", "price"],
        categorical=[],
        has_propensities=False,
        sequential=True,
        action_low=[0.0],
        action_high=[MOST_POWER],
    )

    def start(self, count: int, rng: np.random.Generator) -> World:
        return {
            "indoor": rng.normal(19, 2, count),
            "outdoor": rng.normal(6, 4, count),
            "price": rng.uniform(0.02, 0.1, count),
        }

    def advance(self, world: World, action: Actions, rng: np.random.Generator) -> Outcome:
        power, (draught, weather) = action[:, 0], rng.normal(size=(2, len(action)))
        indoor = world["indoor"] - LEAK * (world["indoor"] - world["outdoor"]) + WARMING * power + 0.2 * draught
        outdoor = 6 + 0.98 * (world["outdoor"] - 6) + 0.8 * weather
        comfort, cost = np.exp(-(((indoor - COMFORTABLE) / 2) ** 2)), world["price"] * power
        following = {"indoor": indoor, "outdoor": outdoor, "price": world["price"]}
        return Outcome(comfort - cost, following, np.zeros(len(action), bool), {"cost": cost})

    def expert(self, states: States) -> Floats:
        """Just enough to reach a comfortable temperature within the hour."""
        indoor, outdoor = states.numeric["indoor"], states.numeric["outdoor"]
        return ((COMFORTABLE - indoor + LEAK * (indoor - outdoor)) / WARMING).clip(0, MOST_POWER)[:, None]

    def novice(self, states: States) -> Floats:
        """A steady 2 kW."""
        return np.full((len(states), 1), 2.0)

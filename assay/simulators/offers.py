"""A bandit: which offer to show a shopper at the checkout."""

from dataclasses import dataclass

import numpy as np

from assay.core.arrays import Floats
from assay.data.schema import LogSchema
from assay.policy.action_spaces.base import Actions
from assay.policy.states import States
from assay.simulators.base import Outcome, Simulator, World

ACTIONS = ["free_shipping", "no_offer", "ten_off", "twenty_off"]
DISCOUNT = np.array([0.05, 0.0, 0.1, 0.2])
MARGIN = 0.45
TIERS = np.array(["loyal", "new", "regular"], object)
CHANNELS = np.array(["app", "web"], object)


@dataclass(frozen=True)
class Offers(Simulator):
    """The reward is the profit on the basket. Loyal shoppers buy anyway; the others each have an offer that moves them.

    The log also has the metrics `discount` (the share of the price given away) and `bought`.
    """

    extra_features: int = 0
    """Further numeric features, `x_0` and on. Only the first three matter."""
    shifted: bool = False
    """A changed world, in which other offers move the same shoppers."""

    model = "ContextualBandit"

    @property
    def schema(self) -> LogSchema:
        return LogSchema(
            kind="discrete",
            actions=ACTIONS,
            numeric=sorted(["basket", "days_since_order", *self._extra_names]),
            categorical=["channel", "tier"],
            has_propensities=True,
            sequential=False,
        )

    def start(self, count: int, rng: np.random.Generator) -> World:
        tier = rng.choice(TIERS, count, p=[0.3, 0.25, 0.45])
        return {
            "tier": tier,
            "channel": rng.choice(CHANNELS, count),
            "basket": rng.lognormal(3.7, 0.4, count).round(2),
            "days_since_order": np.where(tier == "new", np.nan, rng.exponential(40, count).round()),
            **{name: rng.normal(size=count).round(3) for name in self._extra_names},
        }

    def advance(self, world: World, action: Actions, rng: np.random.Generator) -> Outcome:
        chance = self._chance_of_buying(self.observe(world))[np.arange(len(action)), action]
        bought = (rng.random(len(action)) < chance).astype(float)
        profit = (bought * world["basket"] * (MARGIN - DISCOUNT[action])).round(2)
        return Outcome(profit, world, np.ones(len(action), bool), {"discount": DISCOUNT[action], "bought": bought})

    def expert(self, states: States) -> Floats:
        return self._chance_of_buying(states) * (MARGIN - DISCOUNT)

    def novice(self, states: States) -> Floats:
        """Always the deepest discount."""
        return np.broadcast_to(DISCOUNT, states.allowed.shape)

    @property
    def _extra_names(self) -> list[str]:
        return [f"x_{index}" for index in range(self.extra_features)]

    def _chance_of_buying(self, states: States) -> Floats:
        """[S, A]"""
        tier, numeric = states.categorical["tier"], states.numeric
        loyal, new, regular = (tier == name for name in TIERS)
        lapsed = regular & (numeric["days_since_order"] > 45)
        moved_by_shipping, moved_by_ten = regular & ~lapsed, new
        if self.shifted:
            moved_by_shipping, moved_by_ten = moved_by_ten, moved_by_shipping
        # Shipping matters more on a small basket.
        shipping = moved_by_shipping * (2.4 - np.log(numeric["basket"] / 40))
        pull = np.stack([shipping, np.zeros(len(states)), 2.6 * moved_by_ten, 3.2 * lapsed], axis=1) + 2 * DISCOUNT
        intent = -1.6 + 2.6 * loyal - 0.6 * lapsed + 0.3 * (states.categorical["channel"] == "app")
        intent = intent + 0.4 * sum(numeric[name] for name in self._extra_names[:3])
        return 1 / (1 + np.exp(-intent[:, None] - pull))

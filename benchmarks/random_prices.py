"""Randomised prices for the calibration study. Each log comes from a market of its own, drawn at random."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from scipy.stats import norm

from assay.core.arrays import Floats
from assay.policy.policy import Policy
from benchmarks.random_bandits import NUMBERS, ROWS, Log, Rng, states_of, subscribers

LOWEST, HIGHEST = 6.0, 24.0
_TRUTH_ROWS = 20_000
_NODES = (np.arange(24) + 0.5) / 24


@dataclass(frozen=True)
class Market:
    """Revenue is the price times the units sold. The logger also sees a `mood`, which no column holds."""

    worth: Floats
    """[3]: of what a customer would pay: its level, and its slopes in usage and for a family plan."""
    rule: Floats
    """[3]: the same of the logger's mean price."""
    mood: float
    """The logger's slope in it."""
    noise: float
    """Its standard deviation."""
    is_uniform: bool
    is_kinked: bool
    elasticity: float

    @classmethod
    def random(cls, rng: Rng, elasticity: float = 1.0) -> Self:
        worth, noise = rng.uniform([13, 0, 0], [16, 2, 3]), rng.uniform(1.5, 3)
        rule = rng.uniform([9, -1, -2], [15, 1.5, 2]) * [1, *[rng.integers(2)] * 2]
        is_uniform, is_kinked, is_confounded = map(bool, rng.integers(2, size=3))
        return cls(worth, rule, 0.3 * noise * is_confounded, noise, is_uniform, is_kinked, elasticity)

    def revenue(self, people: pd.DataFrame, mood: Floats, price: Floats) -> Floats:
        """Expected. With an elasticity of 0, demand falls just as the price rises, and no price matters."""
        above = price - _terms(people) @ self.worth
        sold = (1 - above.clip(min=0) / 5).clip(min=0) if self.is_kinked else expit(1 - above / 1.5)
        return np.asarray((self.elasticity * price * sold + (1 - self.elasticity) * 10) * (1 + 0.3 * mood))

    def prices(self, people: pd.DataFrame, mood: Floats, quantile: Floats | float) -> tuple[Floats, Floats]:
        """The logger's at a `quantile` of its noise, clipped, with the density of that draw."""
        shift = np.sqrt(12) * (quantile - 0.5) if self.is_uniform else ndtri(quantile)
        density = np.full(len(people), 1 / np.sqrt(12) if self.is_uniform else norm.pdf(shift)) / self.noise
        return (_terms(people) @ self.rule + self.mood * mood + self.noise * shift).clip(LOWEST, HIGHEST), density

    def log(self, rng: Rng, rows: int = ROWS) -> Log:
        people, mood = subscribers(rng, rows), rng.choice([-1.0, 1.0], rows)
        price, density = self.prices(people, mood, rng.random(rows))
        revenue = price * rng.poisson(5 * self.revenue(people, mood, price) / price) / 5
        table = people.assign(action=price.round(2), action_probability=density, reward=revenue.round(2))
        ends = table.action.min(), table.action.max()
        return Log(table, lambda policy: self.true_lift(policy, *ends), model={"IQL": {"trainer_param": _ONE_STEP}})

    def true_lift(self, policy: Policy, low: float, high: float) -> float:
        """Of a policy whose draws are clipped to the range from `low` to `high`."""
        people = subscribers(np.random.default_rng(0), _TRUTH_ROWS)
        served, lifts = policy(states_of(people, NUMBERS, 0)), []
        mean, spread = np.asarray(served.action)[:, 0], 0 if served.spread is None else served.spread
        for node in _NODES:
            price = (mean + spread * ndtri(node)).clip(low, high)
            for mood in np.array([[-1.0], [1.0]]):
                logged = self.revenue(people, mood, self.prices(people, mood, node)[0])
                lifts.append((self.revenue(people, mood, price) - logged).mean())
        return float(np.mean(lifts))


_ONE_STEP = {"rl": {"gamma": 0}}


def _terms(people: pd.DataFrame) -> Floats:
    return np.column_stack([np.ones(len(people)), people.usage, people.plan == "family"])


def randomised_price(rng: Rng) -> Log:
    return Market.random(rng).log(rng)


def price_without_effect(rng: Rng) -> Log:
    return Market.random(rng, elasticity=0).log(rng)

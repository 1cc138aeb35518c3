"""Spending a budget: each state gets the action whose score, less a price times its cost, is highest.

That is the Lagrangian solution of the multiple-choice knapsack problem. Where many states are tied at the price, it
spends the budget exactly only by drawing between the actions on either side.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from assay.core.arrays import Flags, Floats, Rows

_ROUNDING = 1e-6
"""Of a float32 score, with room to spare: a smaller difference may come out either way on another runtime."""
_PRECISION = 1e-3
_WIDEST = 1e14
"""The highest price, in multiples of the lowest. At it every state gets its cheapest action."""


@dataclass(frozen=True)
class Price:
    """What a unit of cost is worth in score. A decision is made at `low` with `chance_of_low`, and else at `high`."""

    low: float
    high: float
    chance_of_low: float = 0.0

    def mix(self, at: Callable[[float], Floats]) -> Floats:
        high = at(self.high)
        return high + self.chance_of_low * (at(self.low) - high) if self.chance_of_low else high


def find_price(spend: Callable[[float], float], at_most: float, scores: Floats, costs: Floats) -> Price:
    """The lowest at which `spend` is `at_most`, or the highest if none is. `scores` and `costs` only give the scale."""
    least = _ROUNDING * float(np.abs(scores).mean() or 1) / float(np.ptp(costs, axis=-1).mean() or 1)
    low, high = least, least * _WIDEST
    if spend(high) >= at_most - 1e-12 * abs(at_most):
        return Price(high, high)
    if spend(low) <= at_most:
        return Price(low, low)
    while high > low * (1 + _PRECISION):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if spend(middle) > at_most else (low, middle)
    # Tied states must lie well between the two, so that rounding can't move them all to one side.
    low, high = max(low * (1 - _PRECISION) - least, 0), high * (1 + _PRECISION) + least
    more, less = spend(low), spend(high)
    return Price(low, high, float(np.clip((at_most - less) / (more - less), 0, 1)) if more > less else 0.0)


@dataclass(frozen=True)
class Knapsack:
    """What N states have to choose from."""

    scores: Floats
    """[N, A]"""
    costs: Floats
    """[N, A], or [A] for all."""
    allowed: Flags
    """[N, A]"""
    exploration: float = 0.0

    def take(self, rows: Rows) -> "Knapsack":
        costs = self.costs[rows] if self.costs.ndim == 2 else self.costs
        return Knapsack(self.scores[rows], costs, self.allowed[rows], self.exploration)

    def at(self, price: float) -> Floats:
        """[N, A]: the probabilities."""
        extra = self.costs - self.costs.min(-1, keepdims=True)
        best = np.where(self.allowed, self.scores - price * extra, -np.inf).argmax(1)
        return with_exploration(np.arange(self.allowed.shape[1]) == best[:, None], self.allowed, self.exploration)

    def spend(self, price: float, weight: Floats | None = None) -> float:
        return float(np.average(np.einsum("...a,...a->...", self.at(price), self.costs), weights=weight))

    def price(self, at_most: float, weight: Floats | None = None) -> Price:
        return find_price(lambda price: self.spend(price, weight), at_most, self.scores, self.costs)


def with_exploration(chosen: Flags, allowed: Flags, exploration: float) -> Floats:
    """[N, A]: the probabilities of a policy that takes the `chosen` actions unless it explores."""
    if not exploration:
        return chosen.astype(float)
    return np.asarray((1 - exploration) * chosen + exploration * allowed / allowed.sum(1, keepdims=True))


def allocate(
    scores: Floats,
    costs: Floats,
    allowed: Flags,
    at_most: float,
    weight: Floats | None = None,
    exploration: float = 0.0,
) -> Floats:
    """[N, A]: the probabilities with the highest total score whose mean cost is `at_most`."""
    knapsack = Knapsack(scores, np.asarray(costs, float), allowed, exploration)
    return knapsack.price(at_most, weight).mix(knapsack.at)

"""Noisy episodes with exact true values: which of many treatments a ward gives, until a patient recovers or dies."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from assay.core.arrays import Floats, Integers
from assay.data.schema import LogSchema
from assay.policy.action_spaces.base import Actions
from assay.policy.action_spaces.finite import inverse_cdf
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States
from assay.simulators.base import Outcome, Simulator, World

FACTORS = 12
"""Hidden quantities, of which each feature is a blend."""
NEIGHBOURS = 30
FAVOURITES = 5
HABIT = 0.88
"""The share of the logger's decisions that go to its favourites."""
STAY, END = 0.3, 0.11
"""The usual chances that a step leaves the condition as it is, and that it ends the episode."""


class Tables(NamedTuple):
    """For C conditions and A treatments."""

    features: Floats
    """[C, F]"""
    logger: Floats
    """[C, A]"""
    successors: Integers
    """[C, K]"""
    chances: Floats
    """[C, A, K + 2]: of each successor, then of death and of recovery."""


@dataclass(frozen=True)
class Ward(Simulator):
    """The only reward is 1 for a recovery, after about nine steps. It has the proportions of the ICU-Sepsis benchmark.

    The logger keeps to a few favourite treatments, and hardly ever gives the others, which are a little worse. What a
    favourite does is mostly peculiar to the condition, and is about a tenth of one step's noise.
    """

    conditions: int = 700
    features: int = 47
    treatments: int = 25
    seed: int = 0
    """Draws the conditions and what the treatments do."""

    gamma = 0.999
    logged_steps = 100
    model = "DiscreteDQN"

    @property
    def schema(self) -> LogSchema:
        return LogSchema(
            kind="discrete",
            actions=[f"treatment_{number:02}" for number in range(self.treatments)],
            numeric=[f"sign_{number:02}" for number in range(self.features)],
            categorical=[],
            has_propensities=True,
            sequential=True,
        )

    def start(self, count: int, rng: np.random.Generator) -> World:
        return self._world(rng.integers(self.conditions, size=count))

    def advance(self, world: World, action: Actions, rng: np.random.Generator) -> Outcome:
        tables, condition = self._tables, world["condition"]
        drawn = inverse_cdf(tables.chances[condition, action], rng.random(len(action)))
        following = tables.successors[condition, drawn.clip(max=NEIGHBOURS - 1)]
        return Outcome((drawn == NEIGHBOURS + 1).astype(float), self._world(following), drawn >= NEIGHBOURS)

    def expert(self, states: States) -> Floats:
        """The optimal values."""
        return self._optimal_q[self.condition_of(states)]

    def novice(self, states: States) -> Floats:
        return -self.expert(states)

    @property
    def logger(self) -> Policy:
        return lambda states: Decisions(probabilities=self._tables.logger[self.condition_of(states)])

    def true_value(self, policy: Policy, episodes: int | None = None, seed: int = 0) -> float:
        """Exact, so no episodes are played."""
        decisions = policy(self.observe(self._world(np.arange(self.conditions))))
        return float(self._values(np.asarray(decisions.probabilities)).mean())

    def condition_of(self, states: States) -> Integers:
        """[S]: the first feature tells them apart."""
        levels = self._tables.features[:, 0]
        return np.searchsorted((levels[1:] + levels[:-1]) / 2, states.numeric[self.schema.numeric[0]])

    def _world(self, condition: Integers) -> World:
        return dict(zip(self.schema.numeric, self._tables.features.T[:, condition], strict=True), condition=condition)

    def _values(self, policy: Floats) -> Floats:
        """[C], of the chances `policy` [C, A]."""
        tables, onward = self._tables, np.zeros((self.conditions, self.conditions))
        chances = np.einsum("ca,cak->ck", policy, tables.chances)
        np.put_along_axis(onward, tables.successors, self.gamma * chances[:, :NEIGHBOURS], 1)
        return np.linalg.solve(np.eye(self.conditions) - onward, chances[:, -1])

    @cached_property
    def _optimal_q(self) -> Floats:
        """[C, A], by policy iteration."""
        tables = self._tables
        policy = tables.logger
        while True:
            later = self.gamma * self._values(policy)[tables.successors]
            q = tables.chances[..., -1] + np.einsum("cak,ck->ca", tables.chances[..., :NEIGHBOURS], later)
            if np.array_equal(policy, greedy := np.eye(self.treatments)[q.argmax(1)]):
                return np.asarray(q)
            policy = greedy

    @cached_property
    def _tables(self) -> Tables:
        rng, shape = np.random.default_rng(self.seed), (self.conditions, self.treatments)
        factors = rng.normal(size=(self.conditions, FACTORS)) / np.sqrt(np.arange(1, FACTORS + 1))
        features = factors @ rng.normal(size=(FACTORS, self.features)) + rng.normal(size=(len(factors), self.features))
        order = features[:, 0].argsort()
        factors, features = factors[order], features[order]

        def smooth() -> Floats:
            """[C, A], with a variance of about 1: alike in like conditions."""
            return np.asarray(factors @ rng.normal(size=(FACTORS, self.treatments)) / np.sqrt(factors.var(0).sum()))

        is_favourite = rng.permutation(self.treatments) < FAVOURITES
        liking = smooth() + 0.5 * rng.normal(size=shape)
        logger = sum(
            share * softmax(np.where(among, liking, -np.inf), 1)
            for share, among in ((HABIT, is_favourite), (1 - HABIT, ~is_favourite))
        )
        # A condition is its own nearest.
        successors = np.square(factors[:, None] - factors).sum(2).argsort(1)[:, :NEIGHBOURS]
        effect = 0.2 * smooth() + np.where(is_favourite, 0.9 * rng.normal(size=shape), -0.2)
        recovery = expit(1.4 - 0.6 * factors[:, :1] + effect)
        end = END * np.exp(0.2 * rng.normal(size=shape))
        moves = np.insert((1 - STAY) * rng.dirichlet(np.full(NEIGHBOURS - 1, 2.0), shape), 0, STAY, 2)
        chances = np.dstack([(1 - end[..., None]) * moves, end * (1 - recovery), end * recovery])
        return Tables(features, np.asarray(logger), successors, chances)

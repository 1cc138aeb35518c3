"""Single decisions for the calibration study. Each log comes from a world of its own, drawn at random."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from assay.core.arrays import Floats, Integers
from assay.policy.policy import Policy
from assay.policy.states import States

Rng = np.random.Generator

ROWS = 6000
NUMBERS, PLANS = ["tenure", "usage", "balance", "calls"], np.array(["basic", "family", "plus", "student"], object)
FEATURES = [*NUMBERS, "plan"]
_TRUTH_ROWS = 50_000
_START, _DAYS = np.datetime64("2024-05-01T00:00:00"), 60


@dataclass(frozen=True)
class Log:
    table: pd.DataFrame
    true_lift: Callable[[Policy], float]
    columns: dict[str, Any] = field(default_factory=lambda: {"state_features": FEATURES})
    model: Any = "ContextualBandit"
    spec: dict[str, Any] = field(default_factory=dict)
    """Further keys of `input_table_spec`."""


def subscribers(rng: Rng, count: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "tenure": rng.exponential(20, count).round(1),
            "usage": rng.normal(size=count).round(3),
            "balance": rng.uniform(-50, 150, count).round(2),
            "calls": rng.poisson(2, count).astype(float),
            "plan": rng.choice(PLANS, count, p=[0.4, 0.3, 0.2, 0.1]),
        }
    )


def states_of(people: pd.DataFrame, numbers: list[str], actions: int) -> States:
    texts = {"plan": people["plan"].to_numpy(object)} if "plan" in people else {}
    return States(
        {name: people[name].to_numpy(float) for name in numbers}, texts, np.ones((len(people), actions), bool)
    )


def draw(rng: Rng, chances: Floats) -> Integers:
    return np.asarray((chances / rng.exponential(size=chances.shape)).argmax(1))


def _basis(people: pd.DataFrame) -> Floats:
    """[N, 7]: smooth terms and sharp ones, each of about unit size."""
    smooth = [np.ones(len(people)), people.usage, np.log1p(people.tenure) - 2.6, np.sin(people.balance / 30)]
    sharp = [people.calls > 2, people.plan == "family", (people.usage > 0) & (people.tenure < 12)]
    return np.column_stack([*smooth, *(2 * np.array(sharp) - 1)]) / np.sqrt(7)


@dataclass(frozen=True)
class World:
    """A chance of renewing, in log-odds: a level, the actions' effects, and a trait that no column holds."""

    level: Floats
    effects: Floats
    """[7, A]"""
    logger: Floats
    """[7, A]"""

    @classmethod
    def random(cls, rng: Rng, effect: float, bias: float, actions: int | None = None) -> "World":
        shape = 7, actions or rng.integers(2, 5)
        level = rng.normal(size=7) - 3 * np.eye(7)[0]
        return cls(level, effect * rng.normal(size=shape), bias * rng.normal(size=shape))

    def chances(self, people: pd.DataFrame) -> Floats:
        return np.asarray(0.9 * softmax(_basis(people) @ self.logger, 1) + 0.1 / self.logger.shape[1])

    def means(self, people: pd.DataFrame, trait: Floats | float = 0.0) -> Floats:
        return np.asarray(expit(_basis(people) @ self.effects + (_basis(people) @ self.level + trait)[:, None]))

    def record(
        self, rng: Rng, people: pd.DataFrame, action: Integers, stated: Floats, trait: Floats | float = 0.0
    ) -> pd.DataFrame:
        """`stated` [N, A] are the chances that the log claims."""
        rows = np.arange(len(people))
        return people.reset_index(drop=True).assign(
            action=action,
            action_probability=stated[rows, action],
            reward=(rng.random(len(rows)) < self.means(people, trait)[rows, action]).astype(float),
            timestamp=_START + (rows * _DAYS * 86_400 // len(rows)).astype("timedelta64[s]"),
        )

    def log(self, rng: Rng) -> Log:
        people = subscribers(rng, ROWS)
        chances = self.chances(people)
        return Log(self.record(rng, people, draw(rng, chances), chances), self.true_lift)

    def true_lift(self, policy: Policy, trait_size: float = 0.0) -> float:
        rng = np.random.default_rng(0)
        people = subscribers(rng, _TRUTH_ROWS)
        served = policy(states_of(people, NUMBERS, self.logger.shape[1])).probabilities
        means = self.means(people, trait_size * rng.normal(size=_TRUTH_ROWS))
        return float(((served - self.chances(people)) * means).sum(1).mean())


@dataclass(frozen=True)
class Protected(World):
    """Those in debt only ever get action 0, and would leave after any other."""

    def chances(self, people: pd.DataFrame) -> Floats:
        return np.where(
            (people.balance < -30).to_numpy()[:, None], np.eye(self.logger.shape[1])[0], super().chances(people)
        )

    def means(self, people: pd.DataFrame, trait: Floats | float = 0.0) -> Floats:
        return super().means(people, trait) * (self.chances(people) > 0)


def no_effect(rng: Rng) -> Log:
    return World.random(rng, 0, rng.choice([0, 1])).log(rng)


def faint_effects(rng: Rng) -> Log:
    return World.random(rng, rng.uniform(0, 0.5), 1).log(rng)


def protected_segment(rng: Rng) -> Log:
    return Protected.random(rng, 1, 0.5).log(rng)


def revenue(rng: Rng) -> Log:
    log, spread = World.random(rng, rng.uniform(0, 1.5), 0.5).log(rng), rng.uniform(0.5, 1.3)
    table = log.table.assign(reward=(log.table.reward * rng.lognormal(3 - spread**2 / 2, spread, ROWS)).round(2))
    return Log(table, lambda policy: np.exp(3) * log.true_lift(policy))


def no_propensities(rng: Rng) -> Log:
    log = World.random(rng, rng.choice([0, 1]), 1.5).log(rng)
    return replace(log, table=log.table.drop(columns="action_probability"))


def wrong_propensities(rng: Rng) -> Log:
    """No action has an effect. The fault touches from a fiftieth to half of the rows that it could."""
    world, people, size = World.random(rng, 0, 0, 2), subscribers(rng, ROWS), _severity(rng)
    even, trait, fault = np.full((ROWS, 2), 0.5), rng.normal(size=ROWS), rng.integers(4)
    action = draw(rng, even)
    if fault == 0:  # staff overrule the draw for promising customers
        action = np.where((trait > 0) & (rng.random(ROWS) < size), 1, action)
    elif fault == 1:  # the split moves while the season does
        trait = np.linspace(-1, 1, ROWS)
        action = (rng.random(ROWS) < 0.5 + size * trait).astype(int)
    table = world.record(rng, people, action, even, trait)
    hit = (table.reward > 0) & (rng.random(ROWS) < size)
    if fault == 2:  # one action's renewals are lost
        table = table[~(hit & (table.action == 0))]
    elif fault == 3:  # a feature is read afterwards
        table["calls"] += 4 * (hit & (table.action == 1))
    return Log(table, lambda policy: 0.0)


def dependent_rows(rng: Rng) -> Log:
    """No action has an effect. Rows are copied, customers return or branches are assigned, and no role says so."""
    world, fault = World.random(rng, 0, 0.5), rng.integers(3)
    if fault == 0:
        table = world.log(rng).table
        return Log(table.loc[table.index.repeat(1 + rng.poisson(4 * _severity(rng), ROWS))], lambda policy: 0.0)
    count = int(ROWS / (1 + 10 * _severity(rng))) if fault == 1 else rng.integers(10, 300)
    group, firsts = rng.integers(count, size=ROWS), subscribers(rng, count)
    people = firsts.iloc[group] if fault == 1 else subscribers(rng, ROWS).assign(branch=group)
    chances = world.chances(firsts)
    table = world.record(rng, people, draw(rng, chances)[group], chances[group], rng.normal(size=count)[group])
    return Log(table, lambda policy: 0.0)


def _severity(rng: Rng) -> float:
    return float(np.exp(rng.uniform(np.log(0.02), np.log(0.5))))

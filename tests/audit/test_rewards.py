"""Rewards that no interval can stand, and features that give them away."""

import re

import numpy as np
import pytest

from tests.audit.logs import blocking, experiment, faults, findings


def gamble(seed, shape=1.3, rows=3000):
    """Action 1 has a Pareto tail, and action 0 steadily earns nine tenths of its mean."""
    log, tail = experiment(rows, seed=seed), 1 + np.random.default_rng(seed + 100).pareto(shape, rows)
    return log | {"reward": np.where(log["action"], tail, 0.9 * shape / (shape - 1) + 0.1 * log["x"])}


@pytest.mark.parametrize(("extreme", "limit"), [(1e20, "5"), (-99_999, "-5")])
def test_an_extreme_reward_is_named_by_its_row(extreme, limit):
    log = experiment(2001)
    log["reward"][1233] = extreme
    found = findings(log)
    assert blocking(found) == list(found) == ["extreme_reward"]
    assert "(row 1234)" in found["extreme_reward"].message
    advised = re.search(r"custom_reward_expression: (.*)\.$", found["extreme_reward"].message)[1]
    assert findings(log, reward_options={"custom_reward_expression": advised.replace("LIMIT", limit)}) == {}


@pytest.mark.parametrize("scale", [1, -1000, np.resize([1, -1], 3000)], ids=["gains", "large losses", "both"])
def test_a_pareto_tail_is_named_and_the_advised_cap_mends_it(scale):
    log = gamble(0)
    log["reward"] *= scale
    found = findings(log)
    assert blocking(found) == list(found) == ["heavy_tail"]
    index, cap = re.search(r"about ([\d.]+):.*custom_reward_expression: (.+)\.$", found["heavy_tail"].message).groups()
    assert float(index) == pytest.approx(1.3, abs=0.3)
    assert findings(log, reward_options={"custom_reward_expression": cap}) == {}


def test_at_most_one_log_in_twenty_with_such_a_tail_gets_by():
    assert sum(not blocking(faults(gamble(seed))) for seed in range(20)) <= 1


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormal(3, 1, 3000),
        lambda rng: rng.lognormal(4, 0.8, 3000) * (rng.random(3000) < 0.05) - 0.02,
        lambda rng: 1000.0 * (np.arange(3000) % 1000 == 0),
        lambda rng: 1 + rng.pareto(3, 3000),
    ],
    ids=["lognormal", "rare sales less a cost", "three jackpots", "a tail of finite variance"],
)
def test_rewards_that_are_merely_skewed_are_sound(draw):
    assert faults(experiment() | {"reward": draw(np.random.default_rng(1))}) == {}


def test_features_that_give_away_the_reward_are_each_named():
    log, rng = experiment(), np.random.default_rng(1)
    bought = log["reward"] > 1
    later = {"basket": np.where(bought, rng.lognormal(size=3000), np.nan), "score": bought + rng.normal(0, 0.05, 3000)}
    log |= later | {"reward": bought}
    found = faults(log, ["x", *later])
    assert blocking(found) == ["leak:basket", "leak:score"]
    assert "set just where there is a reward" in found["leak:basket"].message
    assert faults(log, ["x"]) == {}


def test_the_terms_of_a_reward_are_leaks():
    log, cost = experiment(), np.random.default_rng(1).random(3000)
    found = faults(log | {"revenue": log["reward"] + cost, "cost": cost}, ["x", "revenue", "cost"])
    assert sorted(blocking(found)) == ["leak:cost", "leak:revenue"]


def test_a_strong_predictor_beside_which_the_action_shows_is_no_leak():
    log = experiment()
    assert faults(log | {"reward": np.sign(log["x"]) * 10 + log["action"] + log["reward"] / 10}) == {}

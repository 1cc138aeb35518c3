"""Lifts over constant actions, the cost of exploration, and the advice on exploring."""

from dataclasses import replace

import numpy as np
import pytest

from assay.data.schema import LogSchema
from assay.evaluation.baselines import BEST_CONSTANT, BaselinePolicy, Goal
from assay.policy.policy import Decisions
from tests.evaluation.cases import episodes_of, evaluator_of, holds, takes_b


def many_armed(actions, rows, forbidding=0.0):
    """Every action pays 0.5 on average, and arms 0 and 1 a half more or less by the sign of `x`. Arm 2 pays 0.7."""
    rng = np.random.default_rng(0)
    x, allowed = rng.normal(size=rows), np.ones((rows, actions), bool)
    allowed[:, 2] = rng.random(rows) >= forbidding
    action = (rng.random(allowed.shape) * allowed).argmax(1)
    mean = 0.5 + 0.5 * np.sign(x) * ((action == 0) * 1 - (action == 1)) + 0.2 * (action == 2)
    episodes = episodes_of(mean + rng.normal(0, 0.2, rows), action, 1 / allowed.sum(1), x)
    names = [f"arm {number:02}" for number in range(actions)]
    schema = LogSchema(
        kind="discrete", actions=names, numeric=["x"], categorical=[], has_propensities=True, sequential=False
    )
    return evaluator_of(replace(episodes, states=replace(episodes.states, allowed=allowed)), schema=schema)


def targeted(states):
    return Decisions(probabilities=np.eye(states.allowed.shape[1])[(states.numeric["x"] < 0) * 1])


@pytest.mark.parametrize("actions", [3, 20])
def test_the_lift_over_the_best_constant_holds_the_truth_where_that_action_is_often_forbidden(actions):
    evaluation = many_armed(actions, 200 * actions, forbidding=0.3).evaluate(targeted)
    best = 0.7 * 0.7 + 0.3 * 0.5
    assert evaluation.best_constant_action.action == "arm 02" and holds(evaluation.best_constant_action.estimate, best)
    assert 0 < evaluation.lifts["best_constant"].lower < 1 - best < evaluation.lifts["best_constant"].upper
    assert evaluation.lifts["logged"] == evaluation.lift and "baseline" not in evaluation.lifts
    assert evaluation.sole_action is evaluation.exploration_cost is None


@pytest.fixture(scope="module")
def b_pays():
    """A uniform log in which the second action pays 0.3 more."""
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=1000)
    return evaluator_of(episodes_of(0.3 * action + rng.normal(0, 0.5, 1000), action, x=rng.normal(size=1000)))


def test_one_action_for_everyone_beats_the_coin_and_loses_to_itself_by_its_exploration(b_pays):
    evaluation = b_pays.evaluate(takes_b(0.9), goals=[Goal(BEST_CONSTANT)])
    assert evaluation.lift.lower > 0 > evaluation.lifts["best_constant"].value
    assert evaluation.exploration_cost == pytest.approx(0.1 * 0.3, abs=0.01)
    assert evaluation.lifts["baseline"].value == pytest.approx(-evaluation.exploration_cost)
    assert (evaluation.sole_action.action, evaluation.sole_action.share) == ("b", 1)
    assert evaluation.baseline.is_the_policy and "Keep the baseline" in evaluation.advice[0]
    assert b_pays.evaluate(takes_b(0.55)).sole_action is None


def test_the_advice_counts_the_decisions_that_the_goal_needs(b_pays):
    def needed(**goal):
        [advice] = b_pays.evaluate(policy, goals=[Goal(never, **goal)]).advice
        return float(advice.split("about ")[1].split()[0])

    policy, never = takes_b(1), BaselinePolicy("never", takes_b(0))
    lift = b_pays.evaluate(policy, goals=[Goal(never)]).lifts["baseline"]
    assert b_pays.evaluate(policy, goals=[Goal(never)]).advice == []
    # Where the interval just reaches the limit, a log twice as large shows the lift four times in five.
    assert needed(min_lift=lift.lower) == pytest.approx(2, abs=0.1)
    assert needed(min_lift=(lift.lower + lift.value) / 2) == pytest.approx(8, abs=0.3)
    assert needed(min_lift=lift.lower, confidence=0.999) > 5


def test_more_exploration_is_never_the_advice_for_a_uniform_log():
    evaluator = many_armed(30, 450)
    evaluation = evaluator.evaluate(lambda states: Decisions(probabilities=np.eye(30)[np.full(len(states), 5)]))
    assert evaluation.effective_sample_size < 0.1 * evaluation.rows
    assert evaluation.advice and "explor" not in " ".join(evaluation.advice)


def test_more_exploration_is_the_advice_where_a_live_policy_explored_too_little():
    rng = np.random.default_rng(0)
    action = rng.random(1000) < 0.025
    log = episodes_of(rng.random(1000), action, np.where(action, 0.025, 0.975), rng.normal(size=1000))
    evaluation = evaluator_of(log).evaluate(takes_b(lambda x: np.where(x > 1.8, 0.975, 0.025)))
    assert evaluation.effective_sample_size > 0.1 * evaluation.rows
    assert "serving_options.exploration" in evaluation.advice[-1]

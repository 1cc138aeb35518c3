from dataclasses import replace

import numpy as np
import pytest

from assay.data.schema import LogSchema
from assay.evaluation.models.ensemble import MEMBERS
from assay.evaluation.models.nuisance import NuisanceModels
from assay.evaluation.models.returns import ReturnModel
from assay.evaluation.models.state_columns import SupportBounds, moving_columns
from assay.evaluation.samples.nested import joined
from assay.evaluation.uncertainty.bounds import Bounds
from assay.policy.policy import Decisions
from assay.simulators.heating import Heating
from assay.simulators.messages import Messages
from tests.evaluation.cases import (
    episodes_of,
    evaluator_of,
    holds,
    primary,
    problem_of,
    said,
    shows_lift,
    simulated,
    takes_b,
)

MESSAGES, HEATING = Messages(), Heating()


@pytest.fixture(scope="module")
def messages():
    return simulated(MESSAGES, 200)


def coin_flips(rows):
    return np.random.default_rng(0).integers(2, size=rows)


@pytest.mark.parametrize(("ended", "value"), [(False, 10), (True, 4.0951)])
def test_a_cut_off_episode_goes_on_and_an_ended_one_does_not(ended, value):
    evaluator = evaluator_of(episodes_of(np.ones(150), coin_flips(150), length=5, ended=ended), gamma=0.9)
    evaluation = evaluator.evaluate(takes_b(1))
    assert evaluation.logged.value == pytest.approx(value, rel=1e-3)
    assert primary(evaluation).value == pytest.approx(value, rel=0.02)
    assert evaluation.share_beyond_log == pytest.approx(0 if ended else 0.9**5)
    assert evaluation.lift.lower <= 0


def test_the_logger_shows_no_lift_on_a_log_that_is_cut_off():
    action = coin_flips(1000)
    reward = action + 0.2 * np.random.default_rng(1).normal(size=1000)
    evaluator = evaluator_of(episodes_of(reward, action, length=5, ended=False), gamma=0.95)
    evaluation = evaluator.evaluate(takes_b(0.5))
    assert holds(evaluation.lift, 0)
    assert holds(evaluation.logged, 10)
    assert "77% of the value lies beyond" in said(evaluation)
    assert shows_lift(evaluator, takes_b(1))


def test_rare_large_rewards_count_by_their_mean():
    reward = 1000.0 * (np.random.default_rng(1).random(1200) < 0.02)
    evaluation = evaluator_of(episodes_of(reward, coin_flips(1200), length=3), gamma=0.9).evaluate(takes_b(0.5))
    for name in ("fqe", "doubly_robust", "rollouts"):
        assert evaluation.estimates[name].value == pytest.approx(reward.mean() * 2.71, rel=0.25), name


def test_every_estimator_is_reported_and_the_primary_holds_the_truth(messages):
    policy = MESSAGES.policy(1)
    evaluation = messages.evaluate(policy)
    names = "doubly_robust fqe ips snips sequential_doubly_robust weighted_doubly_robust magic rollouts"
    assert list(evaluation.estimates) == names.split()
    assert holds(primary(evaluation), MESSAGES.true_value(policy, 2000))
    assert holds(evaluation.logged, MESSAGES.true_value(MESSAGES.logger, 2000))
    assert not shows_lift(messages, MESSAGES.policy(0))


def test_the_interval_widens_as_the_policy_leaves_the_log(messages):
    near, far = (messages.compare(policy).lift(0.95) for policy in (MESSAGES.logger, MESSAGES.policy(1)))
    assert far.upper - far.lower > 2 * (near.upper - near.lower)


def test_a_metric_per_decision_and_a_group(messages):
    policy, episodes = MESSAGES.policy(0, exploration=0.4), messages.episodes
    played = MESSAGES.episodes(1000, 1, policy)
    truth = np.average(played.columns["messaged"], weights=played.discounts(MESSAGES.gamma))
    share = messages.compare_mean(policy, episodes.columns["messaged"]).value(0.95)
    assert holds(share, truth) and share.upper - share.lower < 0.2
    beginners = episodes.states.categorical["level"][episodes.first_row] == "beginner"
    assert messages.compare(policy, among=beginners).candidate.value > messages.compare(policy).candidate.value


def test_continuous_policies_are_ranked_without_propensities():
    evaluator, policies = simulated(HEATING, 80), [HEATING.policy(skill) for skill in (0, 0.3, 1)]
    found = [evaluator.compare(policy).value(0.95) for policy in policies]
    assert found[0].value < found[1].value < found[2].value
    assert all(holds(each, HEATING.true_value(policy, 1000)) for each, policy in zip(found, policies, strict=True))
    evaluation = evaluator.evaluate(policies[2])
    assert {"fqe", "rollouts"} <= evaluation.estimates.keys()
    assert "assume that the features hold all" in said(evaluation)


def test_single_continuous_decisions_and_actions_out_of_reach():
    rng = np.random.default_rng(0)
    x = rng.choice([-1.0, 1.0], 800)
    action = x + 0.2 * rng.normal(size=800)
    episodes = episodes_of(action - x + 0.1 * rng.normal(size=800), propensity=None, x=x)
    states = replace(episodes.states, allowed=np.zeros((800, 0), bool))
    schema = LogSchema(
        kind="continuous",
        actions=["dose"],
        numeric=["x"],
        categorical=[],
        has_propensities=False,
        sequential=False,
        action_low=[action.min()],
        action_high=[action.max()],
    )
    evaluator = evaluator_of(replace(episodes, states=states, action=action[:, None]), schema=schema)
    near = evaluator.evaluate(lambda states: Decisions(action=states.numeric["x"][:, None] + 0.1))
    assert holds(primary(near), 0.1) and near.lift.lower > 0
    assert "no overlap" in evaluator.compare(lambda states: Decisions(action=-states.numeric["x"][:, None])).doubts[0]


def test_a_policy_that_drifts_out_of_the_log_is_not_believed():
    """Each step to the right pays, and the log never goes far enough to show whether that lasts."""
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=(100, 20))
    moves = (2 * action - 1) * rng.uniform(0.9, 1.1, action.shape)
    x = moves.cumsum(1) - moves
    evaluator = evaluator_of(episodes_of(action.ravel(), action.ravel(), x=x.ravel(), length=20, ended=False), 0.97)
    evaluation = evaluator.evaluate(policy := takes_b(1))
    assert evaluation.primary != "rollouts"
    assert "states that the log hardly or never reached" in said(evaluation)
    # It could earn 33. The log vouches for the first dozen steps or so.
    assert max(primary(evaluation).lower, evaluation.estimates["rollouts"].lower) < 22
    assert not shows_lift(evaluator, policy)


def walk_between_places(count, length, rng):
    """Steps up and down the places 0 to 20. The logger turns back at 9, and starts on either side of 10 to 12."""
    x, action = np.zeros((2, count, length), int)
    x[:, 0] = rng.choice([*range(5, 9), *range(14, 21)], count)
    chance = np.zeros(x.shape)
    for step in range(length):
        chance[:, step] = np.select([np.isin(x[:, step], [9, 20]), np.isin(x[:, step], [0, 13])], [0.001, 0.999], 0.5)
        action[:, step] = rng.random(count) < chance[:, step]
        if step + 1 < length:
            x[:, step + 1] = x[:, step] + 2 * action[:, step] - 1
    return x.ravel(), action.ravel(), np.where(action, chance, 1 - chance).ravel()


def test_a_gap_within_the_logged_range_is_out_of_support_and_a_policy_sees_only_that_range():
    x, action, propensity = walk_between_places(150, 20, np.random.default_rng(0))
    evaluator = evaluator_of(episodes_of(action, action, propensity, x, length=20, ended=False), 0.97)
    table = np.arange(x.max() + 1) < 100

    evaluation = evaluator.evaluate(takes_b(lambda places: table[places.astype(int)] & (places != 20)))

    assert "hardly or never reached" in said(evaluation)
    assert np.isfinite(primary(evaluator.evaluate(takes_b(lambda places: table[places.astype(int)]))).value)


@pytest.mark.parametrize("unit", [1, 86_400 * 10**6 + 1])
def test_the_weekends_of_a_date_are_no_gap_in_the_log(unit):
    weekdays = np.flatnonzero(np.arange(140) % 7 < 5)
    first = np.random.default_rng(0).integers(80, size=400)
    dates = unit * weekdays[first[:, None] + np.arange(20)].ravel().astype(float)
    episodes = episodes_of(0.0 * dates, coin_flips(len(dates)), x=dates, length=20, ended=False)
    [column] = moving_columns(episodes, np.flatnonzero(episodes.next_state >= 0))

    _, out_of_support = SupportBounds.of([column], dates[:, None]).contain(unit * np.array([[5.0], [75.0], [200.0]]))

    assert column.classes.tolist() == [unit, 3 * unit]
    assert out_of_support.tolist() == [False, False, True]


def ending_at(ends, reward, action, x=0.0):
    return replace(
        episodes_of(reward, action, x=x),
        terminal=ends,
        next_state=np.where(ends, -1, np.arange(len(ends)) + 1),
        episode=np.r_[0, np.cumsum(ends)[:-1]],
        unit=np.arange(ends.sum()),
        is_start=np.ones(ends.sum(), bool),
    )


def test_a_reward_that_comes_only_with_the_end_is_not_earned_on_the_way():
    """Action b ends the episode with a prize where x is high, and a never does."""
    rng = np.random.default_rng(0)
    action, x = coin_flips(3000), rng.normal(size=3000)
    wins = (action == 1) & (x > 1)
    wins[-1] = action[-1] = True
    episodes = ending_at(wins, 100.0 * wins, action, x)
    sample = NuisanceModels(episodes, problem_of(episodes), 0.99, seed=0).samples.judged
    returns, inputs = ReturnModel(sample, Bounds(0, 100), True, 0), sample.logged_inputs[:1].expand(MEMBERS, 1, -1)
    assert returns.step_rewards(inputs, np.linspace(0, 1, MEMBERS)) == pytest.approx(np.linspace(0, 100, MEMBERS))
    assert holds(evaluator_of(episodes, 0.99).evaluate(takes_b(0)).estimates["rollouts"], 0)


def test_a_policy_that_seems_never_to_end_an_episode_may_still_do_so():
    action = coin_flips(3000)
    action[-1] = 1
    evaluation = evaluator_of(ending_at(action == 1, np.ones(3000), action), 0.99).evaluate(takes_b(0))
    rollouts = evaluation.estimates["rollouts"]
    assert rollouts.lower < 95 < rollouts.value


def test_a_model_whose_errors_persist_is_not_validated():
    rng = np.random.default_rng(0)
    hidden_speed = rng.normal(size=(80, 1))
    x = (hidden_speed + 0.1 * rng.normal(size=(80, 10))).cumsum(1) + 20 * rng.normal(size=(80, 1))
    episodes = episodes_of(rng.random(800), coin_flips(800), x=x.ravel(), length=10, ended=False)
    evaluation = evaluator_of(episodes, 0.97).evaluate(takes_b(1))
    assert evaluation.primary == "doubly_robust"
    assert "hide part of the state" in evaluation.primary_reason


def test_next_states_from_the_table_complete_one_row_episodes():
    action = coin_flips(150)
    rows = episodes_of(action, action, ended=False)
    episodes = replace(rows, states=rows.states.take(np.arange(300) % 150), next_state=np.arange(150, 300))
    assert joined([episodes, episodes]).next_state.tolist() == list(range(300, 600))
    evaluation = evaluator_of(episodes, 0.5, support=episodes).evaluate(takes_b(1))
    assert primary(evaluation).value == pytest.approx(2, abs=0.1)
    assert evaluation.logged.value == pytest.approx(2 * action.mean(), abs=0.1)


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_episodes_give_numbers_and_no_verdict(count):
    evaluator = simulated(MESSAGES, count)
    assert np.isfinite(primary(evaluator.evaluate(MESSAGES.policy(1))).lower)
    assert evaluator.compare(MESSAGES.policy(1)).doubts

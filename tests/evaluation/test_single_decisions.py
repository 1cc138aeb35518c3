from dataclasses import replace

import numpy as np
import pytest

from assay.simulators.catalogue import Catalogue
from assay.simulators.offers import Offers
from tests.evaluation.cases import episodes_of, evaluator_of, holds, primary, said, shows_lift, simulated, takes_b

OFFERS = Offers()


@pytest.fixture(scope="module")
def offers():
    return simulated(OFFERS, 3000)


def test_four_rows_worked_by_hand():
    episodes = episodes_of([1, 0, 1, 0], action=1, propensity=[0.5, 0.5, 0.25, 0.25], x=[1, 0, 0.5, 0.5])
    evaluator, policy = evaluator_of(episodes), takes_b(lambda x: x)
    evaluation = evaluator.evaluate(policy)
    assert evaluation.estimates["ips"].value == pytest.approx(1)
    assert evaluation.estimates["snips"].value == pytest.approx(2 / 3)
    assert evaluation.effective_sample_size == pytest.approx(3)
    assert evaluation.logged.value == 0.5
    assert evaluator.compare(policy).doubts
    assert "more decisions" in evaluation.advice[0]


def test_a_constant_reward_shows_no_lift_however_the_weights_vary():
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.01, 0.99, 500)
    action = rng.random(500) < chance
    evaluator = evaluator_of(episodes_of(np.ones(500), action, np.where(action, chance, 1 - chance), chance))
    evaluation = evaluator.evaluate(takes_b(0.9))
    snips = evaluation.estimates["snips"]
    assert (snips.lower, snips.value, snips.upper) == pytest.approx((1, 1, 1))
    assert (evaluation.lift.lower, evaluation.lift.value, evaluation.lift.upper) == (0, 0, 0)


def test_one_wild_weight_is_flagged_and_shows_nothing():
    rng = np.random.default_rng(0)
    episodes = episodes_of(rng.random(1000), rng.integers(2, size=1000))
    episodes.action[0], episodes.propensity[0], episodes.reward[0] = 1, 1e-6, 1
    evaluator = evaluator_of(episodes)
    evaluation = evaluator.evaluate(takes_b(1))
    assert evaluation.estimates["ips"].value > 1000
    assert evaluation.estimates["ips"].flags == ["impossible"]
    assert evaluation.effective_sample_size == pytest.approx(1, abs=0.01)
    assert all(words in said(evaluation) for words in ("effective sample size", "largest weight", "impossible"))
    assert 0 <= primary(evaluation).lower <= primary(evaluation).upper <= 1
    assert not shows_lift(evaluator, takes_b(1))


def test_missing_propensities_are_estimated_and_every_estimate_says_so():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    action = rng.random(2000) < np.where(x > 0, 0.8, 0.2)
    # Rows with the second action earn more only because of where the logger takes it.
    evaluation = evaluator_of(episodes_of(x > 0, action, None, x)).evaluate(takes_b(1))
    assert all("estimated_propensities" in estimate.flags for estimate in evaluation.estimates.values())
    assert "no propensities" in said(evaluation)
    assert evaluation.estimates["snips"].value == pytest.approx(0.5, abs=0.07)
    assert holds(evaluation.lift, 0)


@pytest.mark.parametrize("chance", [1, 0.975])
def test_a_logger_that_never_explored_gives_no_overlap(chance):
    evaluator = evaluator_of(episodes_of(np.random.default_rng(0).random(300), action=0, propensity=1))
    evaluation = evaluator.evaluate(takes_b(chance))
    assert "no overlap" in said(evaluation)
    assert evaluation.lift.lower < -0.4
    assert "more exploration" in evaluation.advice[-1]
    assert not shows_lift(evaluator, takes_b(chance))


def test_the_interval_allows_the_worst_for_decisions_that_were_never_tried():
    rng = np.random.default_rng(0)
    unsupported = np.arange(1000) < 300
    action = (rng.random(1000) < 0.5) & ~unsupported
    evaluation = evaluator_of(episodes_of(action, action, np.where(unsupported, 1, 0.5), unsupported)).evaluate(
        takes_b(1)
    )
    assert "overlap is partial" in said(evaluation)
    assert holds(primary(evaluation), 0.7) and holds(primary(evaluation), 0.99)


def test_propensities_that_are_too_small_block_a_verdict():
    action = np.arange(400) % 2
    doubts = evaluator_of(episodes_of(action, action, propensity=0.1)).compare(takes_b(1)).doubts
    assert "mean weight is 5" in doubts[0]


def test_noise_shows_no_lift_and_the_advice_counts_decisions():
    rng = np.random.default_rng(0)
    evaluator = evaluator_of(episodes_of(rng.random(600), rng.integers(2, size=600), x=rng.normal(size=600)))
    evaluations = [evaluator.evaluate(takes_b(chance)) for chance in (0, 1)]
    assert all(holds(evaluation.lift, 0) for evaluation in evaluations)
    assert "as large" in max(evaluations, key=lambda evaluation: evaluation.lift.value).advice[0]


def test_every_estimator_finds_the_true_value(offers):
    policy = OFFERS.policy(1)
    evaluation, truth = offers.evaluate(policy), OFFERS.true_value(policy, 30_000)
    assert evaluation.primary == "doubly_robust"
    assert len(evaluation.estimates) == 6
    assert all(holds(estimate, truth) for estimate in evaluation.estimates.values())
    assert evaluation.lift.lower > 0
    assert evaluation.warnings == evaluation.advice == []
    assert evaluation.best_constant_action.estimate.value < truth


def test_the_logger_has_no_lift_over_itself(offers):
    assert offers.compare(OFFERS.logger).lift(0.95).value == pytest.approx(0, abs=0.1)


def test_a_lift_from_exploring_less_is_shown_as_that():
    rng = np.random.default_rng(0)
    action = rng.random(1000) < 0.7
    evaluation = evaluator_of(episodes_of(action, action, np.where(action, 0.7, 0.3))).evaluate(takes_b(0.95))
    assert evaluation.exploration_lift == pytest.approx(evaluation.lift.value, abs=0.01)
    assert evaluation.best_constant_action.action == "b"


def test_other_baselines_rewards_and_groups(offers):
    expert, novice = OFFERS.policy(1), OFFERS.policy(0, exploration=0)
    assert offers.compare(expert, expert).lift(0.95).value == 0
    assert offers.compare(expert, novice).lift(0.95).lower > 0
    discount = offers.compare_mean(novice, offers.episodes.columns["discount"]).value(0.95)
    assert discount.value == pytest.approx(0.2, abs=0.002)
    loyal = offers.episodes.states.categorical["tier"] == "loyal"
    comparison = offers.compare(expert, among=loyal)
    assert comparison.baseline.value == pytest.approx(offers.episodes.reward[loyal].mean())
    assert comparison.candidate.value == pytest.approx(comparison.by_episode[loyal].mean())


def test_no_row_is_judged_by_a_model_that_saw_it():
    rng = np.random.default_rng(0)
    episodes = episodes_of(rng.random(60), action=0, x=rng.normal(size=60))
    episodes = replace(episodes, reward=episodes.reward + 5 * episodes.states.numeric["x"])
    episodes.states.numeric["x"][0], episodes.reward[0] = 3, -15
    # With no weight on the row, its estimate is the models' alone. They must follow the trend, not the row.
    assert evaluator_of(episodes).compare(takes_b(1)).by_episode[0] > 0


def test_candidates_described_by_features():
    catalogue = Catalogue()
    policy = catalogue.policy(1)
    evaluation = simulated(catalogue, 1200).evaluate(policy)
    assert holds(primary(evaluation), catalogue.true_value(policy, 10_000))
    assert evaluation.best_constant_action is None


@pytest.mark.parametrize("rows", [1, 2])
def test_a_row_or_two_give_numbers_and_no_verdict(rows):
    evaluator = evaluator_of(episodes_of(np.arange(rows)))
    assert np.isfinite(primary(evaluator.evaluate(takes_b(0.5))).lower)
    assert evaluator.compare(takes_b(0.5)).doubts


def test_units_that_were_assigned_once_make_no_true_propensity_look_wrong():
    """By chance, 115 of 200 customers got the offer. Their 4,000 rows are no better evidence than they are."""
    customer = np.arange(4000) // 20
    action = customer < 115
    episodes = episodes_of(np.random.default_rng(0).random(4000) < 0.3 + 0.2 * action, action)
    assert "mean weight" in said(evaluator_of(episodes).evaluate(takes_b(1)))
    evaluation = evaluator_of(replace(episodes, unit=customer)).evaluate(takes_b(1))
    assert "mean weight" not in said(evaluation)
    assert evaluation.lift.lower > 0

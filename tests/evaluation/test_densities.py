from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from assay.evaluation.baselines import BEST_CONSTANT
from assay.evaluation.models.behaviour.kernel import Kernel
from assay.evaluation.uncertainty.error_terms import ErrorTerms
from assay.evaluation.uncertainty.intervals import Uncertain
from tests.evaluation.amounts import doses, gives, schema_of
from tests.evaluation.cases import evaluator_of, holds, primary, shows_lift

MEAN_SIZE = (2 / np.pi) ** 0.5
"""Of a standard normal number."""


def judge(episodes, gamma=0.0):
    return evaluator_of(episodes, gamma, schema_of(episodes))


@pytest.fixture(scope="module")
def gaussian():
    return judge(doses())


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(-1, 5), st.floats(0, 2), st.booleans(), st.sampled_from([1.0, 2.0]))
def test_a_kernel_holds_just_the_policys_chance_of_a_tried_action(mean, spread, is_clipped, widening):
    action = (np.arange(2000)[:, None] + 0.5) / 500
    ends = (-np.inf, np.inf) if is_clipped else (0.0, 4.0)
    low, high, lowest, highest, mean, spread = (np.full_like(action, each) for each in (0, 4, *ends, mean, spread))
    kernel = Kernel(low, high, lowest, highest, np.array([0.3]))
    assert 4 * kernel.density(action, mean, spread, widening).mean() == pytest.approx(
        kernel.inside(mean, spread)[0], abs=1e-3
    )


def test_noise_as_wide_as_the_bandwidth_is_not_smoothed():
    action, one = np.linspace(0, 4, 9)[:, None], np.ones((9, 1))
    kernel = Kernel(0 * one, 4 * one, 0 * one, 4 * one, np.array([0.3]))
    np.testing.assert_allclose(kernel.density(action, one, one / 2, 2), norm.pdf(action[:, 0], 1, 0.5))


def test_a_better_dose_passes_on_its_density_with_or_without_noise(gaussian):
    sharp, noisy = gaussian.evaluate(gives(2)), gaussian.evaluate(gives(2, spread=0.5))
    assert sharp.rests_on == noisy.rests_on == "propensities" and shows_lift(gaussian, gives(2))
    assert holds(primary(noisy), -0.5 * MEAN_SIZE) and holds(noisy.estimates["ips"], -0.5 * MEAN_SIZE)
    # The reward has a kink just there, which both the kernel and the model blur.
    assert primary(sharp).value < -0.1 and holds(primary(sharp), 0) and holds(sharp.estimates["ips"], 0)
    assert sharp.lift_margins["smoothing"].above > 0.1


def test_an_extrapolation_that_lies_higher_does_not_lower_the_interval_by_its_noise():
    errors = np.resize([0.01, -0.01], 10_000)
    plain, smoothed = (Uncertain(0, errors, ErrorTerms(smoothing=np.array([[0, 0], end]))) for end in ([0, 0], [3, 3]))
    assert smoothed.interval(0.95).lower == plain.interval(0.95).lower
    assert smoothed.interval(0.95).upper == pytest.approx(3 + 2 * 1.96, abs=0.01)
    assert (Uncertain(0, 0 * errors) - smoothed).interval(0.95).lower == -smoothed.interval(0.95).upper


def test_a_policy_in_a_narrow_trough_gets_no_credit_for_the_amounts_around_it():
    episodes = doses(1500)
    above = episodes.action[:, 0] - 1 - episodes.states.numeric["x"]
    evaluator = judge(replace(episodes, reward=above + 1.5 * np.minimum(np.abs(above - 0.8), 0.8)))
    assert evaluator.compare(gives(1.8)).value(0.95).lower <= 0.8 < evaluator.logged().lower


def test_the_best_constant_amount_is_shown_and_a_constant_policy_cannot_beat_it(gaussian):
    evaluation = gaussian.evaluate(gives(2))
    assert float(evaluation.best_constant_action.action) == pytest.approx(2, abs=0.4)
    assert holds(evaluation.lifts["best_constant"], 0.5)
    assert gaussian.standing(gives(2, slope=0), BEST_CONSTANT, 0.95).lift.lower <= 0


def test_the_density_undoes_what_the_logger_saw_and_no_feature_holds():
    evaluation = judge(doses(hidden=0.5)).evaluate(gives(1.5, spread=0.4))
    assert holds(primary(evaluation), -0.54) and not holds(
        primary(evaluation), evaluation.estimates["direct_method"].value
    )


def test_rows_that_were_clipped_count_whatever_their_column_says():
    episodes = doses(1500, limits=(0, 1.5))
    piled = np.isin(episodes.action[:, 0], [0, 1.5])
    found = [
        primary(judge(replace(episodes, propensity=np.where(piled, each, episodes.propensity))).evaluate(gives(1.5, 0)))
        for each in (0.001, 0.4)
    ]
    assert found[0] == found[1] and holds(found[0], -0.625) and found[0].upper - found[0].lower < 0.4


def test_amounts_that_the_logger_never_gave_in_such_a_state_may_earn_anything():
    evaluator = judge(doses(1500, uniform=True))
    assert "no overlap" in evaluator.compare(gives(50)).doubts[0]
    partly = evaluator.compare(gives(2, slope=-1))  # within the logged range, and too high where x < -0.37
    assert partly.lift_margins(0.95)["unsupported_actions"].below > 0.3


def test_a_gap_between_two_usual_amounts_is_found_in_the_states_that_have_it():
    episodes = doses()
    x, noise = episodes.states.numeric["x"], episodes.action[:, 0] - 1 - episodes.states.numeric["x"]
    split = replace(episodes, action=episodes.action + ((x > 0.7) * np.sign(noise))[:, None])
    assert "unsupported_actions" in judge(split).compare(gives(1)).lift_margins(0.95)


def test_an_action_of_two_numbers_has_their_joint_density():
    evaluation = judge(doses(numbers=2)).evaluate(gives(1.7, numbers=2))
    assert holds(primary(evaluation), -0.3) and evaluation.lift.lower > 0
    assert len(evaluation.best_constant_action.action.split(", ")) == 2


def test_rows_that_were_kept_by_their_reward_count_by_their_weight():
    episodes = doses(4000)
    low = episodes.reward < -1
    kept = replace(episodes, sample_weight=np.where(low, 4.0, 1.0)).select(~low | (np.arange(4000) % 4 == 0))
    assert holds(judge(kept).evaluate(gives(1, spread=0.6)).estimates["ips"], -1.024)


def test_short_episodes_rest_on_their_densities_unless_the_logger_saw_more():
    short = judge(doses(1500, length=3), gamma=0.9)
    evaluation = short.evaluate(policy := gives(1.5, spread=0.7))
    assert evaluation.rests_on == "propensities" and not short.trusts_a_model(policy)
    assert holds(primary(evaluation), -0.695 * 2.71) and evaluation.lift.lower > 0
    assert judge(doses(1200, hidden=0.6, length=4), gamma=0.9).trusts_a_model(gives(1.6))

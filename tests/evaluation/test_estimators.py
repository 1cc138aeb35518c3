"""The pure functions, against their definitions written as loops."""

from dataclasses import replace

import numpy as np
import pytest

from assay.evaluation import EstimatorInputs
from assay.evaluation.estimators.ips import IPS
from assay.evaluation.estimators.logarithmic_smoothing import LogarithmicSmoothing
from assay.evaluation.estimators.magic import MAGIC
from assay.evaluation.estimators.sequential_doubly_robust import SequentialDoublyRobust
from assay.evaluation.estimators.snips import SNIPS
from assay.evaluation.estimators.switch_doubly_robust import SwitchDoublyRobust
from assay.evaluation.models.ensemble import MEMBERS, hold_out_halves
from assay.evaluation.samples.scans import cumulative_weights, sum_so_far, sum_to_come
from assay.evaluation.uncertainty.error_terms import ErrorTerms
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate

GAMMA = 0.8


def ended_episodes(lengths, **arrays):
    """An estimator's inputs. Arrays that aren't given are 0."""
    episode, step = np.repeat(np.arange(len(lengths)), lengths), np.concatenate([np.arange(n) for n in lengths])
    return EstimatorInputs(
        sequential=max(lengths) > 1,
        reward_range=(0, 1),
        episode=episode,
        step=step,
        is_start=step == 0,
        terminal=step == np.array(lengths)[episode] - 1,
        discount=GAMMA**step,
        **dict.fromkeys(["reward", "weight", "direct", "residual"], np.zeros(len(step))) | arrays,
    )


@pytest.fixture(params=range(3))
def ragged(request):
    """Ended episodes of many lengths, with a ratio and a reward for each row."""
    rng = np.random.default_rng(request.param)
    time = ended_episodes(rng.integers(1, 8, 30))
    return time, rng.choice([0, 0.5, 1, 2], len(time.step), p=[0.1, 0.3, 0.3, 0.3]), rng.normal(size=len(time.step))


def by_episode(time, values):
    return np.split(values, np.flatnonzero(time.is_start)[1:])


def test_scans_equal_loops(ragged):
    time, _, values = ragged
    parts = by_episode(time, values)
    so_far = [np.polyval(part[: i + 1], GAMMA) for part in parts for i in range(len(part))]
    to_come = [np.polyval(part[i:][::-1], GAMMA) for part in parts for i in range(len(part))]
    assert sum_so_far(values, time.step, GAMMA) == pytest.approx(so_far)
    assert sum_to_come(values, time.episode, GAMMA) == pytest.approx(to_come)


def test_per_decision_ips_and_its_weighted_form(ragged):
    time, ratio, reward = ragged
    # Padded as the definition has it: an episode that has ended keeps its weight and earns nothing.
    weights = np.array([np.pad(part, (0, 8 - len(part)), constant_values=1) for part in by_episode(time, ratio)])
    rewards = np.array([np.pad(part, (0, 8 - len(part))) for part in by_episode(time, reward)]) * GAMMA ** np.arange(8)
    weights, weight = weights.cumprod(1), cumulative_weights(ratio, time.step)
    assert IPS().terms(replace(time, weight=weight, reward=reward)).sum() == pytest.approx((weights * rewards).sum())
    weighted = SNIPS().terms(replace(time, weight=weight, reward=reward)).sum() / 30
    assert weighted == pytest.approx(((weights * rewards).sum(0) / weights.sum(0)).sum())


def test_sequential_doubly_robust_equals_its_recursion(ragged):
    time, ratio, reward = ragged
    q, v = np.random.default_rng(0).normal(size=(2, len(reward)))
    expected = 0
    for rows in by_episode(time, np.arange(len(reward))):
        value = 0
        for row in rows[::-1]:
            value = v[row] + ratio[row] * (reward[row] + GAMMA * value - q[row])
        expected += value
    residual = reward + GAMMA * np.roll(v, -1) * ~time.terminal - q
    weight = cumulative_weights(ratio, time.step)
    found = SequentialDoublyRobust().terms(replace(time, weight=weight, direct=v * time.is_start, residual=residual))
    assert found.sum() == pytest.approx(expected)


def test_magic_keeps_a_right_model_and_leaves_a_wrong_one():
    direct, noise = np.tile([3.0, 0], 500), np.tile([1, 1, -1, -1], 250)
    right, wrong = (ended_episodes([2] * 500, weight=np.ones(1000), direct=direct, residual=noise + x) for x in (0, 5))
    assert MAGIC().terms(right).std() == pytest.approx(direct.std())
    assert MAGIC().terms(wrong).sum() / 500 == pytest.approx(3 + 5 * (1 + GAMMA), rel=0.02)


def test_long_products_of_ratios_stay_finite():
    assert np.isfinite(cumulative_weights(np.full(5000, 50.0), np.arange(5000)) ** 2).all()


def test_switch_leaves_a_wild_weight_to_the_model_only_where_that_lowers_the_risk():
    rng = np.random.default_rng(0)
    weight, direct, residual = np.full(1000, 1.0), np.full(1000, 0.5), rng.choice([-0.5, 0.5], 1000)
    inputs = ended_episodes([1] * 1000, weight=weight, direct=direct, residual=residual)
    assert SwitchDoublyRobust().terms(inputs) == pytest.approx(direct + residual)
    weight[0] = 1e6
    assert SwitchDoublyRobust().terms(inputs).mean() == pytest.approx(0.5, abs=0.05)


def test_logarithmic_smoothing_lies_a_little_below_ips():
    rng = np.random.default_rng(0)
    inputs = ended_episodes([1] * 10_000, weight=rng.choice([0.0, 2.0], 10_000), reward=rng.random(10_000))
    assert 0 < IPS().terms(inputs).mean() - LogarithmicSmoothing().terms(inputs).mean() < 0.01


def estimate(totals, unit=None, terms=None):
    return PerEpisodeEstimate(
        totals, np.ones(len(totals)), np.arange(len(totals)) if unit is None else unit, terms or ErrorTerms()
    )


def test_the_error_is_that_of_resampling_whole_units():
    rng = np.random.default_rng(0)
    totals = rng.normal(size=(100, 1)) + 0.1 * rng.normal(size=(100, 10))
    resampled = totals[rng.integers(100, size=(4000, 100))].mean((1, 2)).std()
    assert estimate(totals.ravel(), np.arange(1000) // 10).mean().standard_error == pytest.approx(resampled, rel=0.05)


def test_shared_noise_cancels_in_a_difference():
    noise = np.random.default_rng(0).normal(size=100)
    lift = (estimate(noise + 0.01).mean() - estimate(noise).mean()).interval(0.95)
    assert (lift.lower, lift.upper) == pytest.approx((0.01, 0.01))


def test_intervals_on_rare_rewards_hold_the_truth():
    rewards = np.random.default_rng(0).random((500, 300)) < 0.005
    found = [
        estimate(row * 1.0, terms=ErrorTerms(rare_event=np.array([0, 1 / 300]))).mean().interval(0.95)
        for row in rewards
    ]
    assert np.mean([each.lower <= 0.005 <= each.upper for each in found]) >= 0.95


def test_every_unit_is_held_out_whole_by_half_of_the_members():
    held_out = hold_out_halves(np.arange(200) // 2, seed=0)
    assert (held_out.sum(0) == MEMBERS // 2).all()
    assert (held_out[:, ::2] == held_out[:, 1::2]).all()
    assert (held_out.mean(1) == 0.5).all()

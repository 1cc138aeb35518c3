"""Which estimate counts, when estimators contradict each other, and what makes up an interval."""

import math

import numpy as np
import pytest

from assay.evaluation.diagnostics.contradictions import contradictions
from assay.evaluation.primary import Diagnostics, choose_primary
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate
from tests.evaluation.cases import episodes_of, evaluator_of, said, shows_lift, takes_b

SOUND = {
    "sequential": True,
    "estimated": False,
    "followed_share": 0.5,
    "weights_are_usable": True,
    "confounded": False,
    "model_fault": None,
    "error_ratio": 1.0,
}
FAULTY = {"model_fault": "it is wrong"}


@pytest.mark.parametrize(
    ("known", "name", "rests_on"),
    [
        ({}, "doubly_robust", "propensities"),
        ({"estimated": True}, "doubly_robust", "estimated_propensities"),
        ({"error_ratio": 5}, "rollouts", "model"),
        ({"error_ratio": 5, **FAULTY}, "doubly_robust", "propensities"),
        ({"weights_are_usable": False}, "rollouts", "model"),
        ({"confounded": True, "followed_share": 0.95, **FAULTY}, "sequential_doubly_robust", "propensities"),
        ({"sequential": False, "no_weights": "There are none", **FAULTY}, "doubly_robust", "model"),
        ({"sequential": False, "weights_are_usable": False}, "doubly_robust", "propensities"),
    ],
)
def test_the_weights_count_unless_a_validated_model_is_needed(known, name, rests_on):
    primary = choose_primary(Diagnostics(**SOUND | known))
    assert (primary.name, primary.rests_on, primary.doubts) == (name, rests_on, ())
    assert "model_fault" not in known or "rollouts" not in primary.alternatives


@pytest.mark.parametrize("known", [{"weights_are_usable": False}, {"confounded": True}])
def test_without_weights_or_a_validated_model_nothing_can_pass(known):
    (doubt,) = choose_primary(Diagnostics(**SOUND | FAULTY | known)).doubts
    assert "it is wrong" in doubt and "add features" in doubt


def test_estimators_contradict_each_other_beyond_their_paired_error_alone():
    shared, own = np.random.default_rng(0).normal(size=(2, 400))
    totals = {"main": 10 * shared, "shifted": 10 * shared + 0.1 * own + 0.2, "noisy": 10 * (shared + own) + 0.2}
    estimates = {name: PerEpisodeEstimate(each, np.ones(400), np.arange(400)) for name, each in totals.items()}
    (found,) = contradictions(estimates, "main", ["shifted", "noisy", "main"])
    assert "shifted says" in found


@pytest.mark.parametrize(("rival", "contradicts"), [(30, True), (40.15, True), (60, False), (120, True)])
def test_a_shrunken_estimate_contradicts_unless_it_is_clearly_on_the_way(rival, contradicts):
    noise, values = np.random.default_rng(0).normal(size=400), {"main": 100, "rival": rival}
    estimates = {name: PerEpisodeEstimate(noise + each, np.ones(400), np.arange(400)) for name, each in values.items()}
    logged = PerEpisodeEstimate(40 - noise, np.ones(400), np.arange(400))
    assert bool(contradictions(estimates, "main", ["rival"], shrunk_toward=logged)) == contradicts


def test_a_contradiction_passes_nothing():
    """The propensities ignore that `x` drove the logger, which only the reward model makes up for."""
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=2000)
    action = rng.random(2000) < 0.2 + 0.6 * x
    evaluator = evaluator_of(episodes_of(3 * x + action + 0.3 * rng.normal(size=2000), action, 0.5, x))
    evaluation = evaluator.evaluate(takes_b(1))
    assert evaluation.lift.lower > 0 and not shows_lift(evaluator, takes_b(1))
    assert "contradict each other" in said(evaluation)


def test_the_margins_make_up_the_interval():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    action = (rng.random(1000) < 0.5) & (x < 1.7)
    episodes = episodes_of(rng.random(1000) < 0.3 + 0.3 * action, action, np.where(x < 1.7, 0.5, 1), x)
    evaluation = evaluator_of(episodes).evaluate(takes_b(1))
    lift, margins = evaluation.lift, evaluation.lift_margins
    assert list(margins) == ["sampling", "rare_events", "unsupported_actions"]
    for side, reach in (("below", lift.value - lift.lower), ("above", lift.upper - lift.value)):
        sampling, rare, bias = (getattr(margin, side) for margin in margins.values())
        assert reach == pytest.approx(math.hypot(sampling, rare) + bias)

"""The three estimators: on four slates by hand, over every slate that a logger could draw, and on whole logs."""

from itertools import permutations

import numpy as np
import pytest

from assay.data.slates.places import Places
from assay.evaluation.evaluator import Evaluator
from assay.evaluation.slates.estimators import Chances, terms, weights_of
from assay.policy.action_spaces.slates import Rankings, sorted_by
from assay.simulators import Pages
from tests.slates.logs import prepared

A, B, C = range(3)
# Two of three items. The logger draws in proportion to 1/2, 1/4 and 1/4; the policy always shows A, then B.
FOUR = Places(
    action=np.array([[A, B], [A, C], [C, B], [B, A]]),
    given_above=np.array([[1 / 2, 1 / 2], [1 / 2, 1 / 2], [1 / 4, 1 / 3], [1 / 4, 2 / 3]]),
    at_place=np.array([[1 / 2, 1 / 3], [1 / 2, 1 / 3], [1 / 4, 1 / 3], [1 / 4, 1 / 3]]),
    reward=np.array([[1.0, 1], [1, 0], [0, 1], [0, 1]]),
)


def weights(places, ranking, count, exploration=0.0):
    counts = np.full(len(places.action), count)
    policy = Rankings.of(np.tile(ranking, (len(counts), 1)), counts, exploration)
    chances = Chances(*(each(places.action) for each in (policy.at_place, policy.given_above, policy.anywhere)))
    return weights_of(chances, places, counts, by_item=True) | weights_of(chances, places, counts, by_item=False)


@pytest.mark.parametrize(
    ("name", "due", "plain", "robust"),
    [
        # (2 + 3) + 2 + 3 + 0 = 10. The model expects 0.9 of the policy, and errs by (0.4 * 2 + 0.7 * 3) * 2 = 5.8.
        ("independent", [[2, 3], [2, 0], [0, 3], [0, 0]], 10 / 4, 0.9 + 5.8 / 4),
        # (2 + 4) + 2 = 8, and 0.4 * 2 + 0.7 * 4 + 0.4 * 2 = 4.4.
        ("cascade", [[2, 4], [2, 0], [0, 0], [0, 0]], 8 / 4, 0.9 + 4.4 / 4),
        # 2 * matches + 2 * shared - 3 is 5, 1, 1 and 1. A uniform logger is 2/3, 2/3, 2 and 1 times as likely.
        # The totals are 2, 1, 1 and 1, and the model's errors 1.1, 0.1, 0.1 and 0.1.
        ("pseudo_inverse", [[10 / 3], [2 / 3], [2], [1]], 31 / 12, 0.9 + (11 / 3 + 11 / 30) / 4),
    ],
)
def test_four_slates_by_hand(name, due, plain, robust):
    weight, reward, model = weights(FOUR, [A, B], 3)[name], FOUR.reward, np.array([0.6, 0.3])
    if weight.shape[1] == 1:
        reward, model = reward.sum(1, keepdims=True), model.sum()
    np.testing.assert_allclose(weight, due)
    assert terms(weight, reward).sum(1).mean() == pytest.approx(plain)
    assert terms(weight, reward, model, model).sum(1).mean() == pytest.approx(robust)


@pytest.mark.parametrize(("count", "length"), [(5, 3), (3, 3), (4, 2), (1, 1)])
def test_each_is_unbiased_under_its_assumption_for_any_logger(count, length):
    rng, slates = np.random.default_rng(count), np.array(list(permutations(range(count), length)))
    chance = rng.dirichlet(np.ones(len(slates)))
    agrees = slates[:, None] == slates
    so_far = np.einsum("stk,t->sk", np.logical_and.accumulate(agrees, 2), chance)

    def padded(values, empty):
        return np.pad(values, ((0, 0), (0, 3 - length)), constant_values=empty)

    places = Places(
        action=padded(slates, -1),
        at_place=padded(np.einsum("stk,t->sk", agrees, chance), 1),
        given_above=padded(so_far / np.c_[np.ones(len(slates)), so_far[:, :-1]], 1),
    )
    ranking = [*rng.permutation(count), -1, -1][:3]
    found = weights(places, ranking, count, exploration=0.2)
    served = 0.8 * (slates == ranking[:length]).all(1) + 0.2 / len(slates)
    alone = padded(rng.random((count, length))[slates, np.arange(length)], 0)
    read_down = alone * np.c_[np.ones(len(slates)), (1 - alone[:, :-1]).cumprod(1)]
    for name, reward in (
        ("independent", alone),
        ("cascade", read_down),
        ("pseudo_inverse", alone.sum(1, keepdims=True)),
        ("whole_slate", rng.random((len(slates), 1))),
    ):
        assert chance @ terms(found[name], reward).sum(1) == pytest.approx(served @ reward.sum(1))


def judged(world, table, tmp_path, **columns):
    """A policy that knows every appeal, with its true lift."""

    def expert(states):
        return sorted_by(world.appeal(states), states, world.places)

    setup = prepared(world, table, tmp_path, columns=columns)
    evaluator = Evaluator(setup.log.whole.load(), setup.problem(), 0.0)
    return evaluator.evaluate(expert), evaluator.compare(expert), world.true_value(expert) - world.true_value()


def test_sorting_a_page_for_readers_who_stop_at_a_click_shows_no_lift(tmp_path):
    """The best item goes to the top, and takes the clicks that those below seem to keep."""
    world = Pages(reader="cascade", candidates=3, log_odds=-0.5, effect=1.5)
    table = world.log(5000)
    alone, _, truth = judged(world, table, tmp_path / "alone", action_probability="")
    assert truth == pytest.approx(0, abs=1e-9) and alone.primary == "corrected_independent"
    assert alone.estimates["independent"].value > alone.logged.upper and alone.lift.lower < 0 < alone.lift.upper
    both, comparison, _ = judged(world, table, tmp_path / "both")
    assert both.primary == "cascade" and "from the top down" in comparison.assumption
    assert both.lift.lower < 0 < both.lift.upper


@pytest.mark.parametrize(
    ("one_reward", "columns", "primary"),
    [(False, {}, "independent"), (True, {}, "pseudo_inverse"), (False, {"slate_id": ""}, "independent")],
)
def test_what_was_logged_picks_the_estimator(one_reward, columns, primary, tmp_path):
    world = Pages(candidates=6, effect=1.5)
    found, comparison, truth = judged(world, world.log(2500, one_reward=one_reward), tmp_path, **columns)
    truth /= world.places if columns else 1
    assert found.primary == primary and not comparison.doubts
    assert 0 < comparison.lift(0.99).lower < truth < comparison.lift(0.99).upper
    assert [each.position for each in found.ranking.positions] == ([] if one_reward else ["1", "2", "3"])

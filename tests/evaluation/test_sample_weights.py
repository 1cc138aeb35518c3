from dataclasses import replace

import numpy as np
import pytest

from tests.evaluation.cases import episodes_of, evaluator_of, holds, primary, takes_b


def test_weighted_rows_give_the_estimates_of_their_copies_and_keep_their_own_uncertainty():
    rng = np.random.default_rng(0)
    action, weight = rng.integers(2, size=200), rng.integers(1, 9, 200)
    reward = rng.normal(size=200) + action * weight / 4
    weighted = evaluator_of(replace(episodes_of(reward, action), sample_weight=1.0 * weight)).evaluate(takes_b(0.8))
    copied = evaluator_of(episodes_of(reward.repeat(weight), action.repeat(weight))).evaluate(takes_b(0.8))
    assert weighted.logged.value == pytest.approx(copied.logged.value)
    for name in ("ips", "snips"):
        assert weighted.estimates[name].value == pytest.approx(copied.estimates[name].value)
    for name, estimate in weighted.estimates.items():
        assert estimate.value == pytest.approx(copied.estimates[name].value, abs=0.1), name
    assert weighted.lift_margins["sampling"].below > 1.5 * copied.lift_margins["sampling"].below


def test_episodes_that_were_kept_for_their_outcome_are_valued_as_all_of_them():
    """Two steps. The second pays 1 with a chance of 0.1 after `a`, and of 0.3 after `b`."""
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=(3000, 2))
    paid = rng.random(3000) < 0.1 + 0.2 * action[:, 0]
    kept = paid | (rng.random(3000) < 0.2)
    x, reward = np.c_[0 * paid, 1 + action[:, 0]], np.c_[0 * paid, paid]
    episodes = episodes_of(reward[kept].ravel(), action[kept].ravel(), x=x[kept].ravel(), length=2)
    episodes = replace(episodes, sample_weight=np.where(paid, 1.0, 5.0)[kept])
    found = evaluator_of(episodes, gamma=0.9).evaluate(takes_b(1))
    assert holds(found.logged, 0.18) and holds(primary(found), 0.27) and found.lift.lower > 0
    for name, estimate in found.estimates.items():
        assert estimate.value == pytest.approx(0.27, abs=0.05), name

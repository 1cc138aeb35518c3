import numpy as np
import pytest
from scipy.optimize import linprog

from assay.policy.allocation import allocate


@pytest.mark.parametrize("seed", range(8))
def test_it_earns_what_the_linear_programme_does_and_never_overspends(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(40, 4)).round(seed % 3) + 100 * (seed % 2)  # coarse ones are full of ties
    costs = np.c_[np.zeros(40), rng.integers(1, 4, (40, 3))].astype(float)
    allowed = np.c_[np.ones(40, bool), rng.random((40, 3)) < 0.7]
    at_most = rng.uniform(0.1, 0.8)
    chances = allocate(scores, costs, allowed, at_most)
    best = linprog(
        -scores.ravel(),
        A_ub=[costs.ravel()],
        b_ub=[40 * at_most],
        A_eq=np.kron(np.eye(40), np.ones(4)),
        b_eq=np.ones(40),
        bounds=[(0, each) for each in allowed.ravel()],
    )
    assert (chances * costs).sum() <= 40 * at_most + 1e-9 and not chances[~allowed].any()
    assert chances.sum(1) == pytest.approx(1) and (chances * scores).sum() == pytest.approx(-best.fun, abs=0.01)


def test_one_score_for_all_spends_the_budget_by_drawing_and_exploration_counts():
    chances = allocate(np.tile([0.0, 1.0], (5, 1)), [0, 1], np.ones((5, 2), bool), 0.3, exploration=0.1)
    assert chances[:, 1] == pytest.approx(0.3)

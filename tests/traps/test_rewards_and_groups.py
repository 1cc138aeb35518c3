"""Logs on which the scatter between rows says little of an estimate's error."""

import numpy as np

from tests.audit.logs import audited, episodes_in, experiment
from tests.audit.test_rows import schools
from tests.evaluation.cases import evaluator_of, shows_lift, takes_b


def test_a_steady_arm_seldom_beats_a_heavy_tail_of_higher_mean():
    def passes(seed):
        log, revenue = experiment(2000, seed=seed), np.random.default_rng(seed + 50).pareto(1.3, 2000)
        log["reward"] = np.where(log["action"], revenue, 0.9 / 0.3 + 0.1 * log["x"])
        return not audited(log).blocks and shows_lift(evaluator_of(episodes_in(log, ["x"])), takes_b(0))

    assert sum(map(passes, range(20))) <= 1


def test_with_their_unit_named_schools_without_an_effect_seldom_pass():
    """Both constant policies are tried, so each log has two chances."""

    def passes(seed):
        log, school = schools(seed)
        evaluator = evaluator_of(episodes_in(log | {"unit_id": school}, ["x"]))
        return shows_lift(evaluator, takes_b(0)) or shows_lift(evaluator, takes_b(1))

    assert sum(map(passes, range(20))) <= 1

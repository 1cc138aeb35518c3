"""Policies that only a learned model can judge."""

import numpy as np
import pyarrow as pa
import pytest

from tests.evaluation.cases import episodes_of, evaluator_of, takes_b

GAMMA, LENGTH, EPISODES = 0.9, 10, 500


def seldom_b(chance=0.15):
    """The second action earns 1 more, and is taken too seldom for weights to follow it far."""
    rng, rows = np.random.default_rng(0), LENGTH * EPISODES
    action = rng.random(rows) < chance
    return {
        "mdp_id": np.arange(rows) // LENGTH,
        "sequence_number": np.arange(rows) % LENGTH,
        "x": np.arange(rows) % LENGTH,
        "action": action.astype(int),
        "action_probability": np.where(action, chance, 1 - chance),
        "reward": 1 + action + 0.3 * rng.normal(size=rows),
        "terminal": np.arange(rows) % LENGTH == LENGTH - 1,
    }


def test_two_policies_are_compared_by_one_estimator():
    log = seldom_b(0.1)
    episodes = episodes_of(log["reward"], log["action"], log["action_probability"], log["x"], LENGTH)
    evaluator, bold, timid = evaluator_of(episodes, GAMMA), takes_b(1), takes_b(0.2)
    alone = evaluator.evaluate(bold), evaluator.evaluate(timid)
    assert [each.primary for each in alone] == ["rollouts", "doubly_robust"]
    comparison = evaluator.compare(bold, timid)
    values = [comparison.candidate.value, comparison.baseline.value]
    assert values == pytest.approx([each.estimates["rollouts"].value for each in alone])
    assert not comparison.doubts


@pytest.mark.parametrize(("compared", "status"), [(False, 3), (True, 0)])
def test_a_model_passes_no_last_epoch_that_nothing_examined(assay, project, tmp_path, compared, status):
    settings = {"trainer_param": {"rl": {"gamma": GAMMA}}, "eval_parameters": {"calc_cpe_in_training": compared}}
    config = project(pa.table(seldom_b()), {"columns": {"state_features": ["x"]}}, model={"DiscreteDQN": settings})
    ran = assay("run", config, "--out", tmp_path / "run", "--json")
    assert (ran.json["evaluation"]["primary"], ran.json["evaluation"]["rests_on"]) == ("rollouts", "model"), ran.err
    assert ran.status == status, ran.err
    assert ("calc_cpe_in_training" in ran.err) != compared

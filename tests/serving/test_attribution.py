"""The features that moved each decision."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from assay.core.errors import DataError
from assay.policy.action_spaces.continuous import ContinuousSpace
from assay.policy.policy import Decisions
from assay.serving.attribution import Explainer
from assay.serving.load import load_policy
from tests.serving.policies import exported, mixed_states

POLICY = Path(__file__).parents[1] / "release/format_1/run/default_model.torchscript"


def test_effects_are_the_shapley_values_of_a_known_function():
    def policy(states):
        own = states.numeric
        return Decisions(action=np.c_[3 * own["share"] + own["flag"] * own["level"]])

    states = mixed_states("continuous", rows=7)
    reference = {"share": np.full(2, 0.5), "flag": np.zeros(2), "level": np.zeros(2), "heavy": np.ones(2)}

    effects = Explainer(policy, ContinuousSpace(["dose"]), reference).effects(states)[..., 0]

    shared = states.numeric["flag"] * states.numeric["level"] / 2
    np.testing.assert_allclose(effects.T, [3 * (states.numeric["share"] - 0.5), shared, shared, 0 * shared], atol=1e-12)


@pytest.mark.parametrize("kind", ["discrete", "continuous", "parametric"])
def test_a_rows_effects_sum_to_its_decision_less_the_typical_one(kind, tmp_path):
    states = mixed_states(kind)
    loaded = load_policy(exported(tmp_path, states, kind)[1]["default_model"])
    explainer, row = loaded.explainer(states), states.take(np.array([3]))
    typical = row.take(np.zeros(len(explainer.reference["town"]), int))
    columns = {
        form: {name: explainer.reference[name] for name in getattr(row, form)} for form in ("numeric", "categorical")
    }

    own, usual = (loaded.outputs(each) for each in (row, replace(typical, **columns)))
    effects = explainer.effects(states.take(slice(5)))[3]

    name = "action" if kind == "continuous" else "probabilities"
    gain = own[name][0] - usual[name].mean(0)
    np.testing.assert_allclose(effects.sum(0), gain if kind == "continuous" else gain[own[name].argmax()], atol=1e-5)


def test_predict_explains_a_single_row_by_the_feature_that_decides(tmp_path, assay):
    pd.DataFrame({"x": [2.0], "colour": ["red"]}).to_csv(tmp_path / "one.csv", index=False)

    assay("predict", POLICY, tmp_path / "one.csv", "--out", tmp_path / "why.csv", "--explain")

    (row,) = pd.read_csv(tmp_path / "why.csv").itertuples()
    assert (row.action, row.reason_1) == ("right", "x")
    assert row.reason_1_effect == pytest.approx(0.5, abs=0.15)


def test_a_drawn_action_is_explained_and_stays_the_same(tmp_path):
    rows = pd.DataFrame({"x": np.resize([-2.0, 2.0], 300), "colour": np.resize(["red", "red", "green"], 300)})
    (alone := tmp_path / POLICY.name).write_bytes(POLICY.read_bytes())
    policy = load_policy(alone)

    plain, explained = (policy(rows, sample=True, seed=0, insist=True, explain=each) for each in (False, True))

    pd.testing.assert_frame_equal(explained[plain.columns], plain)
    assert 0 < (explored := plain.action_probability < 0.5).sum() < 30
    assert ((explained.reason_1_effect < 0) == explored).all()
    with pytest.raises(DataError, match="at least 20"):
        policy(rows[:1], explain=True)

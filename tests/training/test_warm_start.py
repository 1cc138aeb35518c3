from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from assay.core.errors import ConfigError, DataError
from assay.features.preprocessor import Preprocessor
from assay.policy.states import States
from assay.training.fit import fit, load_best
from assay.training.loading import new_learner
from assay.training.startup.warm_start import carry_weights
from tests.logs import spec_for
from tests.training.plans import SMALL, TD3, last_weights, plan_for, same_weights, setup_for

PAYS = {"0": 0.0, "2": 0.5, "3": 1.0, "7": 0.25}
BANDIT = {"ContextualBandit": {"net_builder": {"FullyConnected": {"sizes": [16]}}}}


def weekly_log(actions, seed, rows=3000):
    rng = np.random.default_rng(seed)
    action = rng.choice(actions, rows)
    columns = {name: rng.normal(size=rows) for name in ("a", "m", "z")}
    columns |= {name: rng.choice([f"{name}{i}" for i in range(120)], rows) for name in ("city", "shop")}
    reward = np.array([PAYS[name] for name in action]) + 0.3 * columns["z"]
    return pa.table(columns | {"action": action, "action_probability": np.full(rows, 1 / 3), "reward": reward})


@pytest.fixture(scope="module")
def last_week(tmp_path_factory):
    folder = tmp_path_factory.mktemp("last_week")
    setup = setup_for(spec_for(weekly_log(["0", "2", "3"], 0), ["m", "shop", "z"]), folder)
    plan = plan_for(setup, BANDIT, epochs=1, updates_per_epoch=200)
    fit(plan, folder, None)
    return plan, folder


def this_week(last_week, folder, actions, features):
    plan, source = last_week
    setup = setup_for(spec_for(weekly_log(actions, 1), features), folder, earlier=plan.setup)
    return replace(plan, setup=setup, warm_start=source)


def outputs(plan, learner, states):
    """The network's outputs by action."""
    encoded = Preprocessor(plan.setup.normalization_data_map["state"]).encode(states)
    return dict(zip(plan.setup.log.schema.actions, learner.eval().q(encoded).detach().numpy().T, strict=True))


def states_of(table):
    numeric = {name: table[name].to_numpy() for name in ("a", "m", "z")}
    categorical = {name: table[name].to_numpy() for name in ("city", "shop")}
    return States(numeric, categorical, np.ones((len(table), 3), bool))


def test_actions_keep_their_meaning_when_one_is_added_and_one_dropped(last_week, tmp_path):
    plan = this_week(last_week, tmp_path, ["0", "3", "7"], ["m", "shop", "z"])
    states, learner = states_of(weekly_log(["0"], 2, rows=50)), new_learner(plan)
    carry_weights(plan, plan.warm_start, learner)

    before, after = outputs(last_week[0], load_best(*last_week), states), outputs(plan, learner, states)
    assert (before["3"] > before["2"]).all()
    np.testing.assert_allclose([after["0"], after["3"]], [before["0"], before["3"]], atol=1e-5)
    np.testing.assert_allclose(after["7"], sum(before.values()) / 3, atol=1e-5)
    report = fit(plan, tmp_path, None)
    assert report.warnings == ["Warm start: new actions: 7.", "Warm start: dropped actions: 2."]


def test_new_features_start_with_no_effect_and_are_then_learned(last_week, tmp_path):
    plan = this_week(last_week, tmp_path, ["0", "2", "3"], ["a", "city", "m", "shop", "z"])
    assert len(plan.setup.normalization_data_map["state"].shape.vocabularies) == 2
    states, learner = states_of(weekly_log(["0"], 2, rows=50)), new_learner(plan)
    assert carry_weights(plan, plan.warm_start, learner) == ["Warm start: new state features: a, city."]

    before, after = outputs(last_week[0], load_best(*last_week), states), outputs(plan, learner, states)
    np.testing.assert_allclose(list(after.values()), list(before.values()), atol=1e-5)
    fit(plan, tmp_path, None)
    moved = replace(states, categorical=states.categorical | {"city": states.categorical["city"][::-1]})
    trained = load_best(plan, tmp_path)
    assert not np.allclose(outputs(plan, trained, states)["0"], outputs(plan, trained, moved)["0"], atol=1e-6)


def test_a_feature_swapped_for_another_does_not_inherit_its_weights(last_week, tmp_path):
    plan = this_week(last_week, tmp_path, ["0", "2", "3"], ["a", "shop", "z"])
    states, learner = states_of(weekly_log(["0"], 2, rows=50)), new_learner(plan)
    assert "Warm start: dropped state features: m." in carry_weights(plan, plan.warm_start, learner)

    without_m = replace(states, numeric=states.numeric | {"m": np.full(len(states), np.nan)})
    before = outputs(last_week[0], load_best(*last_week), without_m)
    np.testing.assert_allclose(list(outputs(plan, learner, states).values()), list(before.values()), atol=1e-5)


@pytest.mark.parametrize(("log", "model"), [("continuous", TD3), ("parametric", "ParametricDQN")])
def test_an_unchanged_problem_carries_every_weight(request, tmp_path, log, model):
    plan = plan_for(request.getfixturevalue(log), model, epochs=1)
    plan.setup.save(tmp_path / "setup.json")
    fit(plan, tmp_path, None)
    learner = new_learner(plan)
    assert carry_weights(plan, tmp_path, learner) == []
    assert same_weights(learner.state_dict(), last_weights(tmp_path))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("DiscreteDQN", "trained ContextualBandit, not DiscreteDQN"),
        ({"ContextualBandit": {"net_builder": {"FullyConnected": {"sizes": [8]}}}}, r"was \[16, \d+\], and is \[8,"),
        ({"ContextualBandit": {"net_builder": SMALL}}, "absent"),
    ],
)
def test_another_manager_or_shape_is_refused(last_week, tmp_path, model, message):
    plan, source = last_week
    with pytest.raises(ConfigError, match=f"{message}.*remove warmstart_path"):
        fit(replace(plan_for(plan.setup, model), warm_start=source), tmp_path, None)


def test_a_run_without_weights_is_named(last_week, tmp_path):
    plan, _ = last_week
    plan.setup.save(tmp_path / "setup.json")
    with pytest.raises(DataError, match=r"best\.pt can't be read \(No such file"):
        fit(replace(plan, warm_start=tmp_path), tmp_path / "new", None)

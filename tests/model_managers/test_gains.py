"""`Auto`, `BoostedTrees` and `PolicyTree` on logs whose best policy is known."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from assay.core.config.base import parse
from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError
from assay.data.prepare.identify import identify
from assay.data.prepare.preparation import prepare
from assay.data.prepare.request import Request
from assay.data.setup import SetupData
from assay.data.spec import TableSpec
from assay.features.options import PreprocessingOptions
from assay.training.fit import fit, load_best
from assay.training.options import EarlyStopping, TrainerOptions
from tests.model_managers.problems import Trained, plan_for

ROWS = 4000
X = np.random.default_rng(0).normal(size=(ROWS, 6))
FEATURES = [f"x{i}" for i in range(6)]


def plan_of(method, folder, action, reward, features=FEATURES, roles=None, **more):
    table = pa.table(
        dict(zip(FEATURES, X.T[:, : len(action)], strict=True)) | {"action": action, "reward": reward} | more
    )
    spec = {"table_name": table, "columns": {"state_features": features} | (roles or {}), "table_sample": 100}
    log = prepare(parse(TableSpec, spec), Request("discrete", gamma=0.0), folder / "rows")
    setup = SetupData(log, identify(log, PreprocessingOptions(), 0))
    return plan_for({"ContextualBandit": {"trainer_param": {"method": method}}}, setup, updates=None)


def solve(plan, folder):
    """The solution, the log's states, and the scores that are served for them."""
    [solution] = fit(plan, folder, None, quiet=True).solutions
    policy, states = Trained(plan, load_best(plan, folder)).policy, plan.setup.log.train.load().states
    return solution, states, policy(*policy.arguments(states))["scores"].numpy()


@pytest.mark.parametrize(
    ("effect", "model"),
    [
        (lambda x: 0.3 + 0 * x[:, 0], "constant"),
        (lambda x: 0.15 * x.sum(1), "linear"),
        (lambda x: 0.9 * (abs(x[:, 1]) > 0.7) - 0.45, "trees"),
    ],
)
def test_auto_takes_the_simplest_model_that_fits_and_serves_gains_in_the_rewards_units(effect, model, tmp_path):
    rng = np.random.default_rng(1)
    action = rng.integers(2, size=ROWS)
    reward = 1000 + 50 * (2 * X[:, 0] + action * effect(X) + rng.normal(size=ROWS))
    solution, states, scores = solve(plan_of("Auto", tmp_path, action, reward), tmp_path)
    truth = 50 * effect(np.stack([states.numeric[name] for name in FEATURES], 1))

    assert solution.chosen == model and solution.why_no_network
    assert np.std(scores[:, 1] - scores[:, 0] - truth) < 0.45 * np.sqrt(np.mean(truth**2))
    assert np.mean(scores[:, 1] - scores[:, 0]) == pytest.approx(truth.mean(), abs=5)


def test_auto_trains_the_network_where_trees_fall_short(tmp_path):
    action = np.arange(ROWS) % 2
    plan = plan_of("Auto", tmp_path, action, action * (X[:, 0] + X[:, 1]) * (X[:, 2] + X[:, 3] + 1))
    solution, states, scores = solve(replace(plan, trainer_options=TrainerOptions(updates_per_epoch=150)), tmp_path)
    x0, x1, x2, x3 = (states.numeric[name] for name in FEATURES[:4])

    assert "network" in solution.chosen
    assert np.std(scores[:, 1] - scores[:, 0] - (x0 + x1) * (x2 + x3 + 1)) < 0.5


@pytest.mark.parametrize("method", ["BoostedTrees", "PolicyTree"])
@pytest.mark.parametrize("bias", ["features", "hidden", "masks", "weights"])
def test_a_harmful_action_that_the_raw_means_favour_is_not_chosen(method, bias, tmp_path):
    rng = np.random.default_rng(2)
    is_rich = (X[:, 0] if bias in ("features", "masks") else rng.normal(size=ROWS)) > 0
    chance = {"masks": 0.5 * is_rich, "weights": np.full(ROWS, 0.5)}.get(bias, np.where(is_rich, 0.8, 0.2))
    action = (rng.random(ROWS) < chance) * 1
    reward = action * np.where(is_rich, 2, -1) if bias == "weights" else 3 * is_rich - 0.5 * action
    columns = {
        "features": {},
        "hidden": {"action_probability": np.where(action, chance, 1 - chance)},
        "masks": {"possible_actions": [[0, 1] if rich else [0] for rich in is_rich]},
        "weights": {"sample_weight": np.where(is_rich, 1, 9)},
    }[bias]
    roles = {name: name for name in columns}
    plan = plan_of(method, tmp_path, action, reward + rng.normal(0, 0.3, ROWS), ["x0"], roles, **columns)
    _, states, scores = solve(plan, tmp_path)

    assert reward[action == 1].mean() > reward[action == 0].mean()
    assert np.mean(scores.argmax(1)[states.allowed[:, 1]]) < 0.1


def test_trees_find_the_values_of_a_large_category_among_many_actions(tmp_path):
    rng = np.random.default_rng(3)
    shop, action = rng.integers(15, size=ROWS), rng.integers(12, size=ROWS)
    reward = (action == shop % 12) + rng.normal(0, 0.2, ROWS)
    method = {"BoostedTrees": {"min_samples_leaf": 5}}
    plan = plan_of(method, tmp_path, action, reward, ["shop"], shop=[f"shop {number}" for number in shop])
    _, states, scores = solve(plan, tmp_path)

    best = [str(int(name.split()[1]) % 12) for name in states.categorical["shop"]]
    assert np.array(plan.setup.log.schema.actions)[scores.argmax(1)].tolist() == best


@pytest.mark.parametrize("method", ["Auto", "PolicyTree"])
@pytest.mark.parametrize(("rows", "features"), [(2, FEATURES), (30, FEATURES), (300, [])])
def test_a_tiny_log_or_one_without_features_gives_the_better_action(method, rows, features, tmp_path):
    action = np.arange(rows) % 2
    assert solve(plan_of(method, tmp_path, action, action * 1.0, features), tmp_path)[2].argmax(1).all()


def test_rows_beyond_the_memory_are_left_out_aloud_and_epoch_settings_are_refused(tmp_path):
    plan = plan_of("BoostedTrees", tmp_path, np.arange(ROWS) % 2, X[:, 0])
    report = fit(replace(plan, resource_options=ResourceOptions(gpu=0, memory=500_000)), tmp_path, None, quiet=True)

    assert report.solutions[0].rows < ROWS / 2 and "resource_options.memory" in report.warnings[0]
    with pytest.raises(ConfigError, match="early_stopping"):
        fit(replace(plan, trainer_options=TrainerOptions(early_stopping=EarlyStopping())), tmp_path / "other", None)

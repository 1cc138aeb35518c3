"""A config's keys reach the stage that they are for."""

import pyarrow as pa
import pytest
import torch

from assay import train_workflow
from assay.core.config.base import parse
from assay.data.batches.transitions import link
from assay.model_managers.union import BUILT_IN, AnyModelManager
from assay.training.runtime import training_runtime
from assay.workflow.config import make_run_config
from assay.workflow.plan import training_plan
from assay.workflow.stages.prepare import prepare_log, prepare_setup
from tests.logs import bandit_log, spec_for
from tests.training.plans import last_weights, metrics, pretend_gpus, same_weights

TIMED = {"gamma": 0.5, "use_seq_num_diff_as_time_diff": True, "time_diff_unit_length": 10}
TABLE = spec_for(bandit_log(300), ["x"])


def config_of(table=TABLE, model="ContextualBandit", **keys):
    return make_run_config({"input_table_spec": table, "model": model, **keys})


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    return prepare_setup(config_of(), tmp_path_factory.mktemp("log"))


def test_the_reward_the_discount_and_the_named_actions_shape_the_transitions(tmp_path):
    rows = {"mdp_id": [1] * 3, "sequence_number": [0, 10, 30], "x": [0, 1, 2], "action": ["a"] * 3, "clicks": [1] * 3}
    table = spec_for(pa.table(rows | {"served_by": ["7"] * 3}), ["x"], episode_end="terminal")
    table["columns"]["policy_version"] = "served_by"
    model = {"DiscreteDQN": {"trainer_param": {"rl": TIMED | {"multi_steps": 2}, "actions": ["b"]}}}
    config = config_of(table, model, reward_options={"custom_reward_expression": "8 * clicks"})
    log = prepare_log(config, None, tmp_path)
    links = link(log.whole.load(), config.model.horizon)
    assert (links.reward.tolist(), links.discount.tolist()) == ([8 + 4, 8 + 2, 8], [0.125, 0, 0])
    assert (log.schema.actions, log.summary.role_columns["policy_version"]) == (["a", "b"], "served_by")


@pytest.mark.parametrize("member", BUILT_IN, ids=lambda member: member.__name__)
def test_every_manager_asks_the_same_of_the_log_for_those_keys(member):
    defaults = member().trainer_param
    steps = {"multi_steps": 2} if hasattr(getattr(defaults, "rl", None), "multi_steps") else {}
    given = {key: value for key, value in {"rl": TIMED | steps, "actions": ["b"]}.items() if hasattr(defaults, key)}
    manager = parse(AnyModelManager, {member.__name__: {"trainer_param": given}})
    assert manager.named_actions == tuple(given.get("actions", ()))
    if "rl" in given:
        assert (manager.horizon.gamma, manager.horizon.multi_steps) == (0.5, steps.get("multi_steps", 1))
        assert (manager.discount_by_time, manager.time_unit) == (True, 10)


def test_num_samples_limits_the_rows_that_features_are_identified_from_and_the_seed_picks_them(tmp_path):
    options = {"num_samples": 20, "feature_overrides": {"x": "ENUM"}, "min_category_count": 1}
    model = {"ContextualBandit": {"preprocessing_options": options}}

    def values_seen(seed):
        setup = prepare_setup(config_of(model=model, seed=seed), tmp_path / str(seed))
        return setup.normalization_data_map["state"].features["x"].possible_values

    first = values_seen(0)
    assert len(first) == pytest.approx(20, abs=10)
    assert first != values_seen(1)


def test_the_seed_reaches_training_and_epochs_are_estimated_unless_that_is_turned_off(setup, tmp_path):
    for seed, estimates in enumerate((False, True)):
        model = {"ContextualBandit": {"eval_parameters": {"calc_cpe_in_training": estimates}}}
        keys = {"seed": seed, "num_epochs": 1, "trainer_options": {"updates_per_epoch": 1}, "prediction_splits": []}
        train_workflow(model, setup.log.train, setup.log.eval, setup_data=setup, out=tmp_path / str(seed), **keys)
        assert ("cautious_value" in metrics(tmp_path / str(seed))[0]) == estimates
    assert not same_weights(last_weights(tmp_path / "0"), last_weights(tmp_path / "1"))


@pytest.mark.parametrize("use_gpu", [False, True])
def test_use_gpu_decides_where_there_is_one(setup, monkeypatch, use_gpu):
    pretend_gpus(monkeypatch, 1)
    assert training_plan(config_of(use_gpu=use_gpu), setup).hardware.on_gpu == use_gpu


def test_cpu_limits_the_threads_of_a_training_that_could_use_more(setup, monkeypatch):
    threads = [8]
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads[-1])
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    config = config_of(resource_options={"cpu": 3}, reader_options={"minibatch_size": 2**20})
    with training_runtime(training_plan(config, setup), torch.device("cpu")):
        assert threads[-1] == 3


def test_check_takes_settings(assay, project):
    finished = assay("check", project(bandit_log(100)), "--set", "num_epochs=0")
    assert (finished.status, "num_epochs" in finished.err) == (2, True)

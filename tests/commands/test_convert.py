import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from assay.commands.convert.carrying import Notes
from assay.commands.convert.command import _reward_options
from assay.core.config.yaml_file import read_config_file
from assay.data.columns.expressions import evaluate_expression
from assay.serving import jit

DQN = """
env_name: CartPole-v0
input_table_spec: {table_name: log.jsonl, table_sample: 90, eval_table_sample: 10}
model:
  DiscreteDQN:
    trainer_param:
      actions: [1, 0]
      rl: {gamma: 0.5, temperature: 0.35, epsilon: 0.2, reward_boost: {0: 0.25}, multi_steps: null}
      minibatch_size: 64
      optimizer: {Adam: {lr: 0.01, weight_decay: 0.01}}
    net_builder: {FullyConnected: {sizes: [16], activations: [leaky_relu], use_batch_norm: true}}
    cpe_net_builder: {FullyConnected: {sizes: [16]}}
    preprocessing_options: {num_samples: 1000, feature_overrides: {2: CONTINUOUS, 10: CLIP_LOG}}
    eval_parameters: {calc_cpe_in_training: false}
reward_options: {custom_reward_expression: 'metrics["click"] * 2', metric_reward_values: {click: 9}}
reader_options: {minibatch_size: 128, petastorm_reader_pool_type: thread}
num_epochs: 1
validator: {NoValidation: {}}
"""


@pytest.fixture
def convert(assay, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text):
        Path("reagent.yaml").write_text(text)
        finished = assay("convert", "reagent.yaml")
        Path("job.yaml").write_text(finished.out)
        return finished

    return run


def reagent_config(tag, settings, table="log.parquet"):
    spec = f"{{table_name: '{table}', table_sample: 100, eval_table_sample: 0}}"
    return f"input_table_spec: {spec}\nmodel: {{{tag}: {settings}}}\npublisher: {{FileSystemPublisher: {{}}}}\n"


def episodes(tag, rows=600):
    rng = np.random.default_rng(0)
    log = {"mdp_id": np.arange(rows) // 3, "sequence_number": np.arange(rows) % 3, "reward": rng.random(rows)}
    log |= {"state_features": [{"0": x} for x in rng.normal(size=rows)], "action": rng.integers(2, size=rows)}
    if tag in ("SAC", "TD3"):
        log["action"] = [{"1": x} for x in rng.normal(size=rows)]
    if tag == "ParametricDQN":
        both = [{"1": 1.0, "2": 0.0}, {"1": 0.0, "2": 1.0}]
        log |= {"action": [both[i] for i in log["action"]], "possible_actions": [both] * rows}
    return pa.table(log)


def dropped(finished):
    listed = finished.err.partition("Not carried over:")[2].partition("To look at:")[0].partition("Only you")[0]
    return {key.removeprefix("model.").partition(".")[2] or key for key in re.findall(r"^  (\S+):", listed, re.M)}


def test_each_key_is_carried_over_or_named(convert):
    finished, config = convert(DQN), read_config_file(Path("job.yaml"))
    assert config["model"]["DiscreteDQN"] == {
        "trainer_param": {
            "actions": ["1", "0"],
            "rl": {"gamma": 0.5},
            "optimizer": {"Adam": {"lr": 0.01}},
        },
        "net_builder": {"FullyConnected": {"sizes": [16], "activations": ["leaky_relu"]}},
        "preprocessing_options": {"num_samples": 1000, "feature_overrides": {"2": "CONTINUOUS"}},
        "eval_parameters": {"calc_cpe_in_training": False},
    }
    assert list(config["input_table_spec"].values()) == ["log.jsonl", 90, 5, 5]
    assert "validator" not in config and "there is no such setting" not in finished.err
    assert dropped(finished) == {
        *("env_name", "metric_reward_values", "petastorm_reader_pool_type", "cpe_net_builder"),
        *("NoValidation", "trainer_param.optimizer.Adam.weight_decay"),
        *("trainer_param.rl.temperature", "trainer_param.rl.epsilon", "trainer_param.minibatch_size"),
        *("net_builder.FullyConnected.use_batch_norm", "preprocessing_options.feature_overrides.10"),
    }


def test_a_converted_config_trains_on_reagents_table_and_serves_its_clients(assay, convert):
    rng = np.random.default_rng(0)
    with open("log.jsonl", "w") as file:
        for row, (x, action) in enumerate(zip(rng.normal(size=600), rng.integers(2, size=600).tolist(), strict=True)):
            keys = {"ds": "2019-01-01", "mdp_id": str(row), "sequence_number": 0, "action": str(action)}
            outcome = {"action_probability": 0.5, "reward": 0, "metrics": {"click": 1.0} if action == (x > 0) else {}}
            print(json.dumps(keys | outcome | {"state_features": {"10": x, "2": rng.normal()}}), file=file)
    convert(DQN)
    finished = assay(
        "run",
        "job.yaml",
        "--out",
        "run",
        "--json",
        "--set",
        "input_table_spec={table_name: log.jsonl, table_sample: 100}",
    )
    assert finished.status == 0, finished.err
    module = jit.load(Path("run", finished.json["output_paths"]["default_model_reagent"]))
    names, scores = module(((torch.tensor([[0.0, 1.0], [0.0, -1.0]]), torch.ones(2, 2)), {}, {}))
    assert names == ["1", "0"]
    np.testing.assert_allclose(scores, [[2, 0.25], [0, 2.25]], atol=0.5)


def test_a_converted_config_keeps_the_gate(assay, convert):
    """The logger knows by a column that is no feature which action pays, so any policy is worse."""
    rng = np.random.default_rng(0)
    better, follows = rng.integers(2, size=3000), rng.random(3000) < 0.8
    log = {"state_features": [{"0": x} for x in rng.normal(size=3000)], "action": np.where(follows, better, 1 - better)}
    log |= {"reward": 10.0 * follows, "action_probability": np.where(follows, 0.8, 0.2)}
    pq.write_table(pa.table(log), "log.parquet")
    convert(f"{reagent_config('DiscreteDQN', '{trainer_param: {rl: {gamma: 0}}}')}validator: {{NoValidation: {{}}}}")
    result = assay("run", "job.yaml", "--out", "run", "--json", "--set", "num_epochs=1").json
    assert result["evaluation"]["lift"]["value"] == pytest.approx(-3, abs=1)
    assert not result["validation_result"]["should_publish"] and not list(Path().glob("registry/*/live"))


def test_each_converted_job_has_a_registry_name_of_its_own(convert):
    def name(table, gamma):
        convert(reagent_config("DiscreteDQN", f"{{trainer_param: {{rl: {{gamma: {gamma}}}}}}}", table))
        return read_config_file(Path("job.yaml"))["publisher"]["FileSystemPublisher"]["name"]

    names = [name("de/log.parquet", 0), name("fr/log.parquet", 0), name("fr/log.parquet", 0.5), name("fr/*.csv", 0)]
    assert len(set(names)) == 4 and names[0] == name("de/log.parquet", 0)


def test_it_asks_how_episodes_end_and_guesses_nothing(assay, convert):
    pq.write_table(episodes("DiscreteDQN"), "log.parquet")
    assert "episode_end" not in convert(reagent_config("DiscreteDQN", "{trainer_param: {rl: {gamma: 0}}}")).err
    assert "episode_end" in convert(reagent_config("DiscreteDQN", "{}")).err
    refused = assay("check", "job.yaml")
    assert (refused.status, "episode_end" in refused.err) == (2, True)


RL = "{gamma: 0.9, target_update_rate: 0.001, maxq_learning: false, softmax_policy: true, temperature: 0.35}"
ADAM = "{Adam: {lr: 0.001, betas: [0.9, 0.999], eps: 1.0e-8, weight_decay: 0, amsgrad: false, lr_schedulers: []}}"
TRAINER_KEYS = {
    "DiscreteDQN": f"actions: [0, 1], double_q_learning: true, bcq: {{drop_threshold: 0.1}}, optimizer: {ADAM}",
    "DiscreteQRDQN": "actions: [0, 1], num_atoms: 51, optimizer: {SGD: {lr: 0.001}}",
    "DiscreteC51DQN": "actions: [0, 1], num_atoms: 51, qmin: -100, qmax: 200",
    "DiscreteCRR": "actions: [0, 1], beta: 1.0, max_weight: 20.0, entropy_coeff: 0.0, delayed_policy_update: 1",
    "ParametricDQN": f"optimizer: {ADAM}",
    "SAC": f"entropy_temperature: 0.01, alpha_optimizer: null, target_entropy: -2, q_network_optimizer: {ADAM}",
    "TD3": "noise_variance: 0.2, noise_clip: 0.5, delayed_policy_update: 2",
}


@pytest.mark.parametrize("tag", TRAINER_KEYS)
def test_check_accepts_each_managers_converted_config(assay, convert, tag):
    pq.write_table(episodes(tag), "log.parquet")
    settings = f"{{trainer_param: {{rl: {RL}, {TRAINER_KEYS[tag]}}}, eval_parameters: {{calc_cpe_in_training: false}}}}"
    converted = convert(reagent_config(tag, settings))
    assert converted.status == 0, converted.err
    finished = assay("check", "job.yaml", "--json", "--set", "input_table_spec.episode_end=terminal")
    assert finished.status == 0, finished.err
    assert finished.json["splits"]["test"]["rows"] > 0


@pytest.mark.parametrize(("rate", "epochs", "is_kept"), [(0.001, 20, False), (0.001, 500, True), (0.1, 1, True)])
def test_a_target_that_is_too_slow_for_the_run_is_not_carried_over(convert, rate, epochs, is_kept):
    settings = f"{{trainer_param: {{rl: {{gamma: 0.99, target_update_rate: {rate}}}}}}}"
    finished = convert(f"{reagent_config('DiscreteDQN', settings)}num_epochs: {epochs}")
    assert ("trainer_param.rl.target_update_rate" not in dropped(finished)) == is_kept
    assert (f"target_update_rate: {rate}" in finished.out) == is_kept


def test_the_table_is_never_replaced(assay, convert):
    convert(DQN)
    Path("log.jsonl").write_text("rows")
    assert assay("convert", "reagent.yaml", "--out", "log.jsonl", "--overwrite").status == 2
    assert Path("log.jsonl").read_text() == "rows"


def test_an_actor_critics_own_keys_are_translated(convert):
    model = """{SAC: {
      trainer_param: {rl: {gamma: 1}, alpha_optimizer: null, q_network_optimizer: {Adagrad: {}}, target_entropy: high},
      actor_net_builder: {GaussianFullyConnected: {sizes: [8, 8]}, DirichletFullyConnected: null},
      state_preprocessing_options: {skip_box_cox: true},
      state_feature_config_provider: {raw: {float_feature_infos: [{name: cos, feature_id: 4}]}},
      action_float_features: [[0, torque]]}}"""
    finished = convert(f"{{input_table_spec: {{table_name: pendulum}}, model: {model}}}")
    config = read_config_file(Path("job.yaml"))
    assert config["input_table_spec"]["columns"] == {"state_features": ["4"]}
    assert config["model"]["SAC"] == {
        "trainer_param": {"rl": {"gamma": 0.999}, "alpha_optimizer": None},
        "actor_net_builder": {"FullyConnected": {"sizes": [8, 8]}},
        "preprocessing_options": {"skip_box_cox": True},
    }
    assert dropped(finished) == {
        "trainer_param.q_network_optimizer.Adagrad",
        "trainer_param.target_entropy",
        "action_float_features",
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("model: DiscreteDQN", "has no input_table_spec"),
        ("{input_table_spec: {table_name: t}, model: {SlateQ: {}}}", "nothing here like SlateQ"),
        ("{input_table_spec: {table_name: t}, model: {TD3: {trainer_param: 3}}}", "trainer_param should be a mapping"),
        (DQN.replace('metrics["click"]', "(SELECT 1)"), "custom_reward_expression can't be carried over"),
    ],
    ids=["no table", "unknown model", "no mapping", "subquery"],
)
def test_what_can_not_be_converted_is_refused(convert, text, cause):
    finished = convert(text)
    assert (finished.status, finished.out, cause in finished.err) == (2, "", True), finished.err


def test_a_reward_keeps_sparks_casts_and_logarithms():
    given = {"custom_reward_expression": "CAST(x AS INT) + coalesce(ln(x) * 0, 10) + coalesce(log10(x) * 0, 100)"}
    [expression] = _reward_options(given, {}, Notes()).values()
    assert evaluate_expression(expression, {"x": np.array([2.7, -2.7, 0])}, "reward").tolist() == [2, 108, 110]

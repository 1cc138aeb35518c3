import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from assay import load_policy
from assay.workflow.run_folder.folder import hold
from tests.logs import bandit_log

REGISTRY = {"FileSystemPublisher": {"path": "registry", "name": "offers"}}

SERVE = """
import json, sys
sys.modules["assay"] = None
import torch
from torch.jit._serialization import load
files = {"policy.json": ""}
policy = load(sys.argv[1], _extra_files=files)
out = policy({"x": torch.tensor([-2.0, 2.0])}, {"colour": ["red", "never seen"]}, None)
print([json.loads(files["policy.json"])["actions"][best] for best in out["probabilities"].argmax(1)])
"""


def test_a_better_policy_is_published_and_serves_without_assay(assay, project, tmp_path):
    finished = assay("run", project(validator=None, publisher=REGISTRY), "--out", tmp_path / "run", "--json")

    assert finished.status == 0, finished.err
    result = finished.json
    assert result == json.loads((tmp_path / "run/result.json").read_text())
    assert result["output_paths"] == {"default_model": "default_model.torchscript", "onnx": "default_model.onnx"}
    assert result["evaluation"]["lift"]["lower"] < 0.38 < result["evaluation"]["lift"]["upper"]
    assert [check["name"] for check in result["validation_result"]["checks"]] == ["ServingCheck", "PolicyImprovement"]
    assert result["publishing_result"]["success"]
    assert result["training_report"]["updates"] == 80
    assert pq.read_table(tmp_path / "run/predictions/test.parquet").num_rows == result["evaluation"]["rows"]
    published = next((tmp_path / "registry").rglob("default_model.torchscript"))
    served = subprocess.run([sys.executable, "-c", SERVE, published], capture_output=True, text=True, check=True)
    assert served.stdout.strip() == "['left', 'right']"


def test_pure_noise_is_refused_with_a_report_and_nothing_is_published(assay, project, tmp_path):
    finished = assay("run", project(bandit_log(noise_only=True), publisher=REGISTRY), "--out", tmp_path / "run")

    assert finished.status == 3
    assert "Verdict: refused." in finished.out
    assert "Nothing was published." in finished.out
    assert (tmp_path / "run/report.html").exists()
    assert not list(tmp_path.glob("registry/**/*.torchscript"))


def test_gaps_in_action_ids_and_negative_rewards_still_show_a_lift(assay, project, tmp_path):
    rng = np.random.default_rng(0)
    action = rng.choice([0, 2, 3], 2000)
    columns = {"x": rng.normal(size=2000), "colour": ["red", "green"] * 1000, "action_probability": [1 / 3] * 2000}
    table = pa.table({**columns, "action": action, "reward": np.where(action == 2, -1.0, -4.0)})

    result = assay("run", project(table), "--out", tmp_path / "run", "--json").json
    (tmp_path / "run/version.json").write_text('{"service": "checkout"}')  # a deployment's own

    assert load_policy(tmp_path / "run/default_model.torchscript").description.actions == ["0", "2", "3"]
    assert result["evaluation"]["lift"]["value"] == pytest.approx(1.9, abs=0.2)
    assert result["validation_result"]["should_publish"]


def test_a_refused_table_leaves_the_folder_free_for_the_next_try(assay, project, tmp_path):
    table = bandit_log()
    bad = table.drop_columns("action_probability").append_column("action_probability", pa.array([1.3] * len(table)))

    finished = assay("run", project(bad), "--out", tmp_path / "run")

    assert finished.status == 2
    assert "action_probability" in finished.err
    assert assay("run", project(), "--out", tmp_path / "run").status == 0


def test_a_used_folder_needs_a_flag_and_reset_keeps_what_assay_did_not_write(assay, project, tmp_path):
    config, out = project(prediction_splits=["train", "test"], resource_options={"memory": "1g"}), tmp_path / "run"
    first = assay("run", config, "--out", out, "--json").json
    assert (out / "predictions/train.parquet").exists()
    own = [out / "notes.txt", out / "predictions/mine.csv", out / "default_model.onnx"]
    for path in own:
        path.write_text("mine")

    refused = assay("run", config, "--out", out)
    again = assay("run", config, "--out", out, "--reset", "--json", "--set", "prediction_splits=[]").json

    assert refused.status == 2
    assert "--resume" in refused.err
    assert again["workflow_id"] != first["workflow_id"]
    assert again["evaluation"] == first["evaluation"]
    assert [path.read_text() for path in own] == ["mine"] * 3
    assert not (out / "predictions/train.parquet").exists()


@pytest.mark.parametrize("flags", [[], ["--reset"], ["--resume"]])
def test_a_users_own_file_is_never_overwritten(assay, project, tmp_path, flags):
    (tmp_path / "config.yaml").write_text("mine")

    finished = assay("run", project(), "--out", tmp_path, *flags)

    assert finished.status == 2
    assert "would overwrite config.yaml" in finished.err
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_two_runs_cannot_share_a_folder(assay, project, tmp_path):
    with hold(tmp_path / "run"):
        finished = assay("run", project(), "--out", tmp_path / "run", "--reset")

    assert finished.status == 2
    assert "Another process" in finished.err


def test_without_a_test_split_there_is_no_verdict_and_no_publishing(assay, project, tmp_path):
    config = project(spec={"test_table_sample": 0}, publisher=REGISTRY)

    finished = assay("run", config, "--out", tmp_path / "run", "--json")

    assert finished.status == 0
    assert finished.json["validation_result"] is None
    assert finished.json["publishing_result"] is None
    assert "no verdict" in finished.err


def test_a_warm_start_keeps_the_preprocessing_and_refuses_another_split(assay, project, tmp_path):
    assay("run", project(), "--out", tmp_path / "first")
    overridden = {"ContextualBandit": {"preprocessing_options": {"feature_overrides": {"x": "QUANTILE"}}}}
    config = project(bandit_log(seed=1), warmstart_path="first", model=overridden)

    warm = assay("run", config, "--out", tmp_path / "second")
    leaky = assay("run", config, "--out", tmp_path / "third", "--set", "input_table_spec.split_seed=1")

    assert warm.status == 0, warm.err
    first, second = (json.loads((tmp_path / run / "setup.json").read_text()) for run in ("first", "second"))
    features = [setup["normalization_data_map"]["state"]["features"] for setup in (first, second)]
    assert features[0]["colour"] == features[1]["colour"]
    assert [run["x"]["feature_type"] for run in features] == ["CONTINUOUS", "QUANTILE"]
    assert leaky.status == 2
    assert "split_seed" in leaky.err

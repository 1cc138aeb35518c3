"""The example package, installed and used as its reader would."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow.parquet as pq
import torch

from assay import SetupData
from assay.serving import jit
from tests.logs import bandit_log, spec_for
from tests.victims import with_packages

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"


def test_its_manager_estimator_validator_and_publisher_run_from_a_config(tmp_path):
    source = shutil.copytree(EXAMPLE, tmp_path / "source")  # pip builds in the folder that it is given
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "-t", tmp_path / "site", source], check=True)
    pq.write_table(bandit_log(), tmp_path / "log.parquet")
    config = {
        "input_table_spec": spec_for("log.parquet", ["x", "colour"]),
        "model": {"Scorecard": {"buckets": 4}},
        "num_epochs": 1,
        "validator": ["PolicyImprovement", {"EnoughEpisodes": {"at_least": 200}}],
        "publisher": {"ZipPublisher": {"path": "archives"}},
    }
    (tmp_path / "job.json").write_text(json.dumps(config))

    assert with_packages(["run", tmp_path / "job.json", "--out", tmp_path / "run"], tmp_path / "site") == 0

    result = json.loads((tmp_path / "run" / "result.json").read_text())
    passed = {check["name"] for check in result["validation_result"]["checks"] if check["passed"]}
    assert passed >= {"PolicyImprovement", "EnoughEpisodes"}
    estimates = result["evaluation"]["estimates"]
    assert estimates["truncated_ips"] == estimates["ips"], "no weight of this log reaches the cap"
    assert "truncated ips" in (tmp_path / "run" / "report.html").read_text()
    x = SetupData.load(tmp_path / "run" / "setup.json").normalization_data_map["state"].features["x"]
    assert (x.feature_type, len(x.quantiles)) == ("QUANTILE", 5), "the manager's data module made the features"
    with zipfile.ZipFile(tmp_path / "archives" / f"{result['workflow_id']}.zip") as archive:
        policy = jit.load(archive.read("default_model.torchscript"))
    served = policy({"x": torch.tensor([-1.0, 1.0])}, {"colour": ["red", "blue"]}, None)
    assert served["probabilities"].argmax(1).tolist() == [0, 1]

"""The commands that train nothing don't wait for the libraries that train."""

import json
import os
import shutil
import subprocess
import sys

import pyarrow.parquet as pq

from assay.core.config.yaml_file import write_config_file
from assay.model_managers.union import BUILT_IN
from assay.simulators import Catalogue, Heating, Messages, Pages
from assay.validators.union import VALIDATORS
from tests.test_docs import ROOT

SCRIPT = """
import json, sys
from assay.cli.main import main

for command in json.loads(sys.argv[1]):
    status = main(command)
    if status or (slow := {"torch", "lightning", "ray", "sklearn", "assay_slow"} & set(sys.modules)):
        sys.exit(f"{command}: exit status {status}" if status else f"{command} imported {slow}")
"""
SIMULATORS = {"discrete": Messages(), "continuous": Heating(), "parametric": Catalogue(), "slates": Pages()}
EVERYTHING = {
    "validator": [
        "ServingCheck",
        "PolicyImprovement",
        "BeatsLive",
        "FeatureDrift",
        "ActionShift",
        {"Guardrail": {"metric": "x", "direction": "at_most", "margin": 1}},
        {"SegmentCheck": {"columns": ["colour"], "segments": {"low": "x < 0"}}},
    ],
    "publisher": [
        {"FileSystemPublisher": {"path": "registry", "name": "offers"}},
        {"MLflowPublisher": {"tracking_uri": "sqlite:///mlflow.db"}},
    ],
    "tuning": {"searcher": "optuna", "scheduler": "hyperband"},
    "recurring": {"schedule": "0 3 * * *", "reward_delay": "0"},
    "serving_options": {"formats": ["torchscript", "onnx"]},
    "warmstart_path": "registry/offers/live",
}


def install_plug_in(folder):
    """One that no config names."""
    (folder / "assay_slow.py").write_text(
        "from assay.model_managers import ModelManager\nclass Slow(ModelManager): ..."
    )
    (info := folder / "assay_slow-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: assay-slow\nVersion: 1")
    (info / "entry_points.txt").write_text("[assay.model_managers]\nSlow = assay_slow:Slow")


def test_init_check_and_models_import_no_torch_lightning_or_ray(tmp_path):
    shutil.copytree(ROOT / "tests/release/format_1", tmp_path, symlinks=True, dirs_exist_ok=True)
    install_plug_in(tmp_path)
    commands = [
        ["init", "log.parquet"],
        ["check", "job.yaml", *(f"--set={k}={json.dumps(v)}" for k, v in EVERYTHING.items())],
    ]
    commands += [["models", name, "job.yaml"] for name in ("list", "show", "promote", "log")]
    for kind, simulator in SIMULATORS.items():
        pq.write_table(simulator.log(30), tmp_path / f"{kind}.parquet")
    for manager in BUILT_IN:
        kind, config = manager.action_kinds[0], f"{manager.__name__}.yaml"
        keys = {
            "model": manager.__name__,
            "tuning": {"search_space": {"reader_options.minibatch_size": {"grid": [8, 16]}}},
        }
        least = SIMULATORS[kind].config(f"{kind}.parquet")
        least["input_table_spec"].pop("item_table", None)  # it is in memory
        write_config_file(tmp_path / config, least | keys)
        commands.append(["check", config])

    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, tmp_path)))}
    command = [sys.executable, "-c", SCRIPT, json.dumps(commands)]
    finished = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)

    assert finished.returncode == 0, finished.stderr
    named = {each if isinstance(each, str) else next(iter(each)) for each in EVERYTHING["validator"]}
    assert named == {each.__name__ for each in VALIDATORS.built_in} - {"NoValidation"}

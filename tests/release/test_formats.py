"""What users stored with any release opens in this one. The folders beside this file are never rewritten."""

import contextlib
import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from assay import RLTrainingOutput
from assay.core.records import FORMAT_VERSION
from assay.serving import jit
from tests.release.stored import lost, read

STORED = sorted(Path(__file__).parent.glob("format_*"))
POLICY = "run/default_model.torchscript"


@pytest.fixture(params=STORED, ids=lambda folder: folder.name, autouse=True)
def in_a_copy(request, tmp_path):
    with contextlib.chdir(shutil.copytree(request.param, tmp_path / "copy", symlinks=True)):
        yield


def test_the_current_format_is_among_them():
    assert f"format_{FORMAT_VERSION}" in [folder.name for folder in STORED]


@pytest.mark.parametrize("path", [POLICY, "registry/offers/live/default_model.torchscript"])
def test_the_policy_serves_what_it_served(path, assay):
    served = read("served.json")
    rows = served["rows"]
    pq.write_table(pa.table(rows), "rows.parquet")

    outputs = jit.load(path)({"x": torch.tensor(rows["x"])}, {"colour": rows["colour"]}, None)
    predicted = assay("predict", path, "rows.parquet", "--out", "decisions.parquet")

    torch.testing.assert_close(outputs["probabilities"], torch.tensor(served["probabilities"]), check_dtype=False)
    assert predicted.status == 0, predicted.err
    assert pq.read_table("decisions.parquet")["action"].to_pylist() == ["left", "right", "right"]


def test_the_run_opens_whole_and_trains_on(assay):
    stored = read("run/result.json")

    opened = RLTrainingOutput.load(Path("run/result.json")).to_document()
    longer = assay("run", "job.yaml", "--out", "run", "--resume", "--json", "--set", "num_epochs=3")

    assert lost(stored | {"format_version": FORMAT_VERSION}, opened) == []
    assert longer.json["training_report"]["updates"] == 300


def test_the_registry_lists_its_version_which_a_warm_start_must_beat(assay):
    listed = assay("models", "list", "job.yaml", "--json").json
    warm = assay("run", "job.yaml", "--out", "warm", "--json", "--set", "warmstart_path=registry/offers/live").json

    assert (listed["live"], [version["version"] for version in listed["versions"]]) == (1, [1])
    assert "BeatsLive" in [check["name"] for check in warm["validation_result"]["checks"]]


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("run/run.json", "run job.yaml --out run --resume"),
        ("run/setup.json", "run job.yaml --out run --resume"),
        ("run/result.json", "run job.yaml --out run --resume"),
        ("registry/offers/live/version.json", "models list job.yaml"),
    ],
)
def test_a_newer_format_is_refused(path, command, assay):
    newer = read(path) | {"format_version": FORMAT_VERSION + 1}
    Path(path).chmod(0o644)
    Path(path).write_text(json.dumps(newer))

    finished = assay(*command.split())

    assert finished.status == 2
    assert "Upgrade Assay" in finished.err
    assert read(path) == newer


def test_a_newer_policy_file_is_refused(assay):
    files = {"policy.json": ""}
    module = jit.load(POLICY, files)
    newer = json.loads(files["policy.json"]) | {"format_version": FORMAT_VERSION + 1}
    module.save("newer.torchscript", _extra_files={"policy.json": json.dumps(newer)})

    finished = assay("predict", "newer.torchscript", "log.parquet", "--out", "decisions.parquet")

    assert finished.status == 2
    assert "Upgrade Assay" in finished.err

import json
import signal
import sys

import pyarrow as pa
import torch

from assay.cli.main import main
from assay.core.errors import Interrupted
from assay.serving import jit
from tests.logs import bandit_log
from tests.victims import short_of_room, signalled

REGISTRY = {"FileSystemPublisher": {"path": "registry", "name": "offers"}}


def scores(folder):
    policy = jit.load(folder / "default_model.torchscript")
    return policy({"x": torch.linspace(-3, 3, 50)}, {"colour": ["red", "green"] * 25}, None)["scores"]


def test_a_run_killed_in_each_stage_resumes_to_the_same_weights(assay, project, tmp_path):
    config, out = project(num_epochs=4), tmp_path / "killed"
    unbroken = assay("run", config, "--out", tmp_path / "unbroken", "--json").json
    project(num_epochs=4, publisher=REGISTRY)
    stages = [
        ("config.yaml", 1),
        ("setup.json", 1),
        ("last.pt", 1),
        ("last.pt", 3),
        ("default_model.torchscript", 1),
        ("exported.json", 1),
        ("explanation.json", 1),
        ("report.html", 1),
        ("result.json", 2),
    ]

    for file_name, occurrence in stages:
        status = signalled(["run", config, "--out", out, "--resume"], signal.SIGKILL, file_name, occurrence)
        assert status == -signal.SIGKILL, file_name
    moved = out.rename(tmp_path / "moved")
    resumed = assay("run", config, "--out", moved, "--resume", "--json").json

    assert torch.equal(scores(moved), scores(tmp_path / "unbroken"))
    assert resumed["evaluation"] == unbroken["evaluation"]
    assert resumed["training_report"] == unbroken["training_report"]
    assert len(assay("models", "list", config, "--json").json["versions"]) == 1


def test_edits_to_the_folders_own_config_count_as_changes(assay, project, tmp_path):
    out = tmp_path / "run"
    assay("run", project(), "--out", out)
    own = out / "config.yaml"
    own.write_text(own.read_text().replace("\nseed: 0", "\nseed: 1"))
    finished = assay("run", own, "--out", out, "--resume")
    assert finished.status == 2
    assert "seed: was 0, is 1" in finished.err


def test_a_key_that_is_newer_than_the_run_counts_as_having_had_its_default(assay, project, tmp_path):
    config, out = project(), tmp_path / "run"
    assay("run", config, "--out", out)
    record = json.loads((out / "run.json").read_text())
    stored = json.loads(record["config_json"])
    del stored["seed"], stored["model"]["ContextualBandit"]["trainer_param"]["optimizer"]["AdamW"]["eps"]
    (out / "run.json").write_text(json.dumps(record | {"config_json": json.dumps(stored)}))

    assert assay("run", config, "--out", out, "--resume").status == 0
    assert "seed: was 0, is 1" in assay("run", config, "--out", out, "--resume", "--set", "seed=1").err


def test_signals_exit_130_and_143_and_the_moved_folder_resumes(assay, project, tmp_path):
    config, out = project(num_epochs=4), tmp_path / "stopped"
    assay("run", config, "--out", tmp_path / "unbroken")

    assert signalled(["run", config, "--out", out], signal.SIGTERM, "setup.json") == 143
    assert signalled(["run", config, "--out", out, "--resume"], signal.SIGINT, "last.pt") == 130
    assert signalled(["run", config, "--out", out, "--resume"], signal.SIGTERM, "last.pt") == 143
    moved = out.rename(tmp_path / "moved")
    assert assay("run", config, "--out", moved, "--resume").status == 0

    assert torch.equal(scores(moved), scores(tmp_path / "unbroken"))


def test_a_full_disk_is_a_clear_error_and_the_folder_resumes(assay, project, tmp_path):
    config, out = project(), tmp_path / "run"

    for most_bytes in (10_000, 80_000):  # too small for the splits; for a checkpoint
        status, message = short_of_room(["run", config, "--out", out, "--resume"], most_bytes)
        assert status == 1
        assert "The disk is full" in message
        assert "--resume" in message

    assert assay("run", config, "--out", out, "--resume").status == 0


def test_a_changed_config_or_table_is_refused_and_more_epochs_are_not(assay, project, tmp_path):
    resume = ["run", project(), "--out", tmp_path / "run", "--resume", "--json"]
    first = assay(*resume).json

    other_seed, fewer = assay(*resume, "--set", "seed=1"), assay(*resume, "--set", "num_epochs=1")
    table = bandit_log()
    project(table.set_column(0, "x", pa.array([9.0, *table["x"].to_pylist()[1:]])))
    other_row = assay(*resume)
    project(table.take(list(reversed(range(len(table))))))
    same, longer = assay(*resume), assay(*resume, "--set", "num_epochs=3")

    assert (other_seed.status, fewer.status, other_row.status) == (2, 2, 2)
    assert "seed: was 0, is 1" in other_seed.err
    assert "num_epochs: was 2, is 1" in fewer.err
    assert "the table changed" in other_row.err
    assert "warm start" in other_row.err
    assert same.json == first
    assert longer.json["training_report"]["updates"] == 120
    assert longer.json["workflow_id"] != first["workflow_id"]


def interrupted_before_training(config, out, monkeypatch):
    def stop(*_):
        raise Interrupted(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr("assay.workflow.pipeline.train", stop)
        assert main(["run", str(config), "--out", str(out)]) == 130


def as_if_older(out, edit_setup=lambda setup: None):
    record, setup = (json.loads((out / name).read_text()) for name in ("run.json", "setup.json"))
    stored = json.loads(record["config_json"])
    for key in ("episode_end", "filter_gaps", "exact_columns"):
        del stored["input_table_spec"][key]
    edit_setup(setup)
    (out / "run.json").write_text(json.dumps(record | {"config_json": json.dumps(stored)}))
    (out / "setup.json").write_text(json.dumps(setup))


def test_a_key_that_settles_the_table_is_a_change_only_if_other_rows_result(assay, project, tmp_path, monkeypatch):
    log = bandit_log(600).append_column("mdp_id", [[row // 3 for row in range(600)]])
    log = log.append_column("sequence_number", [[0, 1, 2] * 200])
    log = log.append_column("terminal", [[False, False, True] * 200])
    spec, out = {"row_filter": "sequence_number <> 1"}, tmp_path / "run"
    config = project(log, spec | {"filter_gaps": "join"}, model="DiscreteDQN")
    interrupted_before_training(config, out, monkeypatch)
    as_if_older(out)
    resume = ["run", project(log, spec, model="DiscreteDQN"), "--out", out, "--resume"]
    monkeypatch.setattr("assay.workflow.pipeline.train", lambda *_: sys.exit(42))

    unstated = assay(*resume)
    cut, joined = (assay(*resume, f"--set=input_table_spec.filter_gaps={way}") for way in ("cut", "join"))

    assert (unstated.status, cut.status, joined.status) == (2, 2, 42)
    assert "Set input_table_spec.filter_gaps" in unstated.err
    assert "filter_gaps: was None, is 'cut'" in cut.err


def test_an_older_run_whose_features_hold_addresses_must_start_over(assay, project, tmp_path, monkeypatch):
    addresses = [f"user{number}@shop.example" for number in range(40)]
    config, out = project(bandit_log(400).set_column(1, "colour", [addresses * 10])), tmp_path / "run"
    interrupted_before_training(config, out, monkeypatch)
    as_if_older(
        out,
        lambda setup: setup["normalization_data_map"]["state"]["features"]["colour"].update(
            categories=sorted(addresses), is_identifier=False
        ),
    )

    refused = assay("run", config, "--out", out, "--resume")

    assert (refused.status, "'colour' that look like personal data" in refused.err) == (2, True)
    assert assay("run", config, "--out", out, "--reset").status in (0, 3)
    assert "@shop.example" not in (out / "setup.json").read_text()

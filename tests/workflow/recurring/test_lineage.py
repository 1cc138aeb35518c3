"""Training a version again from what is kept with it."""

import json
import shutil
import subprocess
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from assay.commands.retrain import command
from assay.tuning.runtime.session import embedded_ray
from tests.workflow.recurring.jobs import ROWS_A_DAY, day_of_log, end_of


@pytest.fixture
def retrain(assay, tmp_path_factory):
    def retrain(job, *arguments):
        shutil.rmtree(job.folder / "runs", ignore_errors=True)
        log = (job.registry.folder / "log.json").read_bytes()
        finished = assay("models", "retrain", job.config, "--out", tmp_path_factory.mktemp("again"), *arguments)
        assert (job.registry.folder / "log.json").read_bytes() == log
        return finished

    return retrain


def test_a_warm_started_version_is_repeated_although_its_log_has_grown(job, retrain, assay):
    git = ["git", "-C", str(job.folder), "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for arguments in (["init"], ["add", "job.json"], ["commit", "-m", "A job"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    job.log(2)
    assert job.tick(2, "recurring.warm_start=true", "validator=NoValidation")["version"] == 2
    job.log(3)
    job.log("late", day_of_log(2).slice(0, 50))

    lineage = assay("models", "show", job.config, "--json").json["lineage"]
    assert lineage["sources"] == {str(job.folder / "log/2.parquet"): ROWS_A_DAY}
    assert lineage["origin"]["window_end"] == end_of(2).isoformat()
    assert lineage["origin"]["git_revision"] == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert retrain(job, "--json").json["same_weights"]

    shutil.rmtree(job.registry.version(1).folder)
    assert "weights that it started from are missing" in retrain(job).err


def test_rows_that_are_gone_are_named(new_job, retrain):
    new_job.tick(1, "validator=NoValidation")
    new_job.log(1, day_of_log(1).slice(10))
    finished = retrain(new_job)
    assert finished.status == 2
    assert f"{new_job.folder}/log/1.parquet had 3,000 rows in the window, and has 2,990" in finished.err


def test_other_weights_exit_1_and_name_the_library_that_changed(job, retrain, monkeypatch):
    versions, fit = command.library_versions, command.fit_policy
    monkeypatch.setattr(command, "library_versions", lambda names: versions(names) | {"torch": "9.9"})
    monkeypatch.setattr(command, "fit_policy", lambda run: fit(replace(run, config=replace(run.config, seed=1))))
    finished = retrain(job)
    assert (finished.status, "and is 9.9" in finished.err) == (1, True)


def test_a_run_that_was_given_more_epochs_is_repeated_from_a_file_that_was_appended_to(new_job, retrain, assay):
    settings = ["recurring=null", "input_table_spec.table_name=log/1.parquet", "validator=NoValidation"]
    run = ["run", new_job.config, "--out", new_job.folder / "runs/a", "--resume", *(f"--set={s}" for s in settings)]
    assert [assay(*run, f"--set=num_epochs={epochs}").status for epochs in (1, 2)] == [0, 0]
    pq.write_table(pa.concat_tables(map(day_of_log, (1, 2))), new_job.folder / "log/1.parquet")
    assert retrain(new_job, "--json").json["same_weights"]


@pytest.mark.usefixtures("quick_workers")
def test_each_fold_sweeps_on_from_its_own_winner_and_is_repeated(new_job, retrain):
    tuning = {"num_samples": 2, "search_space": {"trainer_param.optimizer.lr": {"loguniform": [0.002, 0.02]}}}
    settings = ["input_table_spec.cross_fit={folds: 2}", "model=ContextualBandit", "validator=NoValidation"]
    new_job.log(2)
    with embedded_ray(cpus=1):
        assert [new_job.tick(day, *settings, f"tuning={json.dumps(tuning)}")["version"] for day in (1, 2)] == [1, 2]
    for fold in ("outer0_inner0", "outer1_inner0"):
        first, second = (
            json.loads((new_job.run_folder(day) / "folds" / fold / "sweep/result.json").read_text()) for day in (1, 2)
        )
        winner, new = (trial["params"] for trial in second["trials"])
        assert winner == first["best_params"]
        assert new not in [trial["params"] for trial in first["trials"]]
    assert retrain(new_job, "--json").json["same_weights"]


def test_a_delta_table_is_read_again_at_the_version_that_the_lineage_names(new_job, retrain, assay, s3, tmp_path):
    for half in (slice(0, 1500), slice(1500, None)):
        write_deltalake(table := new_job.folder / "log", day_of_log(1)[half], mode="append")
    new_job.tick(1, "validator=NoValidation")
    assert new_job.registry.live().lineage().sources == {f"{table}@v1": ROWS_A_DAY}
    DeltaTable(table).delete("colour = 'red'")
    moved = s3.put("lake/offers", table)
    shutil.rmtree(table)
    assert retrain(new_job, "--json", f"--set=input_table_spec.table_name={moved}").json["same_weights"]

    predict = ["predict", new_job.registry.live().policy_path, f"{moved}@v0", "--out", tmp_path / "decisions.csv"]
    assert "rows have no order" in assay(*predict).err
    assert "Wrote 1,500 decisions" in assay(*predict, "--keep", "x").out

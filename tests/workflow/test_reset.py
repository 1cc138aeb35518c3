"""Nothing is removed that Assay didn't write, nor anything for a command that is refused."""

import json
import shutil
import signal

import pyarrow.parquet as pq
import pytest

from assay import ConfigError, RLTrainingOutput, train_workflow
from assay.cli.main import main
from assay.data.setup import SetupData
from assay.workflow.run_folder import folder as folders
from tests.folders import contents, plant
from tests.logs import bandit_log, spec_for
from tests.victims import signalled

CONFIG = {
    "input_table_spec": spec_for("log.parquet", ["x", "colour"]),
    "model": {"ContextualBandit": {"eval_parameters": {"calc_cpe_in_training": False}}},
    "num_epochs": 1,
    "trainer_options": {"updates_per_epoch": 5, "profiler": "simple"},
    "validator": "NoValidation",
}
RESET = ["run", "job.json", "--out", "run", "--reset"]
RESUME = ["run", "job.json", "--out", "run", "--resume"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    pq.write_table(bandit_log(400), folder / "log.parquet")
    (folder / "job.json").write_text(json.dumps(CONFIG))
    assert main(["run", str(folder / "job.json"), "--out", str(folder / "run")]) == 0
    return folder


@pytest.fixture
def run(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "project"))
    return tmp_path / "project" / "run"


def test_a_users_files_survive_wherever_they_are(run, assay):
    names = ["training/notes.txt", "training/best-of-may.pt", "tensorboard/events.mine", "splits/rows/README"]
    own = plant(
        run, *names, "splits/a.csv", "sweep/plan.md", "folds/mine/run.json", ".partial-download", ".partial-7-x"
    )
    earlier = RLTrainingOutput.load(run / "result.json")

    again = assay(*RESET, "--json")

    assert again.json["workflow_id"] != earlier.workflow_id
    assert own.items() <= contents(run).items()
    assert not (run / folders.REPLACED).exists()
    folders.discard(run)
    assert contents(run) == own


@pytest.mark.parametrize(
    "mistake",
    [
        "input_table_spec.columns.state_features=[xx]",
        "input_table_spec.table_name=nowhere.parquet",
        "input_table_spec.table_name=run/predictions/test.parquet",
        "input_table_spec.folds={outer: 2, stratify_by: colur}",
        "model={ContextualBandit: {trainer_param: {method: LinUCB}}}",  # refused only once the table is prepared
        "warmstart_path=run",
    ],
)
def test_a_refused_reset_leaves_the_earlier_run_whole(run, assay, mistake):
    before = contents(run)

    assert assay(*RESET, "--set", mistake).status == 2
    assert contents(run) == before


@pytest.mark.parametrize("name", ["predictions/train.parquet", "splits/rows/mine.parquet"])
def test_a_file_that_is_in_the_new_runs_way_is_named_before_anything_goes(run, assay, name):
    plant(run, name)
    before, command = contents(run), [*RESET, "--set", "prediction_splits=[train]"]

    refused = assay(*command)
    assert (refused.status, name in refused.err, contents(run)) == (2, True, before)

    (run / name).rename(run / "moved")
    assert assay(*command).status == 0


@pytest.mark.parametrize("name", ["training", "splits/rows", "predictions", "result.json"])
def test_nothing_is_removed_or_written_through_a_link(run, assay, tmp_path, name):
    outside = tmp_path / "outside"
    outside.mkdir()
    (run / name).symlink_to((run / name).rename(outside / "target"))
    before = contents(outside), contents(run)

    refused = assay(*RESET)
    assert (refused.status, name in refused.err, (contents(outside), contents(run))) == (2, True, before)

    folders.discard(run)
    assert contents(outside) == before[0]
    assert (run / name).is_symlink()


def test_a_linked_run_or_fold_is_not_discarded(run, tmp_path):
    before = contents(run)
    (tmp_path / "other" / "folds").mkdir(parents=True)
    for link in (tmp_path / "link", tmp_path / "other" / "folds" / "outer0_inner0"):
        link.symlink_to(run)

    folders.discard(tmp_path / "link")
    folders.discard(tmp_path / "other")

    assert contents(run) == before


def test_a_record_cannot_claim_files_outside_its_folder(run):
    record = json.loads((run / "run.json").read_text())
    record["policy_files"] += ["../log.parquet", str(run.parent / "job.json")]
    (run / "run.json").write_text(json.dumps(record))

    folders.discard(run)

    assert set(contents(run.parent)) == {"log.parquet", "job.json"}


@pytest.mark.parametrize(("file_name", "occurrence"), [("result.json", 1), ("setup.json", 2)])
def test_a_reset_that_is_killed_before_it_has_its_rows_gives_way_to_the_earlier_run(run, assay, file_name, occurrence):
    before = contents(run)
    command = ["run", run.parent / "job.json", "--out", run, "--reset", "--set", "seed=1"]

    assert signalled(command, signal.SIGKILL, file_name, occurrence) == -signal.SIGKILL

    assert "holds a run already" in assay("run", "job.json", "--out", "run").err
    assert contents(run) == before


def test_a_reset_that_is_killed_in_training_resumes(run, assay):
    command = ["run", run.parent / "job.json", "--out", run, "--reset", "--set", "seed=1"]
    assert signalled(command, signal.SIGKILL, "last.pt", 3) == -signal.SIGKILL

    assert assay(*RESUME, "--set", "seed=1").status == 0
    assert not list(run.glob(".replaced*"))


@pytest.mark.parametrize("name", ["setup.json", "splits/rows/part-0.parquet", "training/last.pt"])
def test_a_resume_that_cannot_train_on_keeps_the_policy(run, assay, name):
    (run / name).write_text("damaged")
    before = contents(run)

    assert assay(*RESUME, "--set", "num_epochs=2").status == 2
    assert contents(run) == before


@pytest.mark.parametrize("name", ["setup.json", "config.yaml"])
def test_a_run_that_has_lost_a_file_is_not_cleared_by_a_resume(run, assay, name):
    (run / name).unlink()
    policy = (run / "default_model.torchscript").read_bytes()

    assay(*RESUME)

    assert (run / "default_model.torchscript").read_bytes() == policy


def test_prepared_rows_are_not_replaced_by_the_run_that_reads_them(run):
    log = SetupData.load(run / "setup.json").log

    with pytest.raises(ConfigError, match="rows of setup_data are in"):
        train_workflow("ContextualBandit", log.train, log.eval, out=run, reset=True)


def test_a_users_lock_file_is_not_emptied(run, assay):
    plant(run, ".lock")

    assert assay(*RESET).status == 2
    assert (run / ".lock").read_text() == "mine"

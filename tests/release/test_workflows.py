"""Each manager's version, sweeps, folds and a job, as releases stored them. Those folders are never rewritten."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from assay import RLTrainingOutput, load_policy
from assay.core.config.yaml_file import read_config_file, write_config_file
from assay.core.records import FORMAT_VERSION
from assay.data.table_reader import open_table
from assay.model_managers.union import BUILT_IN
from assay.serving.onnx_export.convert import to_onnx
from assay.training.checkpoint import read_best
from assay.training.loading import new_learner
from assay.training.startup.warm_start import carry_weights
from assay.workflow.config import load_run_config
from assay.workflow.plan import training_plan
from assay.workflow.run_folder import folder as folders
from assay.workflow.stages.prepare import prepare_setup
from tests.folders import contents, holding, plant
from tests.release.stored import lost, read

STORED = Path(__file__).parent
FIRST_MANAGERS = sorted(path.stem for path in STORED.glob("workflows_1/managers/*.json"))
LATER_MANAGERS = sorted(path.stem for path in STORED.glob("workflows_2/managers/*.json"))
PASSWORD = "made-up-password"
ENDED = "--set=input_table_spec.episode_end=terminal"


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Work in a copy of one of the stored projects."""

    def enter(name, version=1):
        monkeypatch.chdir(shutil.copytree(STORED / f"workflows_{version}" / name, tmp_path / name, symlinks=True))

    return enter


def test_every_manager_of_the_first_release_still_exists():
    assert len(FIRST_MANAGERS) == 10
    assert set(FIRST_MANAGERS) <= {manager.__name__ for manager in BUILT_IN}


@pytest.mark.parametrize("tag", FIRST_MANAGERS)
def test_a_version_is_listed_decides_as_it_did_and_warm_starts(enter, assay, tag):
    enter("managers")
    live = Path("registry", tag, "live")
    config = load_run_config(Path(f"{tag}.json"), [f"warmstart_path={live}"])
    rows = config.input_table_spec.table_name.replace(".parquet", "_rows.parquet")

    listed = assay("models", "list", f"{tag}.json", "--json")
    predicted = assay("predict", live / "default_model.torchscript", rows, "--out", "decisions.parquet")
    plan = training_plan(config, prepare_setup(config, Path("warm")))
    learner = new_learner(plan)
    changes = carry_weights(plan, live, learner)

    assert (listed.json["live"], predicted.status, changes) == (1, 0, []), predicted.err
    served = pd.read_parquet(f"{tag}_served.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("decisions.parquet")[served.columns], served)
    assert all(learner.state_dict()[name].equal(weight) for name, weight in read_best(live)[1].items())


@pytest.mark.parametrize("tag", FIRST_MANAGERS)
def test_a_versions_policy_has_an_onnx_form_that_decides_as_it_did(tmp_path, tag):
    folder = STORED / "workflows_1/managers"
    policy = load_policy(folder / "registry" / tag / "live/default_model.torchscript")
    rows = folder / read(folder / f"{tag}.json")["input_table_spec"]["table_name"].replace(".parquet", "_rows.parquet")
    with open_table(str(rows)) as table:
        mask = policy.contract.mask_column(None, table.names)
        ((states, _),) = table.states(policy.contract.table_schema, mask, (), table.rows)

    (tmp_path / "policy.onnx").write_bytes(to_onnx(policy.path, policy.contract, states.padded()))

    served = pd.read_parquet(folder / f"{tag}_served.parquet").drop(columns="policy_version", errors="ignore")
    decided = load_policy(tmp_path / "policy.onnx").decide(states, {}).to_pandas()
    pd.testing.assert_frame_equal(decided[served.columns], served, atol=1e-5)


@pytest.mark.parametrize("name", LATER_MANAGERS)
def test_both_files_of_a_later_version_decide_as_they_did(enter, assay, name):
    enter("managers", 2)
    rows = read(f"{name}.json")["input_table_spec"]["table_name"].replace(".parquet", "_rows.parquet")
    served = pd.read_parquet(f"{name}_served.parquet")

    assert assay("models", "list", f"{name}.json", "--json").json["live"] == 1
    for suffix in ("torchscript", "onnx"):
        predicted = assay("predict", f"registry/{name}/live/default_model.{suffix}", rows, "--out", f"{suffix}.parquet")
        assert predicted.status == 0, predicted.err
        pd.testing.assert_frame_equal(pd.read_parquet(f"{suffix}.parquet")[served.columns], served, atol=1e-5)


def test_a_retired_service_keeps_its_history_and_ticks_on_from_its_logs(enter, assay):
    enter("service", 2)
    assert {path.suffix for path in Path("log").glob("assay-*")} == {".parquet", ".jsonl"}
    rewards = sum(len(path.read_text().splitlines()) for path in Path("outcomes").glob("*.jsonl"))

    listed = assay("models", "list", "job.yaml", "--json").json
    ticked = assay("tick", "job.yaml", "--json", "--at", "2025-03-03")

    assert (listed["live"], len(listed["versions"])) == (None, 1)
    assert ticked.json["outcome"] in ("published", "refused"), ticked.err
    result = read(Path(ticked.json["run_folder"], "result.json"))
    assert (result["audit"], result["outcomes"]["credited"]) == ([], rewards)


def test_every_result_opens_whole():
    paths = [path for path in STORED.rglob("result.json") if "sweep" not in path.relative_to(STORED).parts]

    assert len(paths) > 20
    for path in paths:
        stored = read(path) | {"format_version": FORMAT_VERSION}
        assert lost(stored, RLTrainingOutput.load(path).to_document()) == [], path


def test_a_finished_sweep_gives_its_winner_more_epochs(enter, assay):
    enter("sweeps")
    stored = read("finished/result.json")

    longer = assay("run", "job.yaml", "--out", "finished", "--resume", "--json", "--set", "num_epochs=3")

    assert longer.status == 0, longer.err
    assert lost(stored["tuning_result"], longer.json["tuning_result"]) == []
    assert longer.json["training_report"]["epochs"] == 3


@pytest.mark.usefixtures("quick_workers")
def test_an_interrupted_sweep_ends_as_the_unbroken_one_did(enter, assay):
    enter("sweeps")
    own = plant("interrupted", *(f"sweep/experiment/{name}" for name in ("trial_002/training/a", "ray/checkpoint_b/c")))
    first = read("interrupted/sweep/experiment/trial_001/history.json")

    resumed = assay("run", "job.yaml", "--out", "interrupted", "--resume", "--json")

    assert resumed.status == 0, resumed.err
    trials = [result["tuning_result"]["trials"] for result in (resumed.json, read("finished/result.json"))]
    assert [(trial["params"], trial["epochs"]) for trial in trials[0]] == [(trial["params"], 2) for trial in trials[1]]
    assert read("interrupted/sweep/experiment/trial_001/history.json") == first
    folders.discard(Path("interrupted"))
    assert contents("interrupted") == own, "Ray's files go, and the user's stay"


def test_folds_take_up_the_one_that_is_unfinished(enter, assay):
    enter("folds")
    stored = read("run/result.json")
    for name in ("result.json", "exported.json", "folds/outer1_inner0/result.json"):
        Path("run", name).unlink()

    resumed = assay("run", "job.yaml", "--out", "run", "--resume", "--json", "--set", "publisher=[]")

    assert resumed.status == 0, resumed.err
    folds = [result["cross_validation"]["folds"] for result in (stored, resumed.json)]
    assert lost(folds[0][0], folds[1][0]) == []
    assert folds[1][1]["episodes"] == folds[0][1]["episodes"]


def test_a_run_that_guessed_its_episodes_end_asks_for_it_and_sheds_its_password(enter, assay):
    enter("episodes")
    config = read_config_file(Path("job.yaml"))
    config["publisher"] = [{"FileSystemPublisher": {"path": "elsewhere", "name": "offers"}}]
    write_config_file(Path("job.yaml"), config)
    resume = ["run", "job.yaml", "--out", "run", "--resume", "--json"]
    before = contents("run")

    unstated, contrary = assay(*resume), assay(*resume, "--set=input_table_spec.episode_end=cutoff")
    assert (unstated.status, contrary.status, contents("run")) == (2, 2, before)
    assert "episode_end" in unstated.err
    assert "episode_end: was None, is 'cutoff'" in contrary.err

    stated = assay(*resume, ENDED)
    assert stated.json["workflow_id"] == read("registry/offers/live/version.json")["workflow_id"]
    checks = {check["name"] for check in stated.json["validation_result"]["checks"]}
    assert checks >= {"Guardrail", "PolicyImprovement", "ServingCheck"}, "a lone Guardrail's pass is not enough"
    assert holding(PASSWORD, "run", "elsewhere") == []
    assert PASSWORD not in unstated.err + contrary.err + stated.err + stated.out


def test_a_job_keeps_its_history_and_ticks_on_once_its_delay_is_stated(enter, assay):
    enter("job")
    periods = contents("registry/offers/periods")
    own = plant("runs/job/20250302T0000Z", "training/notes.txt")
    tick = ["tick", "job.yaml", "--json", "--set=recurring.keep_runs=1", "--set=recurring.warm_start=true", "--at"]
    stated = "--set=recurring.reward_delay=0"

    unstated = assay(*tick, "2025-03-05")
    done, following = assay(*tick, "2025-03-04", stated), assay(*tick, "2025-03-05", stated)

    assert (unstated.status, "reward_delay" in unstated.err) == (2, True)
    assert "done already" in done.json["reason"]
    assert following.json["outcome"] in ("published", "refused"), following.err
    checks = read("runs/job/20250305T0000Z/result.json")["validation_result"]["checks"]
    assert any(check["name"] == "BeatsLive" and "version 2" in check["reason"] for check in checks)
    assert periods.items() <= contents("registry/offers/periods").items()
    assert contents("runs/job/20250302T0000Z") == own
    assert not Path("runs/job/20250303T0000Z").exists()


def test_a_period_that_was_interrupted_resumes(enter, assay):
    enter("job")
    period, run = Path("registry/offers/periods/20250304T0000Z.json"), Path("runs/job/20250304T0000Z")
    period.write_text(period.read_text().replace('"published"', '"unfinished"'))
    workflow_id = read(run / "run.json")["workflow_id"]

    ticked = assay("tick", "job.yaml", "--json", "--at", "2025-03-04", "--set=recurring.reward_delay=0")

    assert (ticked.json["outcome"], ticked.json["version"]) == ("published", 2), ticked.err
    assert "can't resume" not in ticked.err
    assert read(run / "run.json")["workflow_id"] == workflow_id


@pytest.mark.parametrize(("project", "run"), [("sweeps", "finished"), ("folds", "run")])
def test_a_refused_reset_leaves_a_stored_run_and_its_removal_leaves_the_users_files(enter, assay, project, run):
    enter(project)
    names = ("training/a.pt", "splits/rows/b.txt", "sweep/experiment/trial_001/c", "folds/outer1_inner0/training/d")
    own, before = plant(run, *names), contents(run)

    mistyped = assay("run", "job.yaml", "--out", run, "--reset", "--set=input_table_spec.columns.reward=rewrad")
    assert (mistyped.status, contents(run)) == (2, before)

    folders.discard(Path(run))
    assert contents(run) == own

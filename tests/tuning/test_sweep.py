"""Sweeps on real Ray, in a session that the caller started."""

import itertools
import json
import signal
import sys
from dataclasses import replace
from types import ModuleType

import pyarrow.parquet as pq
import pytest
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from assay import load_policy, train_workflow
from assay.core.errors import AssayError, Interrupted
from assay.core.files.layout import holds
from assay.training.checkpoint import LAST
from assay.training.layout import TRAINING
from assay.tuning import result_grid
from assay.tuning.layout import sweep_layout
from assay.tuning.options import TuningOptions
from assay.tuning.runtime.session import embedded_ray
from assay.tuning.state import SweepState
from assay.tuning.sweep import sweep
from assay.tuning.trials.history import TrialHistory
from assay.workflow.stages import train as training_stage
from tests.folders import contents, holding, plant
from tests.logs import bandit_log, spec_for
from tests.tuning.scripted import Scripted, ScriptReader, kept_score, run_sweep, scripted_plan

PAIRS = [("asha", "optuna"), ("hyperband", "random"), ("median", "optuna"), ("fifo", "hyperopt")]


@pytest.fixture(scope="module", autouse=True)
def session(quick_workers):
    with embedded_ray(cpus=1):
        yield


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return scripted_plan(tmp_path_factory.mktemp("log"))


def unknown_files(folder):
    """Those that a reset would leave behind."""
    layout = {**sweep_layout("experiment"), **TRAINING}
    return [name for name in contents(folder) if not holds(layout, name.split("/"))]


@pytest.mark.parametrize(("scheduler", "searcher"), PAIRS)
def test_each_scheduler_and_searcher_keeps_its_best_trial(plan, tmp_path, capfd, scheduler, searcher):
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)]
    plan = replace(plan, manager=Scripted(level=0.7))
    outcome = run_sweep(plan, tmp_path, scheduler=scheduler, searcher=searcher, num_samples=7)

    trials = outcome.tuning_result.trials
    levels = [trial.params["level"] for trial in trials]
    assert len(set(levels)) == 7
    assert (levels[0], trials[0].status) == (plan.manager.level, "finished")
    assert [trial.metric for trial in trials] == pytest.approx(levels, abs=1e-4)
    assert ({trial.status for trial in trials} == {"finished"}) == (scheduler == "fifo")
    assert trials[levels.index(max(levels))].status == "finished"
    assert outcome.plan.manager.level == max(levels) == pytest.approx(kept_score(outcome, tmp_path))
    assert unknown_files(tmp_path) == []
    assert len(list(tmp_path.glob(f"sweep/*/*/{LAST}"))) == 1, "only the winner keeps its checkpoint"
    assert capfd.readouterr().out == ""
    assert handlers == [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)]
    assert ray.is_initialized()


def test_population_based_training_copies_and_perturbs_within_the_range(plan, tmp_path):
    outcome = run_sweep(plan, tmp_path, scheduler="pbt", num_samples=4, scheduler_kwargs={"quantile_fraction": 0.5})

    lineages = [
        [epoch.params["level"] for epoch in TrialHistory.of(folder).epochs] for folder in tmp_path.glob("sweep/*/t*")
    ]
    levels = [level for lineage in lineages for level in lineage]
    assert any(len(set(lineage)) > 1 for lineage in lineages)
    assert unknown_files(tmp_path) == []
    assert 0.1 <= min(levels) <= max(levels) <= 0.8
    assert outcome.plan.manager.level == pytest.approx(max(levels), abs=1e-4)
    assert kept_score(outcome, tmp_path) == pytest.approx(outcome.plan.manager.level)

    options, result = TuningOptions(scheduler="pbt"), outcome.tuning_result
    again = sweep(plan, options, tmp_path / "again", lambda: ScriptReader(plan), repeated=result)
    assert kept_score(again, tmp_path / "again") == kept_score(outcome, tmp_path)


@pytest.fixture
def train(plan, monkeypatch):
    """Sweep and export as a run does, with the scripts' scores for estimates."""
    monkeypatch.setattr(training_stage, "_selector", lambda *_: ScriptReader(plan))
    log, given = plan.setup.log, {"setup_data": plan.setup, "serving_options": plan.serving_options}
    return lambda manager, **keys: train_workflow(manager, log.train, log.eval, **given, **keys)


def test_the_best_epoch_of_the_best_sound_trial_is_exported(plan, train, tmp_path, capfd):
    space = {"script": {"grid": ["steady", "peak", "nan", "crash", "die"]}}
    options = {"search_space": space, "scheduler": "fifo", "logging_dir": tmp_path / "logs", "experiment_name": "five"}
    run = tmp_path / "run"
    output = train(Scripted(level=0.7), num_epochs=3, tuning=options, out=run)

    result = output.tuning_result
    assert [(trial.status, trial.metric, trial.error and trial.error[:34]) for trial in result.trials] == [
        ("finished", 0.7, None),
        ("finished", 0.9, None),
        ("failed", None, "cautious_value was nan in epoch 1."),
        ("failed", None, "ZeroDivisionError: as scripted"),
        ("failed", None, "Its process died. If memory ran ou"),
    ]
    assert capfd.readouterr().out == ""
    assert (result.best_params, output.training_report.best_epoch) == ({"script": "peak"}, 2)
    exported = load_policy(output.policy_path).for_log(plan.setup.log.schema)
    assert ScriptReader(plan).score(exported)["value"] == 0.9
    assert len((run / "metrics.csv").read_text().splitlines()) == 1 + 3

    frame = result.to_frame()
    assert frame.loc[result.best_trial, ["script", "cautious_value", "epochs"]].tolist() == ["peak", 0.9, 3]
    assert frame.loc[result.best_trial, "seconds"] > 0
    grid = result_grid(run)
    assert (len(grid), grid.num_errors) == (5, 3)
    logs = tmp_path / "logs" / "five"
    assert "ZeroDivisionError" in (logs / "trial_004" / "trial.log").read_text()
    assert (logs / "trial_001" / "metrics.csv").exists()
    assert any(b"_hparams_" in path.read_bytes() for path in logs.glob("ray/trial_001/events.*"))
    assert {path.parent.name for path in logs.glob("ray/*/checkpoint_*")} == {result.best_trial}

    longer = train(Scripted(level=0.7), num_epochs=5, tuning=options, out=run, resume=True)
    assert (longer.tuning_result, longer.training_report.epochs) == (result, 5)


def test_a_shared_storage_path_keeps_a_colleagues_files(plan, tmp_path):
    shared = tmp_path / "shared"
    own = plant(shared, "notes.txt", "checkpoint_000001/weights", "trial_001/result.json")

    run_sweep(replace(plan, num_epochs=1), tmp_path / "run", num_samples=2, storage_path=f"{shared.as_uri()}?x=1")

    assert own.items() <= contents(shared).items()
    assert len(result_grid(tmp_path / "run")) == 2
    assert len(list(shared.glob("experiment-*/trial_*/checkpoint_*"))) == 1


def test_no_model_is_left_where_every_trial_fails(train, tmp_path):
    with pytest.raises(AssayError, match=r"Every trial failed(.|\n)*trial_001: cautious_value was nan") as caught:
        train(Scripted(script="nan"), num_epochs=2, tuning={"num_samples": 2}, out=tmp_path)
    assert caught.value.exit_status == 1
    assert not list(tmp_path.glob("*.torchscript"))


@pytest.mark.parametrize("scheduler", ["hyperband", "pbt"])
def test_trials_that_were_paused_go_on_after_an_interruption(plan, tmp_path, monkeypatch, scheduler):
    diary, take, taken = tmp_path / "diary", SweepState.take_checkpoint, itertools.count(1)

    def take_and_interrupt(*arguments):
        take(*arguments)
        if next(taken) == 10:
            signal.raise_signal(signal.SIGTERM)

    plan = replace(plan, manager=Scripted(diary=str(diary)))
    monkeypatch.setattr(SweepState, "take_checkpoint", take_and_interrupt)
    with pytest.raises(Interrupted):
        run_sweep(plan, tmp_path, scheduler=scheduler, num_samples=5)
    outcome = run_sweep(plan, tmp_path, scheduler=scheduler, num_samples=5)

    trials, trained = outcome.tuning_result.trials, diary.read_text().splitlines()
    assert {trial.status for trial in trials} == ({"finished"} if scheduler == "pbt" else {"finished", "stopped"})
    assert len(trials) == 5
    assert len(trained) - len(set(trained)) <= 1, "only the epoch that was under way is trained again"
    assert kept_score(outcome, tmp_path) == pytest.approx(max(trial.metric for trial in trials), abs=1e-4)


def test_the_best_config_trains_the_winner_again(tmp_path, assay):
    pq.write_table(bandit_log(1000), tmp_path / "log.parquet")
    keys = {
        "input_table_spec": spec_for("log.parquet", ["x"]),
        "model": {"ContextualBandit": {"trainer_param": {"optimizer": {"Adam": {"lr": 1e-7}}}}},
        "num_epochs": 2,
        "trainer_options": {"updates_per_epoch": 20},
        "tuning": {"num_samples": 2},
        "recurring": {"schedule": "0 0 * * *", "reward_delay": "0", "webhook": "http://127.0.0.1/s3cr3t"},
    }
    (tmp_path / "run.json").write_text(json.dumps(keys))
    swept = assay("run", tmp_path / "run.json", "--out", tmp_path / "swept", "--json")
    again = assay("run", tmp_path / "swept" / "best_config.yaml", "--out", tmp_path / "again", "--json")

    assert (swept.status, again.status) == (0, 0)
    assert holding("s3cr3t", tmp_path / "swept") == []
    assert (swept.json["tuning_result"]["best_trial"], again.json["tuning_result"]) == ("trial_002", None)
    # A sweep changes which rows the estimators' models learn from, so only an estimate without a model stays the same.
    assert (
        again.json["evaluation"]["estimates"]["ips"]["value"] == swept.json["evaluation"]["estimates"]["ips"]["value"]
    )
    assert again.json["evaluation"]["lift"] == pytest.approx(swept.json["evaluation"]["lift"], abs=0.01)


def test_rays_own_objects_are_used_until_the_time_is_up(plan, tmp_path, capfd):
    outcome = run_sweep(
        plan,
        tmp_path,
        search_space={"level": tune.quniform(0.5, 0.9, 0.1)},
        points_to_evaluate=[],
        scheduler=ASHAScheduler(max_t=2),
        searcher=OptunaSearch(seed=0),
        time_budget_s=0.001,
        show_trials=False,
    )
    [trial] = outcome.tuning_result.trials
    assert (trial.status, trial.epochs) == ("stopped", 1)
    assert round(trial.params["level"], 6) in (0.5, 0.6, 0.7, 0.8, 0.9)
    assert "trial_001 stopped" not in capfd.readouterr().err


SCRIPT = """
from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from assay.model_managers import Tunable
from assay.nets import AdamW
from assay.nets.optimizers import AnyOptimizer
from tests.tuning.scripted import Scripted

@dataclass(frozen=True, kw_only=True)
class Scaled(Scripted):
    scale: Annotated[float, Tunable(uniform=(0.5, 1.0))]
    optimizer: AnyOptimizer = AdamW()

    def build_learner(self, problem):
        return Scripted(level=self.level * self.scale).build_learner(problem)
"""


def test_a_manager_of_the_running_script_is_swept(plan, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", main := ModuleType("__main__"))
    exec(SCRIPT, vars(main))
    plan = replace(plan, manager=main.Scaled(level=0.8, scale=1.0))
    outcome = run_sweep(
        plan, tmp_path, search_space={"scale": {"grid": [0.5, 0.75]}}, num_samples=2, points_to_evaluate=[]
    )
    assert (type(outcome.plan.manager), outcome.plan.manager.scale) == (main.Scaled, 0.75)
    assert kept_score(outcome, tmp_path) == pytest.approx(0.6)

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from assay import load_policy
from assay.core.results.evaluation import Interval
from assay.core.results.output import RLTrainingOutput
from assay.registry.history import PeriodRecord
from assay.reporting.versions import period_text
from assay.workflow.recurring.job import RecurringJob
from assay.workflow.recurring.promise import check_promise
from assay.workflow.run import RunInputs
from assay.workflow.run_folder.run_record import RunRecord
from assay.workflow.stages.prepare import prepare_setup
from tests.workflow.recurring.jobs import ROWS_A_DAY, day_of_log, end_of


def served_day(job, assay, chance_where_right):
    """Day 2, as `assay predict` decided it with the live version."""
    rows, decided = job.folder / "rows.parquet", job.folder / "decided.parquet"
    table = day_of_log(2)
    pq.write_table(table.select(["x", "colour"]), rows)
    policy = job.registry.live_path / "default_model.torchscript"
    assert assay("predict", policy, rows, "--sample", "--seed", 0, "--out", decided).status == 0
    decisions = pq.read_table(decided).select(["action", "action_probability", "policy_version"])
    right = (decisions["action"].to_numpy() == "right") == (table["x"].to_numpy() > 0)
    reward = np.random.default_rng(99).random(ROWS_A_DAY) < np.where(right, chance_where_right, 0.1)
    return pa.table(table.to_pydict() | decisions.to_pydict() | {"reward": reward.astype(float)})


def promise_of(job, version, *settings):
    """As day 2's period would find it, without the training."""
    loaded, folder = RecurringJob.load(job.config, ["publisher=NoPublishing", *settings]), job.folder / "run"
    setup = prepare_setup(loaded.config, folder, RunInputs(window=loaded.options.window_of(end_of(2))))
    RunRecord.new(loaded.config, None).save(folder / "run.json")
    output = RLTrainingOutput(workflow_id="", named_model_ids={}, output_paths={}, run_folder=folder, setup_data=setup)
    return check_promise(version, output)


def test_a_period_warns_where_the_live_version_fell_short(job, assay):
    table = served_day(job, assay, chance_where_right=0.6)
    job.log(2, table)
    record = PeriodRecord.from_dict(job.tick(2))
    assert (record.promise.version, record.promise.episodes, record.promise.fell_short) == (1, ROWS_A_DAY, True)
    assert record.promise.earned.value == pytest.approx(np.mean(table["reward"]))
    assert record.promise.promised.lower == job.registry.version(1).value.lower
    assert "Warning: version 1 fell short" in period_text(record)
    assert f"{ROWS_A_DAY:,} decisions" in period_text(record)


def test_a_promise_that_was_kept_is_no_warning(job, assay):
    job.log(2, served_day(job, assay, chance_where_right=0.9))
    assert not promise_of(job, job.registry.live()).fell_short


@pytest.mark.parametrize(("level", "fell_short"), [(1.0, False), (0.0, True)])
def test_against_a_baseline_the_promise_is_a_lift(job, level, fell_short):
    """Every reward falls by 5. The lift stays, or goes."""
    live, table = job.registry.live(), day_of_log(2)
    result = RLTrainingOutput.load(live.folder / "result.json")
    (live.folder / "result.json").unlink()
    lifts = {"baseline": Interval(0.4, 0.3, 0.5)}
    replace(result, evaluation=replace(result.evaluation, lifts=lifts)).save(live.folder / "result.json")
    job.log(2, policy_version=[1] * ROWS_A_DAY, reward=level * 0.8 * (table["action"].to_numpy() == "right") - 5)
    promise = promise_of(job, replace(live, validators=[{"PolicyImprovement": {"baseline": {"action": ["left"]}}}]))
    assert promise.lift.earned.value == pytest.approx(0.4 * level, abs=0.03) and promise.fell_short == fell_short


@pytest.mark.parametrize("spelling", ["number", "float", "id"])
def test_only_the_rows_that_name_the_version_count(job, spelling):
    live, own = job.registry.live(), np.arange(ROWS_A_DAY) % 3 == 0
    name = {"number": 1, "float": 1.0, "id": load_policy(live.policy_path).description.model_id}[spelling]
    job.log(2, policy_version=[name if is_own else None for is_own in own], reward=own.astype(float))
    promise = promise_of(job, live)
    assert (promise.episodes, promise.earned.value) == (own.sum(), 1)


def test_a_version_that_served_nothing_has_no_outcome(job):
    job.log(2, policy_version=["7"] * ROWS_A_DAY)
    assert promise_of(job, job.registry.live()) is None


def test_episodes_that_are_cut_off_do_not_fall_short_for_that(job):
    """Each step earns 1, so an episode is worth 10. Its five logged steps sum to 4.1."""
    (job.folder / "log/1.parquet").unlink()
    job.log(2, mdp_id=np.arange(ROWS_A_DAY) // 5, reward=np.ones(ROWS_A_DAY), policy_version=[1] * ROWS_A_DAY)
    version = replace(job.registry.live(), value=Interval(10, 9.5, 10.5))
    settings = ("model={DiscreteDQN: {trainer_param: {rl: {gamma: 0.9}}}}", "input_table_spec.episode_end=cutoff")
    promise = promise_of(job, version, *settings)
    assert promise.earned.value == pytest.approx(10, abs=0.5)
    assert not promise.fell_short

import json
import shutil
import signal
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from assay import load_policy
from assay.workflow.recurring.job import RecurringJob
from assay.workflow.stages.prepare import prepare_log
from tests.victims import PROCESSES, signalled
from tests.workflow.recurring.jobs import ROWS_A_DAY, day_of_log, end_of, tick_together


def whole_live_version(job):
    assert job.registry.live().damaged_files() == []
    return load_policy(job.registry.live_path / "default_model.torchscript").version


def test_a_period_that_is_done_is_a_stated_skip(job):
    record = job.tick(1)
    assert (record["outcome"], record["exit_status"]) == ("skipped", 0)
    assert "done already" in record["reason"]
    assert [version.period for version in job.registry.versions()] == [end_of(1).isoformat()]


def test_a_period_that_is_triggered_twice_at_once_runs_once(job):
    job.log(2, reversed_world=True)
    gate, records = PROCESSES.Barrier(2), PROCESSES.SimpleQueue()
    processes = [PROCESSES.Process(target=tick_together, args=(job, 2, gate, records)) for _ in range(2)]
    for process in processes:
        process.start()
    while any(process.is_alive() for process in processes):
        assert whole_live_version(job) in ("1", "2")
        time.sleep(0.2)

    assert [process.exitcode for process in processes] == [0, 0]
    outcomes = sorted((record["outcome"], record["exit_status"]) for record in (records.get(), records.get()))
    assert outcomes == [("published", 0), ("skipped", 0)]
    assert (job.registry.numbers(), whole_live_version(job)) == ([1, 2], "2")


def test_a_job_that_is_running_elsewhere_is_a_stated_skip(new_job):
    with RecurringJob.load(new_job.config).history.claim():
        record = new_job.tick(1)
    assert (record["outcome"], record["reason"]) == ("skipped", "Another process is running this job.")


def test_an_empty_window_is_a_stated_skip_and_is_looked_at_again(job):
    record = job.tick(2)
    assert (record["outcome"], record["exit_status"]) == ("skipped", 0)
    assert "0 episodes from 2025-03-02 00:00 UTC to 2025-03-03 00:00 UTC" in record["reason"]
    job.log(2)
    assert "3,000 episodes" in job.tick(2, "recurring.min_episodes=5000")["reason"]
    assert whole_live_version(job) == "1"


def test_a_kill_during_publishing_leaves_a_whole_model_and_the_next_tick_finishes(job):
    job.log(2, reversed_world=True)
    assert signalled(job.arguments(2), signal.SIGKILL, before_writing="live") == -signal.SIGKILL
    assert whole_live_version(job) == "1"
    run = job.result(2)["workflow_id"]

    record = job.tick(2)
    assert (record["outcome"], record["version"], job.result(2)["workflow_id"]) == ("published", 2, run)
    assert (job.registry.numbers(), whole_live_version(job)) == ([1, 2], "2")


def test_publishing_that_began_is_finished_although_a_late_row_came(job):
    job.log(2, reversed_world=True)
    assert signalled(job.arguments(2), signal.SIGKILL, before_writing="live") == -signal.SIGKILL
    job.log("late", day_of_log(2).slice(0, 1))
    shutil.copytree(job.run_folder(2), job.folder / "copy")
    shutil.rmtree(job.run_folder(2))
    record = job.tick(2)
    assert (record["outcome"], whole_live_version(job)) == ("failed", "1")
    assert "promote CONFIG 2" in record["reason"]

    (job.folder / "copy").rename(job.run_folder(2))
    assert job.tick(2)["outcome"] == "published"
    assert (job.registry.numbers(), whole_live_version(job)) == ([1, 2], "2")


def test_neither_a_plain_run_nor_a_future_period_reads_rewards_that_are_not_in_yet(new_job, assay):
    today = (datetime.now(UTC) - end_of(0)).days + 1
    new_job.log(today, timestamp=np.full(ROWS_A_DAY, time.time() - 60))
    refused = assay("run", new_job.config, "--set", "recurring.reward_delay=1h", "--out", new_job.folder / "run")
    assert refused.status == 2
    assert "3,000 episodes are younger than recurring.reward_delay (1h)" in refused.err
    record = new_job.tick(today + 1, "recurring.reward_delay=1h", "recurring.window=3d")
    assert (record["outcome"], record["reason"][:26]) == ("skipped", "3,000 episodes are younger")


def test_an_interrupted_period_whose_rows_changed_starts_over(new_job):
    assert signalled(new_job.arguments(1), signal.SIGTERM, before_writing="best.pt") == 143
    assert [record.outcome for record in RecurringJob.load(new_job.config).history.records()] == ["unfinished"]
    new_job.log(1, reversed_world=True)
    assert new_job.tick(1)["outcome"] == "published"


def test_rewards_that_are_not_in_yet_show_no_lift(new_job):
    """Both actions are worth 0.5, but `slow` pays 20 hours late, so that `fast` seems better on the last day."""
    rng = np.random.default_rng(0)
    age = rng.uniform(0, 48, 6000)
    slow, pays = rng.random(6000) < 0.5, rng.random(6000) < 0.5
    columns = {
        "x": rng.normal(size=6000),
        "colour": rng.choice(["red", "green"], 6000),
        "action": np.where(slow, "slow", "fast"),
        "action_probability": np.full(6000, 0.5),
        "reward": (pays & ~(slow & (age < 20))).astype(float),
        "timestamp": end_of(1).timestamp() - 3600 * age,
    }
    new_job.log(1, pa.table(columns))

    record = new_job.tick(1, "recurring.window=2d", "recurring.reward_delay=24h")
    assert (record["outcome"], record["exit_status"]) == ("refused", 3)
    assert (record["rows"], record["left_out"]) == ((age > 24).sum(), {"after the window": (age <= 24).sum()})
    lift = new_job.result(1)["evaluation"]["lift"]
    assert lift["lower"] < 0 < lift["upper"]

    hasty = new_job.tick(1, "recurring.window=2d", "publisher.FileSystemPublisher.name=hasty")
    assert hasty["outcome"] == "published"


def test_the_window_cuts_episodes_off_and_one_that_began_before_it_is_no_start(new_job, tmp_path):
    hours = {"early": [-30, -20, -10], "inside": [-20, -15, -10], "late": [-10, -5, 5]}
    rows = [
        {"mdp_id": name, "timestamp": end_of(1) + timedelta(hours=hour), "x": float(hour), "colour": "red"}
        | {"action": "left" if hour % 10 else "right", "reward": 1.0}
        for name, steps in hours.items()
        for hour in steps
    ]
    new_job.log(1, pa.Table.from_pylist(rows))
    job = RecurringJob.load(new_job.config, ["model=DiscreteDQN", "input_table_spec.episode_end=terminal"])
    episodes = prepare_log(job.config, job.options.window_of(end_of(1)), tmp_path / "run").whole.load()

    ended = np.bincount(episodes.episode, episodes.terminal).astype(bool)
    names = episodes.columns["mdp_id"][episodes.first_row]
    assert dict(zip(names, zip(episodes.is_start, ended, strict=True), strict=True)) == {
        "early": (False, True),
        "inside": (True, True),
        "late": (True, False),
    }


def test_after_downtime_only_the_latest_period_runs(job):
    record = job.tick(5)
    assert record["period"] == end_of(5).isoformat()
    assert record["warnings"] == [
        "No tick came for the periods from 2025-03-03 00:00 UTC on. Only this latest one is run."
    ]
    assert len(RecurringJob.load(job.config).history.records()) == 2


def test_a_replay_cannot_replace_a_version_from_a_later_period(job):
    job.log(0, reversed_world=True)
    assert "from a later period" in job.tick(0)["reason"]


def test_a_failure_is_recorded_and_the_history_tells_each_outcome(job, assay):
    job.tick(2)
    job.log(3, action_probability=np.zeros(ROWS_A_DAY))
    record = job.tick(3)
    assert (record["outcome"], record["exit_status"]) == ("failed", 2)
    assert "action_probability" in record["reason"]

    periods = assay("history", job.config, "--json").json["periods"]
    assert [period["outcome"] for period in periods] == ["published", "skipped", "failed"]
    assert "Period 2025-03-02 00:00 UTC: published\n  Version 1 of offers is live" in assay("history", job.config).out


def test_a_warm_start_keeps_the_live_features_and_a_failed_publisher_alone_is_retried(job):
    mirror = job.folder / "mirror"
    mirror.write_text("a file where the folder should be")
    publishers = [{"FileSystemPublisher": {"path": path, "name": "offers"}} for path in ("registry", "mirror")]
    settings = (f"publisher={json.dumps(publishers)}", "recurring.warm_start=true", "recurring.keep_runs=1")
    job.log(2, reversed_world=True)
    (job.run_folder(1) / "notes.txt").touch()

    record = job.tick(2, *settings)
    assert (record["outcome"], record["exit_status"], record["version"]) == ("failed", 1, 2)
    mirror.unlink()
    assert job.tick(2, *settings)["outcome"] == "published"
    assert job.registry.numbers() == [1, 2]
    assert (mirror / "offers/live/default_model.torchscript").exists()

    first, second = (json.loads((version.folder / "setup.json").read_text()) for version in job.registry.versions())
    assert first["normalization_data_map"] == second["normalization_data_map"]
    assert [path.name for path in job.run_folder(1).iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "recurring=null"], "has no schedule"),
        (["--set", "recurring.warm_start=true", "--set", "publisher=NoPublishing"], "needs a FileSystemPublisher"),
        (["--set", "input_table_spec.split_by_time={eval_from: 2025-01-01, test_from: 2025-02-01}"], "slide past"),
        (["--at", "0001-01-01"], "--at takes a time"),
        (["--set", "input_table_spec.columns.timestamp=''"], "timestamp"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(new_job, assay, arguments, message):
    finished = assay("tick", new_job.config, *arguments)
    assert finished.status == 2
    assert message in finished.out + finished.err


def test_times_with_digits_below_a_microsecond(new_job):
    day = day_of_log(1)
    nanoseconds = (np.array(day["timestamp"]) * 1e9).astype(np.int64) + 123
    new_job.log(1, timestamp=pa.array(nanoseconds, pa.timestamp("ns", "UTC")))
    assert new_job.tick(1)["outcome"] == "published"

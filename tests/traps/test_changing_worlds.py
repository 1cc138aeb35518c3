"""A policy that was better once, a live version that the table no longer shows, and chances taken again and again."""

import numpy as np
import pyarrow as pa
import pytest

from assay.core.results.cross_validation import FoldEstimate
from assay.core.results.evaluation import Interval, Margin
from assay.workflow.stages.cross_validate import pool
from tests.audit.logs import DAY, NEW_YEAR, experiment, over_days
from tests.traps.trials import judged, passed, refusal
from tests.workflow.recurring.jobs import DailyJob

PUBLISHER = {"FileSystemPublisher": {"path": "registry", "name": "arms"}}


def swapped(time="timestamp"):
    """Over 120 days, the better action pays 5. Action 1 was that until 30 days ago."""
    log, times = experiment(6000), over_days(6000, 120)
    better = times < NEW_YEAR + 90 * DAY
    noise = np.random.default_rng(1).normal(size=6000)
    return log | {"reward": 5 * (log["action"] == better) + noise, time: times.astype("datetime64[s]")}


def test_the_old_best_action_is_not_published(assay, project, tmp_path):
    ran = assay("run", project(pa.table(swapped()), publisher=PUBLISHER), "--out", tmp_path / "run", "--json")
    assert ran.json["evaluation"]["lift"]["lower"] > 0
    assert ran.status == 3 and not (tmp_path / "registry/arms/live").exists()
    assert "the world has changed" in ran.err and "since 2025-04-01" in ran.err


def test_a_time_that_the_config_does_not_name_shows_the_change_too():
    assert "the world has changed" in refusal(judged(swapped("sent_at"), "1"))


def test_on_the_recent_rows_alone_the_new_best_action_passes():
    assert passed(judged(swapped(), "0", spec={"row_filter": "timestamp >= TIMESTAMP '2025-04-01'"}))


def arms(means, seed):
    rng = np.random.default_rng(seed)
    arm = rng.integers(len(means), size=2000)
    return pa.table(
        experiment(2000, seed=seed)
        | {
            "action": np.char.add("arm", (arm + 1).astype(str)),
            "action_probability": np.full(2000, 1 / len(means)),
            "reward": np.array(means)[arm] + 0.3 * rng.normal(size=2000),
        }
    )


def test_a_live_version_whose_best_arm_the_table_lacks_is_not_beaten_until_that_arm_is_retired(
    assay, project, tmp_path
):
    def run(name, table, **keys):
        ran = assay("run", project(table, publisher=PUBLISHER, **keys), "--out", tmp_path / name, "--json")
        return ran.status, {check["name"]: check for check in ran.json["validation_result"]["checks"]}

    assert run("first", arms([-2, -3, -1], 0))[0] == 0
    status, checks = run("second", arms([-3, -1.5], 1))
    assert status == 3 and checks["PolicyImprovement"]["passed"]
    assert 'retired_actions: ["arm3"]' in checks["BeatsLive"]["reason"]
    status, checks = run("third", arms([-3, -1.5], 1), validator={"BeatsLive": {"retired_actions": ["arm3"]}})
    assert status == 0 and "live version 1" in checks["BeatsLive"]["reason"]


def test_a_scheduled_job_without_a_registry_counts_its_attempts(tmp_path):
    job = DailyJob.create(tmp_path)
    for day, interval in ((1, "95% interval"), (2, "98.3% interval")):
        job.log(day)
        job.tick(day, "publisher=NoPublishing")
        assert interval in job.checks(day)["PolicyImprovement"]["reason"]


def test_pooled_folds_shrink_the_sampling_error_and_no_bias_bound():
    """Each fold reaches 3 below, of which 2 is a bias bound, and 1 above."""
    interval = Interval(0.0, -3.0, 1.0)
    figures = {"value": interval, "logged": interval, "lift": interval, "shared_margin": Margin(2.0, 0.0)}
    pooled = pool([FoldEstimate(outer=outer, inner=0, folder="", episodes=10, **figures) for outer in range(4)]).lift
    assert (pooled.lower, pooled.upper) == pytest.approx((-2.5, 0.5))

"""A name is one job's, and its servers get no policy that they can't run."""

import json
import re
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.workflow.recurring.jobs import CONFIG, ROWS_A_DAY, day_of_log, end_of


@pytest.fixture
def french(job):
    """A second config, on a table with the same columns, that publishes under the same name."""
    pq.write_table(day_of_log(1, reversed_world=True), job.folder / "fr.parquet")
    config = CONFIG | {"input_table_spec": CONFIG["input_table_spec"] | {"table_name": "fr.parquet"}}
    (job.folder / "fr.json").write_text(json.dumps(config))
    return job.folder / "fr.json"


@pytest.mark.parametrize("record_is_lost", [False, True])
def test_another_job_is_refused_until_it_has_its_own_name_or_proves_to_be_the_same(job, french, assay, record_is_lost):
    if record_is_lost:
        (job.registry.folder / "job.json").unlink()
    run = ("run", french, "--out", job.folder / "run")
    for command in (
        ("check", french),
        run,
        (*run, "--set", "validator=NoValidation"),
        ("tick", french, "--at", end_of(1)),
    ):
        refused = assay(*command)
        assert refused.status == 2
        assert "'offers' belongs to another job" in refused.err
    assert job.registry.numbers() == [1]
    for advice in ("name=fr", "job=" + re.search(r"job: (\S+)", refused.err)[1]):
        assert assay("check", french, "--set", f"publisher.FileSystemPublisher.{advice}").status == 0


def test_two_jobs_do_not_share_a_runs_folder(job, french, assay):
    job.tick(1)
    tick = ("tick", french, "--at", end_of(5), "--set", "publisher.FileSystemPublisher.name=fr")
    refused = assay(*tick, "--set", "recurring.path=runs/job")
    assert refused.status == 2
    assert "holds the runs of another job" in refused.err
    assert assay(*tick, "--set", "recurring.path=runs/fr").status == 0


def test_another_kind_of_action_is_refused_even_without_validation(job, assay):
    job.log(1, action=np.random.default_rng(0).normal(size=ROWS_A_DAY))
    settings = ("--set=model=IQL", "--set=validator=NoValidation")
    refused = assay("check", job.config, *settings)
    assert refused.status == 2
    assert "has discrete actions ('left', 'right'), and this policy's are continuous" in refused.err
    assert assay("check", job.config, *settings, "--set=publisher.FileSystemPublisher.name=amounts").status == 0


def test_a_job_that_adds_a_feature_publishes_and_says_that_servers_must_send_it(job):
    (job.folder / "log/1.parquet").unlink()
    job.log(2, reversed_world=True, age=np.random.default_rng(0).normal(size=ROWS_A_DAY))
    record = job.tick(2, "input_table_spec.columns.state_features=[x, colour, age]")
    assert (record["outcome"], job.registry.live_number()) == ("published", 2)
    assert "Its servers must send 'age'" in record["reason"]


def test_a_lost_link_stops_the_job_until_it_is_made_again(job, assay):
    job.registry.live_path.unlink()
    job.log(2)
    worse = "serving_options.exploration=0.4"
    record = job.tick(2, worse)
    assert (record["outcome"], record["exit_status"], job.registry.numbers()) == ("failed", 2, [1])
    assert "`assay models promote CONFIG 1`" in record["reason"]
    assay("models", "promote", job.config, 1)
    assert job.tick(2, worse)["reason"].startswith("BeatsLive")


def test_a_job_states_its_reward_delay_which_reading_its_history_does_not_need(job, assay):
    job.config.write_text(json.dumps(CONFIG | {"recurring": {"schedule": "0 0 * * *", "window": "1d"}}))
    for command in ("tick", "schedule", "run", "check"):
        refused = assay(command, job.config)
        assert refused.status == 2
        assert "recurring.reward_delay: this key is required" in refused.err
    assert len(assay("history", job.config, "--json").json["periods"]) == 1
    assert "done already" in job.tick(1, "recurring.reward_delay=0")["reason"]


def test_a_job_without_a_registry_counts_its_attempts_in_its_own_folder(new_job):
    new_job.log(2)
    for day, confidence in ((1, "95%"), (2, "98.3%")):
        new_job.tick(day, "publisher=NoPublishing")
        assert f"{confidence} interval" in new_job.checks(day)["PolicyImprovement"]["reason"]


def test_periods_that_fail_remove_no_earlier_run(job):
    job.log(2, action_probability=np.zeros(ROWS_A_DAY))
    shutil.copytree(job.run_folder(1), job.run_folder(0))
    assert job.tick(2, "recurring.keep_runs=1")["outcome"] == "failed"
    assert all((job.run_folder(day) / "result.json").exists() for day in (0, 1))


def test_a_damaged_record_stops_its_own_period_and_no_later_one(job, assay):
    next((job.registry.folder / "periods").glob("*.json")).write_text("{")
    assert assay(*job.arguments(1)).status == 2
    assert job.tick(2)["outcome"] == "skipped"

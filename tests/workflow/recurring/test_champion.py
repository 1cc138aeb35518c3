"""What a candidate must show once a version is live."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from assay.core.errors import ConfigError
from assay.validators import BeatsLive, Check, FeatureDrift, NoValidation, PolicyImprovement, Validator
from assay.validators.baselines.rules import constant_action
from assay.workflow.champion import open_contest
from assay.workflow.recurring.job import RecurringJob
from assay.workflow.recurring.tick import tick
from assay.workflow.run import RunInputs
from assay.workflow.stages.prepare import prepare_setup
from tests.workflow.recurring.jobs import ROWS_A_DAY, day_of_log, end_of


def test_a_worse_candidate_is_a_stated_refusal_although_it_beats_the_logger(job):
    job.log(2, policy_version=["the old rule"] * ROWS_A_DAY)
    record = job.tick(2, "serving_options.exploration=0.4")
    assert (record["outcome"], record["exit_status"], job.registry.numbers()) == ("refused", 3, [1])
    assert record["reason"].startswith("BeatsLive: The lift over live version 1")
    assert "the policy is worse" in record["reason"]
    assert job.checks(2)["PolicyImprovement"]["passed"]
    assert record["warnings"][0].startswith("Live version 1 served hardly any decision")


def test_a_version_that_was_rolled_back_does_not_come_back_under_a_new_number(job, assay):
    for day in (2, 3):
        job.log(day, reversed_world=True)
    assert job.tick(2)["version"] == 2
    assert job.registry.live().parent == 1
    assay("models", "rollback", job.config)

    seen = []

    @dataclass(frozen=True, kw_only=True)
    class Witness(Validator):
        def do_validate(self, output, context):
            seen.append((context.recurring_period, context.live.version, context.error_share))
            return Check(self.tag, True, "Seen.")

    loaded = RecurringJob.load(job.config)
    record = tick(replace(loaded, config=replace(loaded.config, validator=(Witness(),))), end_of(3))
    assert (record.outcome, job.registry.live_number()) == ("refused", 1)
    assert "almost as version 2 does" in record.reason
    assert seen == [(end_of(3), 1, 1 / 3)]
    beats_live = job.checks(3)["BeatsLive"]
    assert beats_live["passed"]
    assert "98.3% interval" in beats_live["reason"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("input_table_spec.split_seed=1", "split_seed is 1, and was 0"),
        ("input_table_spec.test_table_sample=30", "held back only those from 85 to 100"),
        ("input_table_spec.columns.state_features=[x]", "needs the feature 'colour'"),
    ],
)
def test_a_log_that_cannot_judge_the_live_version_is_refused_before_training(job, assay, setting, message):
    finished = assay("run", job.config, "--out", job.folder / "run", "--set", setting)
    assert finished.status == 2
    assert message in finished.err
    assert not (job.folder / "run" / "training").exists()


@pytest.mark.parametrize(("damaged_before", "passed"), [(True, True), (False, False)])
def test_a_withdrawn_policy_that_cannot_be_read_blocks_unless_that_was_why(job, tmp_path, damaged_before, passed):
    registry = job.registry
    with registry.locked():
        registry.promote(registry.add_copy(registry.live()))
    for step in [registry.rollback, registry.policy_path(2).unlink][:: -1 if damaged_before else 1]:
        step()
    loaded = RecurringJob.load(job.config)
    setup = prepare_setup(loaded.config, tmp_path / "run")
    policy = constant_action(["left"], setup.log.schema)
    context = SimpleNamespace(policy=policy, episodes=setup.log.test.load(), setup=setup)
    no_comeback = open_contest(loaded.config.publisher, (), "run", None).validators[-1]
    assert no_comeback.do_validate(None, context).passed == passed


def test_the_contest_is_added_to_any_validators_unless_the_config_opts_out(job):
    publishers = RecurringJob.load(job.config).config.publisher

    def validators(*named):
        return open_contest(publishers, named, "run", None).validators

    assert validators(PolicyImprovement()) == (PolicyImprovement(), BeatsLive())
    assert validators(BeatsLive(min_lift=-0.1)) == (BeatsLive(min_lift=-0.1),)
    assert validators(NoValidation()) == (NoValidation(),)


@pytest.fixture
def drift(job, tmp_path):
    """FeatureDrift's answer on a second day with these columns."""

    def drift(validator, **columns):
        job.log(2, **columns)
        loaded = RecurringJob.load(job.config)
        setup = prepare_setup(loaded.config, tmp_path / "run", RunInputs(window=loaded.options.window_of(end_of(2))))
        validator.check_fits(setup.log)
        return validator.do_validate(None, SimpleNamespace(live=job.registry.live(), setup=setup))

    return drift


def test_features_that_only_vary_by_chance_pass_the_strictest_limit(drift):
    assert drift(FeatureDrift(max_drift=0)).passed


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", 100 * day_of_log(2)["x"].to_numpy()),
        ("x", np.where(np.arange(ROWS_A_DAY) % 2, np.nan, day_of_log(2)["x"])),
        ("colour", np.where(np.arange(ROWS_A_DAY) % 2, "RED", "green")),
    ],
    ids=["another unit", "half missing", "another spelling"],
)
def test_a_feature_that_moved_is_named_unless_it_is_ignored(drift, name, values):
    check = drift(FeatureDrift(), **{name: values})
    assert not check.passed
    assert f"beyond chance: '{name}' (" in check.reason
    assert drift(FeatureDrift(ignore=(name,)), **{name: values}).passed


def test_an_ignored_name_must_be_a_feature(drift):
    with pytest.raises(ConfigError, match="Did you mean 'colour'"):
        drift(FeatureDrift(ignore=("color",)))


def test_after_a_retirement_the_logger_is_to_beat_and_the_version_does_not_come_back(job, assay):
    assert assay("models", "retire", job.config, "--json").json["live"] is None
    job.log(2)
    assert "almost as version 1 does" in job.tick(2)["reason"]
    assert job.checks(2)["PolicyImprovement"]["passed"]
    job.log(3, reversed_world=True)
    assert (job.tick(3)["version"], job.registry.live_number()) == (2, 2)
    assert "BeatsLive" not in job.checks(3)


def test_a_read_only_registry_is_found_before_training(job, assay, monkeypatch):
    access = os.access  # permissions don't bind root, as whom tests may run
    monkeypatch.setattr(os, "access", lambda path, mode: access(path, mode) and "registry" not in Path(path).parts)
    for command in (["run", job.config, "--out", job.folder / "run"], job.arguments(2)):
        finished = assay(*command)
        assert (finished.status, "is read-only" in finished.err) == (2, True)
    assert not (job.folder / "run" / "training").exists()


@pytest.mark.parametrize("content", ["", '{"format_version": 1, "period": "soon", "outcome": "failed", "reason": ""}'])
def test_a_damaged_record_of_a_period_stops_nothing(job, assay, content):
    for path in (*job.registry.folder.glob("periods/*.json"), job.run_folder(1) / "run.json"):
        path.write_text(content)
    assert job.tick(2)["outcome"] == "skipped"
    shutil.copytree(job.run_folder(1), job.run_folder(2))
    RecurringJob.load(job.config, ["recurring.keep_runs=1"]).remove_old_runs(end_of(2))
    assert len(assay("history", job.config, "--json").json["periods"]) == 1

"""The keys of a job that its other tests leave at their defaults."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from assay.validators import BeatsLive, FeatureDrift, ValidationContext
from assay.validators.baselines.rules import constant_action
from assay.workflow.recurring.job import RecurringJob
from assay.workflow.run import RunInputs
from assay.workflow.stages.evaluate import evaluator_of_test_split
from assay.workflow.stages.prepare import prepare_setup
from tests.workflow.recurring.jobs import ROWS_A_DAY, end_of


def test_the_time_zone_moves_the_periods_and_the_path_their_history(new_job, assay):
    skipping = ("publisher=NoPublishing", "recurring.min_episodes=9999")
    new_job.tick(1, *skipping, "recurring.path=elsewhere", "recurring.timezone=Asia/Tokyo")

    def periods(*settings):
        flags = [f"--set={setting}" for setting in (*skipping, *settings)]
        return [record["period"] for record in assay("history", new_job.config, "--json", *flags).json["periods"]]

    assert periods() == []
    assert periods("recurring.path=elsewhere") == ["2025-03-02T00:00:00+09:00"]
    assert (
        RecurringJob.load(new_job.config, ["recurring.path=there"]).run_folder(end_of(1)).parent
        == new_job.folder / "there"
    )


def second_day(job, folder, **columns):
    job.log(2, **columns)
    loaded = RecurringJob.load(job.config)
    return prepare_setup(loaded.config, folder, RunInputs(window=loaded.options.window_of(end_of(2))))


def test_max_drift_is_the_share_of_rows_that_may_move(job, tmp_path):
    setup = second_day(job, tmp_path / "run", colour=np.where(np.arange(ROWS_A_DAY) % 2, "RED", "green"))
    context = SimpleNamespace(live=job.registry.live(), setup=setup)
    assert [FeatureDrift(max_drift=most).do_validate(None, context).passed for most in (0.4, 0.6)] == [False, True]


def test_the_interval_at_its_confidence_must_clear_the_least_lift_over_the_live_version(job, tmp_path):
    setup = second_day(job, tmp_path / "run")
    evaluator, policy = evaluator_of_test_split(setup, 0.0, 0), constant_action(["left"], setup.log.schema)
    evidence = {"episodes": evaluator.episodes, "evaluator": evaluator, "setup": setup}
    context = ValidationContext(policy=policy, policy_path=None, live=job.registry.live(), **evidence)
    strict = BeatsLive().do_validate(None, context)
    lenient = BeatsLive(min_lift=strict.figures["lift"].lower - 1e-3)
    assert not strict.passed and lenient.do_validate(None, context).passed
    assert not replace(lenient, confidence=0.999).do_validate(None, context).passed

import signal
from datetime import timedelta

import pytest

from assay.registry.clock import now
from assay.workflow.recurring import loop
from assay.workflow.recurring.job import RecurringJob
from tests.workflow.recurring.jobs import end_of


@pytest.fixture
def wakes(monkeypatch):
    """The loop gets SIGTERM when it would sleep, and the time that it would wake at is kept."""
    wakes = []

    def sleep_until(wake):
        wakes.append(wake)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(loop, "sleep_until", sleep_until)
    return wakes


def test_the_loop_outlives_a_failed_period_and_tries_it_again_soon(new_job, assay, wakes):
    finished = assay("schedule", new_job.config, "--set", "input_table_spec.table_name=missing.parquet")
    [record] = RecurringJob.load(new_job.config).history.records()
    assert (record.outcome, finished.status) == ("failed", 143)
    assert "missing.parquet" in record.reason
    assert wakes[0] <= now() + timedelta(minutes=15)
    assert "the next tick resumes it" in finished.err


def test_after_a_verdict_it_sleeps_until_the_next_period(job, assay, wakes, monkeypatch):
    monkeypatch.setattr(loop, "now", lambda: end_of(1) + timedelta(hours=1))
    monkeypatch.setattr(loop, "tick_in_subprocess", lambda arguments: None)
    assert "The next tick is at 2025-03-03 00:00 UTC." in assay("schedule", job.config).err
    assert wakes == [end_of(2)]

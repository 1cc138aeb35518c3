from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy.special import ndtri

from assay.registry.attempts import count_attempt, error_share

START = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.fixture
def attempt(tmp_path):
    def attempt(run, rival=1, day=0):
        return count_attempt(tmp_path, run, rival, START + timedelta(days=day))

    return attempt


def test_a_resumed_run_keeps_its_place(attempt):
    assert [attempt(run) for run in "abab"] == [1, 2, 1, 2]


def test_each_live_version_has_its_own_count_which_a_rollback_takes_up_again(attempt):
    assert [attempt("a", None), attempt("b", 1), attempt("c", 2), attempt("d", 1)] == [1, 1, 1, 2]


def test_attempts_are_forgotten_after_90_days(attempt):
    assert [attempt(str(day), day=day) for day in (0, 30, 60, 90, 300)] == [1, 2, 3, 3, 1]


def test_the_first_attempt_is_an_ordinary_verdict_and_all_together_spend_less_than_two():
    assert error_share(1) == 1
    assert 1.99 < sum(error_share(number) for number in range(1, 10_000)) < 2


def test_ninety_daily_attempts_without_a_lift_rarely_pass(attempt):
    """Each day's lift is noise, and each attempt sums 28 days of it."""
    days = np.random.default_rng(0).normal(size=(4000, 90 + 27))
    standard_scores = np.lib.stride_tricks.sliding_window_view(days, 28, axis=1).sum(2) / np.sqrt(28)
    shares = np.array([error_share(attempt(str(day), day=day)) for day in range(90)])

    def ever_passing(share):
        return (standard_scores > ndtri(1 - 0.025 * share)).any(1).mean()

    assert ever_passing(1) > 0.2
    assert ever_passing(shares) < 0.05

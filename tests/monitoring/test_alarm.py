"""The alarm and the returns that it reads, on arrays."""

from dataclasses import replace

import numpy as np
import pytest

from assay.core.results.evaluation import Interval
from assay.data.dataset import RewardFigures
from assay.monitoring.alarm import DAY, Alarm
from assay.monitoring.returns import HELD_BACK, SERVED, Allocation, Returns, of_decisions, of_episodes
from assay.simulators import Offers
from benchmarks import monitor_loops as loops


def known(deviation, high=1.0):
    return RewardFigures(low=0, high=high, mean=0, mean_absolute=0, deviation=deviation)


def returns_of(time, value):
    zeros, ones = np.zeros(len(time)), np.ones(len(time))
    own = {"arm": np.full(len(time), SERVED), "share": zeros, "unit": np.arange(len(time))}
    return Returns(time=time, value=value, weight=ones, steps=ones, unseen=zeros, **own)


@pytest.mark.parametrize(("name", "share"), [("regulars", 0.1), ("weekends", 0.0), ("visits", 0.1), ("visits", 0.0)])
def test_a_tie_raises_no_alarm_and_a_late_collapse_does(name, share, monkeypatch):
    monkeypatch.setattr(loops, "LOOKS", 30)
    rng = np.random.default_rng(0)
    assert not loops.rings(loops.WORLDS[name], rng, share, None)
    assert loops.rings(loops.WORLDS[name], rng, share, 40)


def test_a_rare_reward_that_has_yet_to_come_is_no_harm_until_it_is_overdue():
    alarm = Alarm(known=known(0.03), origin=0, logger=Interval(0.001, 0.0009, 0.0011))
    assert not alarm.shortfall(returns_of(np.arange(3000.0), np.zeros(3000)))
    assert alarm.shortfall(returns_of(np.arange(40_000.0), np.zeros(40_000))).count == 40_000


def test_the_interval_holds_the_lift_although_the_share_changed_with_the_season():
    episodes, rng, held = Offers().episodes(2000), np.random.default_rng(0), 0
    season = np.arange(2000) // 500
    share = np.array([0.5, 0.1, 0.1, 0.0])[season]
    for _ in range(200):
        is_held = rng.random(2000) < share
        log = replace(episodes, reward=season + 0.5 * ~is_held + rng.normal(size=2000))
        returns = of_decisions(log, Allocation(season, np.where(is_held, HELD_BACK, SERVED), share))
        lift = Alarm(known=known(1), origin=0).lift(returns).interval(0.95)
        held += lift.lower < 0.5 < lift.upper
    assert 182 <= held < 200


def episodes_of(began, length, present, ended):
    """Each earns 1 a day."""
    episode = np.repeat(np.arange(len(began)), length)
    step = np.arange(len(episode)) - (np.cumsum(length) - length)[episode]
    time = (began[episode] + step) * DAY
    is_end, past = (step == length[episode] - 1) & ended[episode], time < present * DAY
    count, ones = int(past.sum()), np.ones(past.sum())
    own = {"episode": episode[past], "terminal": is_end[past], "unit": np.arange(len(began)), "is_start": began > -1}
    episodes = replace(Offers().episodes(1), reward=ones, elapsed=ones, **own)
    return episodes, Allocation(time[past], np.full(count, SERVED), 0 * ones)


@pytest.mark.parametrize(("present", "counted"), [(5, False), (15, False), (40, True)])
def test_episodes_count_by_whole_cohorts_and_not_as_they_end(present, counted):
    """A fifth end at once, and are worth 1. The others go on, and with gamma 0.8 are worth 5."""
    began, is_short = np.linspace(0, present, 1000, endpoint=False), np.arange(1000) % 5 == 4
    logged = episodes_of(began, np.where(is_short, 1, 50), present, is_short)
    returns, _ = of_episodes(*logged, 0.8, present * DAY, ends_are_logged=True)
    assert bool(len(returns)) == counted
    if counted:
        earned = returns.mean(known(0)).interval(0.95)
        assert earned.value == pytest.approx(4.2, abs=0.05) and earned.lower < 4.2 < earned.upper


def test_episodes_that_go_on_stand_for_those_that_the_log_cut_off():
    length = np.random.default_rng(0).integers(1, 60, 2000)
    logged = episodes_of(np.zeros(2000), length, 100, np.zeros(2000, bool))
    returns, _ = of_episodes(*logged, 0.8, 100 * DAY, ends_are_logged=True)
    assert returns.average(returns.value) == pytest.approx(5, abs=0.01)

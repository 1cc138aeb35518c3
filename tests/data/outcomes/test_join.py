from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from assay.core.errors import ConfigError, DataError
from assay.data.prepare.preparation import fingerprint
from assay.data.prepare.request import Window
from assay.data.setup import TooFewEpisodes
from assay.simulators.feeds import Feed
from assay.workflow.run import RunInputs
from tests.data.tables import by_x, spec_of, write

START = datetime(2025, 3, 1, tzinfo=UTC)


def at(*hours):
    return [START + timedelta(hours=float(hour)) for hour in hours]


def decisions(*hours, **columns):
    count = len(hours)
    own = {"decision_id": range(count), "timestamp": at(*hours), "x": range(count), "action": ["a"] * count}
    return pa.table({name: list(values) for name, values in (own | columns).items() if values is not None})


def events(*rows, key="decision_id", window="72h", **options):
    """Each row is an id, an hour, a reward and perhaps the event's own id."""
    ids, hours, rewards, *own = zip(*rows, strict=True)
    table = {key: ids, "timestamp": at(*hours), "reward": rewards} | ({"outcome_id": own[0]} if own else {})
    return {"table_name": pa.table(table), "window": window, **({"id": "outcome_id"} if own else {}), **options}


def rewards(log):
    episodes = log.whole.load()
    return by_x(episodes, episodes.reward)


def test_only_events_in_the_window_count_and_each_once(prepared):
    outcomes = events(
        (0, 1, 5, "a"), (0, 1, 5, "a"), (0, 71, 2, "b"), (0, 73, 100, "c"), (0, -1, 50, "d"), (9, 1, 30, "e")
    )
    log = prepared(decisions(0, 0), outcomes=outcomes)
    counts = log.summary.outcomes
    assert rewards(log) == [7, 0]
    assert (counts.credited, counts.repeated, counts.late, counts.early, counts.unmatched) == (2, 1, 1, 1, 1)


@pytest.mark.parametrize(("how", "value"), [("sum", -9), ("max", -2), ("first", -4), ("count", 3)])
def test_totals_skip_missing_values_and_take_in_both_ends_of_the_window(prepared, how, value):
    outcomes = events((0, 0, None), (0, 0, -3.0), (0, 0, -4.0), (0, 2, np.nan), (0, 72, -2.0), values={"reward": how})
    assert rewards(prepared(decisions(0, 0), outcomes=outcomes)) == [value, 0]


@pytest.mark.parametrize("has_ids", [True, False])
def test_an_event_goes_to_its_units_latest_decision(prepared, has_ids):
    random = np.random.default_rng(0)
    unit, hour = random.integers(8, size=60), random.permutation(200)[:60]
    rows = list(zip(random.integers(10, size=300), random.integers(220, size=300), random.random(300), strict=True))
    due, early = np.zeros(60), 0
    for whose, when, value in rows:
        before = np.flatnonzero((unit == whose) & (hour <= when))
        early += whose in unit and not len(before)
        if len(before) and when - hour[latest := before[hour[before].argmax()]] <= 10:
            due[latest] += value
    table = decisions(*hour, unit_id=unit, **({} if has_ids else {"decision_id": None}))
    log = prepared(table, outcomes=events(*rows, key="unit_id", match="unit_id", window="10h"))
    assert rewards(log) == pytest.approx(due)
    assert log.summary.outcomes.early == early > 0


def test_no_event_is_credited_to_two_decisions_of_one_moment(prepared):
    outcomes = events(("u", 1, 5), key="unit_id", match="unit_id")
    assert rewards(prepared(decisions(0, 0, unit_id="uu"), outcomes=outcomes)) == [0, 5]
    with pytest.raises(DataError, match="two decisions at one time"):
        prepared(decisions(0, 0, unit_id="uu", decision_id=None), outcomes=outcomes)


def test_files_may_write_ids_and_times_differently(prepared, tmp_path):
    write(decisions(0, 0, decision_id=["007", "12"]), tmp_path / "decisions.csv")
    times = ["2025-03-01T02:30:00+02:00", "2025-03-01T02:30:00-01:00", "2025-03-01T01:00:00+02:00"]
    write({"request": [7.0, 12.0, 12.0], "timestamp": times, "spend": [3, 4, 5]}, tmp_path / "events.jsonl")
    values = {"spend": "sum", "orders": "count"}
    outcomes = {"table_name": tmp_path / "events.jsonl", "match_column": "request", "window": "1h", "values": values}
    reward = {"custom_reward_expression": "spend - 0.5 * orders"}
    log = prepared(tmp_path / "decisions.csv", ["*"], outcomes=outcomes, reward=reward, keep=("orders",))
    assert rewards(log) == [2.5, 0]
    assert (log.schema.numeric, log.summary.outcomes.late, log.summary.outcomes.early) == (["x"], 1, 1)


def test_a_period_sees_nothing_after_it_and_open_decisions_wait(prepared):
    table, window = decisions(0, 5, 9, 12), Window(None, *at(10))
    known, later = [(0, 1, 1), (1, 6, 2), (2, 9.5, 3)], [(0, 11, 9), (3, 12, 9), (77, 10, 9)]
    logs = [prepared(table, outcomes=events(*rows, window="2h"), window=window) for rows in (known, known + later)]
    assert rewards(logs[0]) == [1, 2]
    assert logs[0].summary.outcomes.waiting == 1
    assert (logs[0].summary, logs[0].fingerprint) == (logs[1].summary, logs[1].fingerprint)


def test_a_plain_run_goes_by_the_clock_and_finds_its_rows_again_in_grown_tables(prepared):
    now = (datetime.now(UTC) - START) / timedelta(hours=1)
    log = prepared(decisions(now - 5, now - 0.5), outcomes=events((0, now - 4.5, 1), window="1h"))
    assert (rewards(log), log.summary.outcomes.waiting) == ([1], 1)
    grown = spec_of(
        decisions(now - 5, now - 0.5, now + 1), outcomes=events((0, now - 4.5, 1), (1, now + 0.1, 1), window="1h")
    )
    assert fingerprint(grown, RunInputs().window_of(log)) == log.fingerprint


def test_the_last_decisions_of_an_old_export_wait_if_they_lack_outcomes(prepared):
    table, came = Feed(days=10, mean_delay=1).tables()
    log = prepared(table, ["keen"], outcomes={"table_name": came, "window": "3d"})
    assert log.summary.outcomes.waiting == pytest.approx(3000, rel=0.05)
    assert not log.summary.feed.gaps


@pytest.mark.parametrize(("episodes", "waiting"), [(30, 2), (3, 1)])
def test_an_open_episode_waits_whole_unless_that_would_select_those_that_ended(prepared, episodes, waiting):
    table = decisions(*[0, 1] * (episodes - 1), 0, 9, mdp_id=np.repeat(range(episodes), 2))
    log = prepared(table, outcomes=events((0, 1, 1), window="2h", until=at(10)[0]), episode_end="terminal")
    assert (log.summary.outcomes.waiting, log.summary.terminals) == (waiting, episodes - 1)


@pytest.mark.parametrize(
    ("table", "outcomes", "features", "error", "words"),
    [
        (decisions(0), events((0, 1, np.inf)), ["x"], DataError, "outcomes: 'reward' is infinite"),
        (decisions(0), events((0, 1, "much")), ["x"], DataError, "outcomes: 'reward' is no plain number"),
        (decisions(0), events((0, 1, 1), values={"rewrd": "sum"}), ["x"], ConfigError, "Did you mean 'reward'"),
        (decisions(0), events((0, 1, 1)), ["reward"], ConfigError, "one of outcomes.values"),
        (decisions(0, reward=[1]), events((0, 1, 1)), ["x"], ConfigError, "has 'reward' already"),
        (decisions(0, decision_id=None), events((0, 1, 1)), ["x"], ConfigError, "columns.decision_id"),
        (decisions(0), events((0, 1, 1), until=at(5)[0]), ["x"], TooFewEpisodes, "1 waiting"),
    ],
)
def test_refusals_name_their_cause(prepared, table, outcomes, features, error, words):
    with pytest.raises(error, match=words):
        prepared(table, features, outcomes=outcomes)

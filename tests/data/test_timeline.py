from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay.core.errors import ConfigError, DataError
from assay.data.prepare.request import Window
from assay.data.setup import TooFewEpisodes
from tests.data.tables import as_plain, by_x, episode_columns, next_x, prepare_in, shuffled, single_rows

START = datetime(2025, 1, 1, tzinfo=UTC)


def days(*numbers):
    return [START + timedelta(days=number) for number in numbers]


def test_shuffled_episodes_of_1_3_and_5_rows(prepared):
    log = prepared(shuffled(episode_columns([1, 3, 5])), gamma=0.5)
    summary, episodes = log.summary, log.whole.load()
    assert (summary.rows, summary.episodes, summary.terminals, summary.logged_value) == (9, 3, 3, 1.5625)
    assert episodes.returns(0.5).mean() == 1.5625
    assert next_x(episodes) == {0: "ended", 10: 11, 11: 12, 12: "ended", 20: 21, 21: 22, 22: 23, 23: 24, 24: "ended"}
    assert summary.warnings == []


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(1, 6), st.booleans()), min_size=1, max_size=12), st.integers(0, 99))
def test_each_row_leads_to_the_next_of_its_episode_in_any_file_order(tmp_path_factory, shapes, seed):
    table = episode_columns([length for length, _ in shapes])
    table["terminal"] = [last and shapes[e][1] for last, e in zip(table["terminal"], table["mdp_id"], strict=True)]
    expected = {}
    for episode, (length, ended) in enumerate(shapes):
        expected |= {10 * episode + step: 10 * episode + step + 1 for step in range(length - 1)}
        expected[10 * episode + length - 1] = "ended" if ended else "cut off"
    one, other = (prepare_in(tmp_path_factory.mktemp("log"), rows) for rows in (table, shuffled(table, seed)))
    assert next_x(one.whole.load()) == expected
    np.testing.assert_equal(as_plain(one.whole.load()), as_plain(other.whole.load()))
    assert (one.summary, one.fingerprint) == (other.summary, other.fingerprint)


def test_a_repeated_step_is_refused_by_its_key(prepared):
    table = pa.table(episode_columns())
    with pytest.raises(DataError, match=r"\(mdp_id, sequence_number\) is duplicated.*episode '2', sequence_number 1"):
        prepared(pa.concat_tables([table, table.slice(5, 1)]))


def test_a_row_after_a_terminal_one_is_refused_by_its_episode(prepared):
    with pytest.raises(DataError, match=r"after the terminal one.*1 episode: '1'"):
        prepared(episode_columns([1, 3], terminal=[True, False, True, False]))


def test_steps_stored_as_text_go_by_number(prepared):
    log = prepared(episode_columns([2], sequence_number=["10", "9"], terminal=[True, False]))
    assert next_x(log.whole.load()) == {1: 0, 0: "ended"}


def test_steps_too_large_for_a_double_stay_apart(prepared):
    nanoseconds = [1_700_000_000_000_000_001, 1_700_000_000_000_000_000]
    log = prepared(episode_columns([2], sequence_number=nanoseconds, terminal=[True, False]))
    assert next_x(log.whole.load()) == {1: 0, 0: "ended"}


def test_without_steps_rows_go_by_time_and_without_either_they_are_refused(prepared):
    table = episode_columns([2], sequence_number=None, terminal=None)
    assert next_x(prepared(table | {"timestamp": days(5, 2)}, episode_end="terminal").whole.load()) == {
        1: 0,
        0: "ended",
    }
    with pytest.raises(DataError, match=r"nothing gives their order.*unit_id"):
        prepared(table)


@pytest.mark.parametrize("more", [{}, {"next_x": [1.0, None]}], ids=["plain", "next states copied from the next row"])
def test_episodes_with_no_stated_end_are_refused_until_episode_end_decides(prepared, more):
    table, columns = episode_columns([2], terminal=None, **more), {"next_state_features": "next_*" if more else ""}
    with pytest.raises(DataError, match=r"follows the last row of 1 episode: '0'.*episode_end"):
        prepared(table, columns=columns)
    for episode_end, last in (("terminal", "ended"), ("cutoff", "cut off")):
        assert next_x(prepared(table, columns=columns, episode_end=episode_end).whole.load()) == {0: 1, 1: last}


def test_no_end_is_asked_for_where_nothing_depends_on_it(prepared):
    assert prepared(episode_columns([2], terminal=None), gamma=0).summary.ends_unstated
    assert not prepared(episode_columns([1, 1], terminal=None)).summary.ends_unstated


def test_a_filter_that_takes_steps_out_of_episodes_is_refused_until_filter_gaps_decides(prepared):
    table = episode_columns([4, 3, 2], terminal=None)
    options = {"row_filter": "x NOT IN (1, 12, 20)", "episode_end": "terminal"}
    with pytest.raises(DataError, match=r"takes steps out of 2 episodes: '0', '1'.*filter_gaps"):
        prepared(table, **options)
    joined, cut = (prepared(table, filter_gaps=gaps, **options).whole.load() for gaps in ("join", "cut"))
    assert next_x(joined) == {0: 2, 2: 3, 3: "ended", 10: 11, 11: "ended", 21: "ended"}
    assert next_x(cut) == {0: "cut off", 2: 3, 3: "ended", 10: 11, 11: "cut off", 21: "ended"}
    assert by_x(cut, cut.is_start[cut.episode]) == [True, False, False, True, True, True]
    assert len(set(cut.unit)) == 3


def test_a_filter_of_first_rows_last_rows_or_old_versions_of_a_row_leaves_no_gap(prepared):
    table = pa.table(episode_columns([4], is_current=[True] * 4))
    old = table[1:3].drop_columns("is_current").append_column("is_current", [[False] * 2])
    log = prepared(pa.concat_tables([table, old]), row_filter="is_current AND x IN (1, 2)")
    assert next_x(log.whole.load()) == {1: 2, 2: "cut off"}


def test_episode_end_beside_a_terminal_column_is_refused(prepared):
    with pytest.raises(ConfigError, match="episode_end is for tables with no terminal column"):
        prepared(episode_columns(), episode_end="cutoff")


def test_a_row_can_hold_its_own_next_state(prepared):
    table = episode_columns([2, 1], terminal=None, next_x=[1.0, 7.0, None])
    log = prepared(table, columns={"next_state_features": "next_*"})
    assert next_x(log.whole.load()) == {0: 1, 1: 7, 10: "ended"}
    lone = prepared(single_rows(2, next_x=[5.0, None]), ["*"], columns={"next_state_features": "next_*"})
    assert (lone.schema.numeric, lone.schema.sequential) == (["x"], True)
    assert next_x(lone.whole.load()) == {0: 5, 10: "ended"}


def test_a_given_next_state_wins_over_a_gap_and_the_gap_is_reported(prepared):
    log = prepared(episode_columns([2], next_x=[0.5, None]), columns={"next_state_features": "next_*"})
    assert next_x(log.whole.load()) == {0: 0.5, 1: "ended"}
    assert "gaps" in log.summary.warnings[0]


def test_discounting_by_time(prepared):
    table = episode_columns([3], timestamp=days(0, 1, 3))
    log = prepared(table, discount_by_time=True, time_unit=86_400.0)
    episodes = log.whole.load()
    assert by_x(episodes, episodes.elapsed)[:2] == [1, 2]
    assert log.summary.logged_value == episodes.returns(0.5)[0] == 1 + 0.5 + 0.125
    with pytest.raises(DataError, match="Time runs backward after 1 row: episode '0', sequence_number 1"):
        prepared(table | {"timestamp": days(0, 3, 1)}, discount_by_time=True)


def test_a_window_cuts_episodes_off_and_counts_what_it_leaves_out(prepared):
    table = episode_columns([3, 3], timestamp=days(0, 1, 2, 2, 3, 4), reward=[1, 1, 1, 1, 1, None], terminal=None)
    log = prepared(table, window=Window(*days(1, 4)), episode_end="terminal")
    episodes = log.whole.load()
    assert next_x(episodes) == {1: 2, 2: "ended", 10: 11, 11: "cut off"}
    assert by_x(episodes, episodes.is_start[episodes.episode]) == [False, False, True, True]
    assert (log.summary.logged_value, log.summary.dropped) == (1.5, {"before the window": 1, "after the window": 1})
    with pytest.raises(TooFewEpisodes, match="6 before the window"):
        prepared(table, window=Window(*days(8, 9)))


def test_an_episode_belongs_to_one_unit(prepared):
    with pytest.raises(DataError, match="'unit_id' changes within 1 episode: '1'"):
        prepared(episode_columns([1, 2], unit_id=["a", "a", "b"]))


def test_a_sequential_model_on_single_rows_is_warned_of(prepared):
    assert "only immediate rewards count" in prepared(single_rows()).summary.warnings[0]
    assert prepared(single_rows(), gamma=0).summary.warnings == []

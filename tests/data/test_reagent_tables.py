"""Tables in the forms that ReAgent writes, before and after its timeline step."""

import bz2
import json
from functools import partial

import numpy as np
import pyarrow as pa
import pytest

from assay.core.errors import DataError
from tests.data.tables import shuffled

FEATURES = pa.map_(pa.int64(), pa.float64())


def following(log):
    """By feature 0 of each row: that of its next state, or why there is none."""
    episodes = log.whole.load()
    first = episodes.states.numeric["0"]
    ends = np.where(episodes.terminal, "ended", "cut off")
    return {first[row]: first[to] if to >= 0 else ends[row] for row, to in enumerate(episodes.next_state)}


def log_table(**changes):
    return shuffled(
        {
            "ds": ["2019-01-01"] * 3,
            "mdp_id": ["e"] * 3,
            "sequence_number": [10, 20, 40],
            "state_features": pa.array([{0: 1.0, 12: 5.0}, {0: 2.0}, {0: 3.0}], FEATURES),
            "action": ["0", "1", "0"],
            "action_probability": [0.5] * 3,
            "reward": [1.0] * 3,
            "metrics": pa.array([{"click": 1.0}, {}, {"click": 4.0}], pa.map_(pa.string(), pa.float64())),
            "possible_actions": [["0", "1"]] * 3,
        }
        | changes
    )


def json_lines(path, rows):
    path.write_bytes(bz2.compress("\n".join(map(json.dumps, rows)).encode()))
    return path


def test_a_log_table_needs_no_roles_named(prepared):
    prepared = partial(prepared, episode_end="terminal")
    log = prepared(log_table(), None)
    assert (log.schema.numeric, log.schema.actions) == (["0", "12"], ["0", "1"])
    assert following(log) == {1: 2, 2: 3, 3: "ended"}
    np.testing.assert_equal(log.whole.load().states.numeric["12"], [5, np.nan, np.nan])
    assert prepared(log_table(), [12]).schema.numeric == ["12"]
    assert prepared(log_table(), None, reward={"metric_reward_values": {"click": 2}}).summary.logged_value == 4


def test_a_last_row_with_no_possible_actions_marks_the_end(prepared):
    log = prepared(log_table(possible_actions=[["0", "1"], ["0", "1"], []]), None, episode_end="cutoff")
    assert following(log) == {1: 2, 2: "ended"}
    assert list(log.summary.dropped.values()) == [1]
    assert following(prepared(log_table(possible_actions=[["0", "1"], ["0", "1"], []]), None)) == following(log)


def test_a_timeline_table(prepared):
    table = log_table(
        next_state_features=pa.array([{0: 2.0}, {0: 3.0}, {}], FEATURES),
        next_action=["1", "0", ""],
        possible_next_actions=[["0", "1"], ["0", "1"], []],
        time_diff=[10, 20, 0],
    )
    log = prepared(table, None, discount_by_time=True, time_unit=10.0)
    assert following(log) == {1: 2, 2: 3, 3: "ended"}
    assert (log.summary.logged_value, log.summary.warnings) == (1 + 0.5 + 0.125, [])


def test_a_timeline_of_several_steps_is_refused(prepared):
    table = log_table(next_state_features=pa.array([[{0: 2.0}]] * 3, pa.list_(FEATURES)))
    with pytest.raises(DataError, match="multi_steps"):
        prepared(table, None)


def test_continuous_json_lines_whose_last_rows_have_a_next_state(prepared, tmp_path):
    rows = [
        {"mdp_id": "7", "sequence_number": step, "state_features": {"0": step + 0.5, "1": 1}, "action": {"3": -step}}
        | {"reward": -1.0, "next_state_features": {"0": step + 1.5, "1": 1}, "next_action": {"3": 0}, "time_diff": 1}
        for step in (1, 0)
    ]
    log = prepared(json_lines(tmp_path / "log.json.bz2", rows), None, kind="continuous")
    assert (log.summary.rows, log.summary.episodes, log.summary.terminals, log.schema.actions) == (2, 1, 0, ["3"])
    assert following(log) == {0.5: 1.5, 1.5: 2.5}


def test_parametric_json_lines_with_sparse_actions(prepared, tmp_path):
    both = [{"4": 1.0}, {"5": 1.0}]
    rows = [
        {"mdp_id": "7", "sequence_number": step, "state_features": {"0": step}, "action": both[step % 2], "reward": 1}
        | {"next_state_features": {"0": step + 1}, "possible_actions": both if step < 2 else []}
        | {"possible_next_actions": both if step < 1 else []}
        for step in range(3)
    ]
    log = prepared(json_lines(tmp_path / "log.json.bz2", rows), None, kind="parametric")
    assert following(log) == {0: 1, 1: "ended"}
    episodes = log.whole.load()
    assert episodes.action.tolist() == [0, 1]
    np.testing.assert_equal(episodes.states.candidates[0], [[1, np.nan], [np.nan, 1]])

"""Roles, actions and features, and the rows that break their rules."""

from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from assay.core.errors import ConfigError, DataError
from assay.data.actions.base import MOST_ACTIONS
from assay.data.columns.features import MOST_FEATURES, MOST_VECTOR_SIZE
from assay.data.columns.table import MOST_COLUMNS
from tests.data.tables import by_x, episode_columns, single_rows


@pytest.mark.parametrize("propensity", [0.0, -0.7, 1.3, None, np.nan])
def test_an_impossible_propensity_is_refused_with_column_count_and_rows(prepared, propensity):
    table = single_rows(4, action_probability=None, p=[0.5, propensity, 1.0, propensity])
    with pytest.raises(DataError, match=r"'p' is missing or not above 0 .* in 2 rows: row 2 has .*; row 4 has") as no:
        prepared(table, columns={"action_probability": "p"})
    assert no.value.exit_status == 2


def test_propensities_are_optional_and_a_density_may_pass_1(prepared):
    assert prepared(single_rows(action_probability=None)).whole.load().propensity is None
    assert not prepared(single_rows(), columns={"action_probability": ""}).schema.has_propensities
    log = prepared(single_rows(2, action=[0.1, 0.2], action_probability=[3.5, 0.5]), kind="continuous")
    assert log.summary.propensity_high == 3.5


def test_all_faults_are_reported_at_once(prepared):
    table = episode_columns([3], reward=[1, np.inf, 1], action=["a", "b", None], x=[-np.inf, 0, 1], terminal=[0, 0, 2])
    with pytest.raises(DataError) as refused:
        prepared(table)
    lines = str(refused.value).splitlines()
    assert [line.split()[0] for line in lines] == ["'reward'", "'terminal'", "'action'", "'x'"]
    assert "row 2 (episode 0) has 'inf'" in lines[0]


@pytest.mark.parametrize("column", ["mdp_id", "sequence_number"])
def test_a_row_that_cannot_be_placed_is_refused(prepared, column):
    with pytest.raises(DataError, match=f"'{column}' is missing in 1 row: row 2"):
        prepared(episode_columns([2], **{column: [0, None]}))


def test_constant_empty_and_huge_features_pass_as_they_are(prepared):
    table = single_rows(3, constant=[1, 1, 1], empty=[None] * 3, huge=[1.0, 1e30, 2.0])
    episodes = prepared(table, ["x", "constant", "empty", "huge"]).whole.load()
    assert np.isnan(episodes.states.numeric["empty"]).all()
    assert by_x(episodes, episodes.states.numeric["huge"]) == [1, 1e30, 2]


def test_close_seconds_and_large_ids_stay_distinct(prepared):
    times = [datetime.fromtimestamp(1_700_000_000 + offset, UTC) for offset in (0, 10)]
    table = single_rows(2, at=times, shop=[90_000_001, 90_000_002], price=[Decimal("1.25"), None], new=[True, False])
    episodes = prepared(table, ["x", "at", "shop", "price", "new"]).whole.load()
    found = {name: by_x(episodes, values) for name, values in episodes.states.numeric.items()}
    expected = {"at": [1.7e9, 1.7e9 + 10], "shop": [90_000_001, 90_000_002], "price": [1.25, np.nan], "new": [1, 0]}
    np.testing.assert_equal(found, expected | {"x": [0, 10]})


@pytest.mark.parametrize("action", [[0, 2, 3], [0.0, 2.0, 3.0], ["0", "2.0", " 3"]])
def test_actions_are_names(prepared, action):
    log = prepared(single_rows(3, action=action))
    assert log.schema.actions == ["0", "2", "3"]
    episodes = log.whole.load()
    assert by_x(episodes, episodes.action) == [0, 1, 2]


def test_the_model_says_whether_numbers_are_discrete_or_continuous(prepared):
    log = prepared(single_rows(3, action=[6.0, 8.0, 14.0]), kind="continuous", table_sample=100)
    assert (log.schema.action_low, log.schema.action_high) == ([6], [14])
    with pytest.raises(DataError, match="'action' is no plain number"):
        prepared(single_rows(), kind="continuous")
    with pytest.raises(ConfigError, match=r"takes discrete actions.* are continuous"):
        prepared(single_rows(2, action=[[0.5, 1.0], [1.0, 2.0]]))


def test_a_continuous_action_of_several_columns_keeps_their_order(prepared):
    log = prepared(single_rows(2, v=[1, 2], u=[3.5, 4]), kind="continuous", columns={"action": ["v", "u"]})
    assert log.schema.actions == ["v", "u"]
    episodes = log.whole.load()
    assert by_x(episodes, episodes.action) == [[1, 3.5], [2, 4]]


@pytest.mark.parametrize(
    "masks",
    [[["a"], ["b", "a"]], ["a", "a,b"], ['["a"]', '["a", "b"]'], ["['a']", "['a' 'b']"], ["{a}", "b|a"], ["a", "a; b"]],
)
def test_masks_are_lists_of_names_or_text(prepared, masks):
    episodes = prepared(single_rows(2, possible_actions=masks)).whole.load()
    assert by_x(episodes, episodes.states.allowed) == [[True, False], [True, True]]


def test_names_in_a_mask_may_hold_spaces_and_marks(prepared):
    names = ["free gift", "10% off, today", "crème"]
    masks = ["free gift", '["free gift", "10% off, today"]', '["cr\\u00e8me"]']
    episodes = prepared(single_rows(3, action=names, possible_actions=masks)).whole.load()
    assert by_x(episodes, episodes.states.allowed) == [[0, 0, 1], [1, 0, 1], [0, 1, 0]]


def test_a_mask_must_hold_the_logged_action_and_an_untried_one_is_reported(prepared):
    with pytest.raises(DataError, match=r"lacks the logged action in 1 row: row 2 has 'b is not in \[a\]'"):
        prepared(single_rows(2, possible_actions=[["a"], ["a"]]))
    log = prepared(single_rows(2, possible_actions=[["a", "c"], ["b"]]), gamma=0)
    assert log.schema.actions == ["a", "b"]
    assert log.summary.warnings[0].endswith("won't offer them: c.")


def test_candidates_are_lists_of_features(prepared):
    options = [[{"price": 1.0, "id": "p"}, {"price": 2.0, "id": "q"}], [{"price": 3.0, "id": "r"}]]
    log = prepared(single_rows(2, possible_actions=options, action=[options[0][1], options[1][0]]), kind="parametric")
    episodes = log.whole.load()
    assert (log.schema.actions, by_x(episodes, episodes.action)) == (["price"], [1, 0])
    assert by_x(episodes, episodes.states.candidates) == [[[1], [2]], [[3], [0]]]
    assert by_x(episodes, episodes.states.allowed) == [[True, True], [True, False]]
    assert "'id' is no number" in log.summary.warnings[-1]


def test_a_pattern_takes_in_no_role_and_no_part_of_the_reward(prepared):
    table = episode_columns(click=[1] * 9, z=["u"] * 9)
    schema = prepared(table, ["*"], reward={"custom_reward_expression": "2 * click"}).schema
    assert (schema.numeric, schema.categorical) == (["x"], ["z"])


def test_a_wrong_name_gets_a_suggestion(prepared):
    with pytest.raises(ConfigError, match=r"state_features: the table has no column 'spnd'. Did you mean 'spend'"):
        prepared(single_rows(spend=[1] * 4), ["spnd"])
    with pytest.raises(ConfigError, match=r"no column 'reward'.*Did you mean 'rewards'"):
        prepared(single_rows(reward=None, rewards=[1] * 4))
    with pytest.raises(ConfigError, match="must list the columns that a policy may see"):
        prepared(single_rows(), None)


def test_odd_column_names_stay_names(prepared):
    names = ['a"b', "it's; DROP TABLE t", "part", "episode", "a.b", "x*", "10", "日本"]
    table = single_rows(2, **{name: [i, i + 0.5] for i, name in enumerate(names)})
    episodes = prepared(table, ["x", *names]).whole.load()
    assert [by_x(episodes, episodes.states.numeric[name]) for name in names] == [[i, i + 0.5] for i in range(8)]


def test_a_feature_vector_has_one_length(prepared):
    log = prepared(single_rows(3, v=[[1, 2], None, [None, 4]]), ["x", "v"])
    episodes = log.whole.load()
    assert log.schema.vector_sizes == {"v": 2}
    np.testing.assert_equal(by_x(episodes, episodes.states.numeric["v"]), [[1, 2], [np.nan] * 2, [np.nan, 4]])
    with pytest.raises(DataError, match="'v' does not have 2 numbers in 1 row: row 3"):
        prepared(single_rows(3, v=[[1, 2], [3, 4], [5]]), ["v"])
    with pytest.raises(DataError, match="'v' holds list"):
        prepared(single_rows(1, v=[["a"]]), ["v"])


def test_limits_are_stated(prepared):
    with pytest.raises(DataError, match=f"more than {MOST_ACTIONS:,} different actions"):
        prepared(single_rows(MOST_ACTIONS + 1, action=np.arange(MOST_ACTIONS + 1)))
    with pytest.raises(DataError, match=f"the most is {MOST_VECTOR_SIZE:,}"):
        prepared(single_rows(1, v=[[0.0] * (MOST_VECTOR_SIZE + 1)]), ["v"])
    wide = pa.table(single_rows(1) | {f"f{i}": [0] for i in range(MOST_COLUMNS)})
    with pytest.raises(DataError, match=f"the most is {MOST_COLUMNS:,}"):
        prepared(wide)
    with pytest.raises(ConfigError, match=f"from 1 to {MOST_FEATURES:,}"):
        prepared(wide.select(range(MOST_FEATURES + 10)), ["f*"])


@pytest.mark.parametrize("actions", [[row % 120 + 0.5 for row in range(600)], [f"r{row}" for row in range(600)]])
def test_continuous_values_and_ids_are_not_taken_for_hundreds_of_actions(prepared, actions):
    with pytest.raises(DataError, match=r"different values in 600 rows.*IQL"):
        prepared(single_rows(600, action=actions))


def test_a_catalogue_whose_names_recur_is_discrete(prepared):
    assert len(prepared(single_rows(600, action=[row % 120 for row in range(600)])).schema.actions) == 120

"""Rewards and filters in the user's own SQL."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from assay.core.errors import ConfigError, DataError
from assay.data.columns.expressions import evaluate_expression
from tests.data.tables import by_x, episode_columns, next_x, single_rows

METRICS = pa.array([{"spend": 4.0}, {}, {"spend": 1.0, "refund": 1.0}], pa.map_(pa.string(), pa.float64()))
TABLE = single_rows(3, reward=None, click=[1, 0, 1], left=[False, False, True], plan=["a", "it's", None])
TABLE |= {"metrics": METRICS, "net price": [3, 5, None]}


@pytest.mark.parametrize(
    ("options", "rewards"),
    [
        ({"custom_reward_expression": 'click - 5 * "left"'}, [1, 0, -4]),
        ({"custom_reward_expression": "CLICK / 2 -- half"}, [0.5, 0, 0.5]),
        ({"custom_reward_expression": "click > 0;"}, [1, 0, 1]),
        ({"custom_reward_expression": "CASE WHEN plan = 'it''s' THEN 2 ELSE ln(1) END"}, [0, 2, 0]),
        ({"custom_reward_expression": "coalesce(\"net price\", 0) + coalesce(metrics['spend'], 0)"}, [7, 5, 1]),
        ({"metric_reward_values": {"click": 1, "left": -5}}, [1, 0, -4]),
        ({"metric_reward_values": {"spend": 0.5, "refund": -2}}, [2, 0, -1.5]),
    ],
)
def test_rewards_from_columns(prepared, options, rewards):
    episodes = prepared(TABLE, reward=options).whole.load()
    assert by_x(episodes, episodes.reward) == rewards


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("(SELECT max(click) FROM t)", "no subquery"),
        ("click IN (FROM 'log.csv')", "no subquery|not valid SQL"),
        ("click IN other", "no subquery|no column"),
        ("length(read_text('log.csv'))", "can't call the function 'read_text'"),
        ("getenv('HOME')", "can't call"),
        ("1; COPY t TO 'copy.csv'", "2 statements"),
        ("1) FROM t --", "not valid SQL"),
        ("sum(click) OVER ()", "no subquery|can't call"),
        ("random()", "can't call"),
        ("clik", "Did you mean 'click'"),
        ("metrics['spnd']", "Did you mean 'spend'"),
        ("plan", "must be a number"),
        ("'open", "quote left open"),
        ("", "one SQL expression"),
        pytest.param("(" * 4000 + "1" + ")" * 4000, "nests too deeply|not valid SQL", id="deep"),
        pytest.param("+".join(["click"] * 1500), "nests too deeply", id="chain"),
        pytest.param("1" * 10_001, "longer than 10,000", id="long"),
    ],
)
def test_an_expression_reaches_the_rows_columns_and_nothing_else(prepared, expression, message):
    with pytest.raises(ConfigError, match=message) as refused:
        prepared(TABLE, reward={"custom_reward_expression": expression})
    assert "custom_reward_expression" in str(refused.value)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("1 / click", "'1 / click' is a reward that is missing.* row 2"),
        pytest.param(
            "ln(click)",
            r"'ln\(click\)' is a reward that is missing.* row 2",
            marks=pytest.mark.skipif(duckdb.__version__.startswith("1."), reason="it refuses ln(0) itself"),
        ),
        ('"net price"', "row 3 has nothing.*coalesce"),
        ("plan + 1", "custom_reward_expression can't be computed"),
    ],
)
def test_a_reward_that_cannot_be_computed_is_refused(prepared, expression, message):
    with pytest.raises(DataError, match=message):
        prepared(TABLE, reward={"custom_reward_expression": expression})


def test_a_filter_comes_before_the_checks_and_its_rows_are_counted(prepared):
    log = prepared(episode_columns([3, 1], reward=[1, None, 1, np.inf]), row_filter="reward < 9", filter_gaps="join")
    assert next_x(log.whole.load()) == {0: 2, 2: "ended"}
    assert log.summary.dropped == {"not passing row_filter": 2}
    with pytest.raises(ConfigError, match=r"row_filter gives .* must be true or false"):
        prepared(single_rows(), row_filter="x")


def test_a_filter_can_leave_out_the_rows_that_a_reward_fails_on(prepared):
    table = single_rows(2, amount=["3", "n/a"])
    log = prepared(table, row_filter="amount <> 'n/a'", reward={"custom_reward_expression": "CAST(amount AS DOUBLE)"})
    assert log.summary.logged_value == 3


def test_an_expression_over_arrays():
    columns = {"spend": np.array([1.0, np.nan, 9.0]), "plan": np.array(["a", "", "b"], object)}
    assert evaluate_expression("spend > 2", columns, "rule").tolist() == [False, False, True]
    assert evaluate_expression("upper(plan)", columns, "rule").tolist() == ["A", "", "B"]

import numpy as np
import pytest

from assay.core.errors import ConfigError, DataError
from tests.data.tables import by_x, single_rows, spec_of


def arms(actions, **changes):
    return single_rows(len(actions), action=list(actions), action_probability=None, **changes)


def propensities(log):
    episodes = log.whole.load()
    return by_x(episodes, episodes.propensity)


@pytest.mark.parametrize(
    ("split", "due"),
    [
        ({"a": 0.5, "b": 0.25, "c": 0.25}, [0.5, 0.25, 0.25]),
        ({"a": 50, "b": 25, "c": 25, "retired": 0}, [0.5, 0.25, 0.25]),
        ({"a": "50%", "b": "1/4", "c": 0.25}, [0.5, 0.25, 0.25]),
        ({"a": 0.33, "b": 0.33, "c": 0.33}, [1 / 3] * 3),
        ("uniform", [1 / 3] * 3),
    ],
)
def test_a_split_gives_each_row_its_actions_share(prepared, split, due):
    log = prepared(arms("abcd"), traffic_split=split, row_filter="action <> 'd'")
    assert log.schema.has_propensities
    np.testing.assert_allclose(propensities(log), due)


def test_the_allowed_actions_divide_a_rows_traffic(prepared):
    table = arms("abc", possible_actions=[["a", "b", "c"], ["a", "b", "b"], ["c"]])
    np.testing.assert_allclose(propensities(prepared(table, traffic_split="uniform")), [1 / 3, 1 / 2, 1])
    stated = prepared(table, traffic_split={"a": 0.6, "b": 0.2, "c": 0.2})
    np.testing.assert_allclose(propensities(stated), [0.6, 0.25, 1])


def test_candidates_can_only_be_even_and_a_continuous_action_has_no_split(prepared):
    table = arms([[1.0], [2.0]], possible_actions=[[[1.0], [2.0]], [[0.0], [1.0], [2.0], [3.0]]])
    assert propensities(prepared(table, kind="parametric", traffic_split="uniform")) == [0.5, 0.25]
    with pytest.raises(ConfigError, match="no names"):
        prepared(table, kind="parametric", traffic_split={"a": 1})
    with pytest.raises(ConfigError, match="density"):
        prepared(arms([0.5, 1.5]), kind="continuous", traffic_split="uniform")


@pytest.mark.parametrize(
    "split", [{"a": 0.5, "b": 0.3}, {"a": 1, "b": 2}, {"a": 1.5, "b": -0.5}, {}, "even", {"a": True}]
)
def test_shares_that_are_no_split_are_refused(split):
    with pytest.raises(ConfigError, match="traffic_split"):
        spec_of("log.csv", traffic_split=split)


def test_a_split_must_name_the_logged_actions_and_no_column_may_contradict_it(prepared):
    table = arms(["control", "offer"] * 50)
    with pytest.raises(DataError, match=r"no share to 'control'.*'Control'"):
        prepared(table, traffic_split={"Control": 0.5, "offer": 0.5})
    with pytest.raises(DataError, match=r"'sms' 20%.* none of 100 rows"):
        prepared(table, traffic_split={"control": 0.4, "offer": 0.4, "sms": 0.2})
    with pytest.raises(ConfigError, match="action_probability"):
        prepared(single_rows(), traffic_split="uniform")

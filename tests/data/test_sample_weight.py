import numpy as np
import pytest

from assay.core.errors import ConfigError, DataError
from tests.data.tables import episode_columns, single_rows

NAMED = {"columns": {"sample_weight": "w"}}


def test_weights_count_in_the_logs_figures_and_only_where_they_are_named(prepared):
    table = single_rows(3, reward=[1.0, 0.0, 9.0], w=[1, 3, 0])
    log = prepared(table, ["*"], table_sample=100, **NAMED)
    assert (log.summary.logged_value, log.summary.decisions, log.schema.numeric) == (0.25, 4, ["x"])
    assert (log.train.rewards.mean, list(log.summary.dropped.values())) == (0.25, [1])
    assert prepared(single_rows(2, sample_weight=[1, 3])).whole.load().sample_weight is None


@pytest.mark.parametrize("weight", [-1.0, None, np.inf])
def test_a_weight_that_is_no_number_of_decisions_is_refused(prepared, weight):
    with pytest.raises(DataError, match=r"'w' is missing or not a number.*row 2"):
        prepared(single_rows(2, w=[1.0, weight]), **NAMED)


def test_an_episode_has_one_weight(prepared):
    assert prepared(episode_columns([1, 2], w=[1, 3, 3]), **NAMED).summary.logged_value == (1 + 3 * 1.5) / 4
    with pytest.raises(DataError, match="'w' changes within 1 episode: '1'"):
        prepared(episode_columns([1, 2], w=[1, 3, 0]), **NAMED)


def test_counts_are_split_as_the_decisions_that_they_merge(prepared):
    cells = single_rows(4, x=[0] * 4, action=list("aabb"), reward=[0, 1, 0, 1], w=[900, 100, 700, 300], row=range(4))
    log = prepared(cells, weights_are_counts=True, **NAMED)
    test = log.test.load()
    assert (log.summary.rows, log.summary.logged_value, test.sample_weight, test.groups) == (2000, 0.2, None, {})
    assert test.reward.mean() == pytest.approx(0.2, abs=0.06)
    with pytest.raises(DataError, match="seem to be means"):
        prepared(single_rows(2, reward=[0.1, 0.3], w=[1000, 1000]), weights_are_counts=True, **NAMED)
    with pytest.raises(ConfigError, match="merge decisions"):
        prepared(episode_columns([2], w=[2, 2]), weights_are_counts=True, **NAMED)

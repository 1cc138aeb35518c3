"""What follows a row is never guessed across a gap, or discounted away by mistake."""

import pyarrow as pa
import pytest

from assay.core.errors import DataError
from tests.data.tables import by_x, episode_columns, next_x

NEXT_STATES = {"next_state_features": "next_*"}


@pytest.mark.parametrize("cause", ["lost", "lost, with no step numbers", "filtered"])
def test_an_episode_is_cut_where_next_states_show_that_steps_are_missing(prepared, cause):
    table = pa.table(episode_columns([5, 2], next_x=[1.0, 2, 3, 4, None, 11, None]))
    if "no step" in cause:
        table = table.rename_columns({"sequence_number": "timestamp"})
    options = {"row_filter": "x <> 2"} if cause == "filtered" else {}

    log = prepared(table if options else table.take([0, 1, 3, 4, 5, 6]), columns=NEXT_STATES, **options)

    episodes = log.whole.load()
    assert next_x(episodes) == {0: 1, 1: 2, 3: 4, 4: "ended", 10: 11, 11: "ended"}
    assert by_x(episodes, episodes.is_start[episodes.episode]) == [True, True, False, False, True, True]
    assert (episodes.count, len(set(episodes.unit)), log.summary.logged_value) == (3, 2, 1.5)


def test_rows_that_were_no_decisions_may_still_be_joined(prepared):
    table = episode_columns([3], next_x=[1.0, 2, None])
    assert prepared(table, columns=NEXT_STATES, row_filter="x <> 1", filter_gaps="join").whole.load().count == 1


def test_a_unit_of_time_that_discounts_the_future_away_is_refused(prepared):
    table = episode_columns([2], timestamp=[1.7e9, 1.7e9 + 86_400])
    with pytest.raises(DataError, match=r"almost nothing.*time_diff_unit_length.*86400.*gamma to 0"):
        prepared(table, discount_by_time=True)
    assert prepared(table, discount_by_time=True, time_unit=86_400).summary.logged_value == 1.5
    assert prepared(table, discount_by_time=True, gamma=0).summary.logged_value == 1

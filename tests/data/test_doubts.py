"""Tables that can be read, but perhaps not as they were meant."""

from datetime import UTC, datetime

import pytest

from assay.core.errors import DataError
from assay.data.prepare import count_episodes
from assay.data.request import Window
from tests.data.tables import by_x, episode_columns, next_x, single_rows, spec_of

COMPOSED, DECOMPOSED = "caf\xe9", "cafe\u0301"
SERIALS = [45718.5, 45717.5]


@pytest.mark.parametrize(
    ("times", "form"), [(SERIALS, "spreadsheet's day numbers"), ([20250302, 20250301], "20250301")]
)
def test_day_numbers_put_rows_in_order_and_are_reported(prepared, times, form):
    log = prepared(episode_columns([2], sequence_number=None, terminal=[True, False], timestamp=times))
    assert next_x(log.whole.load()) == {1: 0, 0: "ended"}
    assert form in log.summary.warnings[0]


def test_day_numbers_are_refused_where_they_would_count_as_seconds(prepared, tmp_path):
    (path := tmp_path / "log.csv").write_text("mdp_id,timestamp,x,action,reward\n1,45717,0,a,1\n1,45719,1,a,1")
    for need in ({"discount_by_time": True}, {"split_by_time": {"eval_from": "2025-03-01", "test_from": "2025-03-02"}}):
        with pytest.raises(DataError, match="'timestamp' looks like a spreadsheet's day numbers"):
            prepared(path, **need)
    with pytest.raises(DataError, match=r"window needs the time.*day numbers"):
        count_episodes(spec_of(path), Window(None, datetime(2025, 3, 2, tzinfo=UTC)))
    as_steps = prepared(path, discount_by_time=True, columns={"sequence_number": "timestamp", "timestamp": ""})
    assert (as_steps.summary.logged_value, as_steps.time_unit) == (1.25, 1)


def test_seconds_from_a_start_of_ones_own_are_no_day_numbers(prepared):
    log = prepared(episode_columns([2], timestamp=[0, 50_000]), discount_by_time=True, time_unit=25_000)
    assert (log.summary.logged_value, log.summary.warnings) == (1.25, [])


@pytest.mark.parametrize(("cells", "doubtful"), [(["55", "1.412"], True), (["55", "1.412", "0.125"], False)])
def test_a_point_that_may_mark_thousands_is_reported(prepared, tmp_path, cells, doubtful):
    (path := tmp_path / "log.csv").write_text("\n".join(["x,action,reward", *(f"{cell},a,1" for cell in cells)]))
    log = prepared(path, gamma=0)
    assert sorted(log.whole.load().states.numeric["x"]) == sorted(map(float, cells))
    assert ["marks thousands" in text for text in log.summary.warnings] == [True] * doubtful


def test_names_that_are_written_as_words_keep_their_roles(prepared):
    table = episode_columns([2], possible_actions=["a", "a,b"], **{DECOMPOSED: [1, 2], "a b": [3, 3], "a_b": [4, 4]})
    worded = {name if name == "a_b" else name.replace("_", " ").title(): cells for name, cells in table.items()}
    log = prepared(worded, ["x", COMPOSED, "a_b", "a b"])
    episodes = log.whole.load()
    assert (log.summary.episodes, log.schema.has_propensities) == (1, True)
    assert by_x(episodes, episodes.states.allowed) == [[True, False], [True, True]]
    assert [episodes.states.numeric[name][0] for name in (COMPOSED, "a b", "a_b")] == [1, 3, 4]


def test_a_filters_text_that_the_column_spells_otherwise_is_reported(prepared):
    table, row_filter = single_rows(2, action="aa", shop=[DECOMPOSED, "bar"]), f"shop NOT IN ('{COMPOSED}', 'test')"
    [warning] = prepared(table, gamma=0, row_filter=row_filter).summary.warnings
    assert warning.startswith(r"'caf\xe9' and 'cafe\u0301' count as different: row_filter has the first")


def test_a_named_action_that_the_log_spells_otherwise_is_reported(prepared):
    [warning] = prepared(single_rows(2, action=[7, 7]), gamma=0, actions=("7.0",)).summary.warnings
    assert warning.startswith("The actions '7' and '7.0' count as different")


def test_an_action_that_only_the_other_splits_hold_is_reported(prepared):
    table = episode_columns([1, 1], action=["a", "new"], timestamp=[1.7e9, 1.8e9])
    log = prepared(table, gamma=0, split_by_time={"eval_from": "2025-01-01", "test_from": "2025-01-01"})
    [warning] = log.summary.warnings
    assert warning.startswith("The train split has no row of 1 logged action: new.")

"""Tables that can be read, but perhaps not as they were meant."""

from contextlib import nullcontext
from datetime import UTC, datetime

import pytest

from assay.core.errors import ConfigError, DataError
from assay.data.prepare.preparation import count_episodes
from assay.data.prepare.request import Window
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
    as_steps = prepared(
        path, discount_by_time=True, columns={"sequence_number": "timestamp", "timestamp": ""}, episode_end="terminal"
    )
    assert (as_steps.summary.logged_value, as_steps.time_unit) == (1.25, 1)


def test_seconds_from_a_start_of_ones_own_are_no_day_numbers(prepared):
    log = prepared(episode_columns([2], timestamp=[0, 50_000]), discount_by_time=True, time_unit=25_000)
    assert (log.summary.logged_value, log.summary.warnings) == (1.25, [])


def test_a_point_that_may_mark_thousands_is_refused_until_the_mark_is_stated(prepared, tmp_path):
    (path := tmp_path / "log.csv").write_text("x;action;reward\n1;a;899\n2;b;900\n3;b;1.788")
    with pytest.raises(DataError, match=r"'reward' has a point that may mark thousands.*row 3.*decimal_mark"):
        prepared(path)
    for mark, reward in ((",", 1788), (".", 1.788)):
        episodes = prepared(path, file_options={"decimal_mark": mark}).whole.load()
        assert by_x(episodes, episodes.reward) == [899, 900, reward]


@pytest.mark.parametrize(
    ("text", "options", "is_refused"),
    [
        ("x,action,reward\n55,a,1\n1.412,a,1", {}, True),
        ("x,action,reward\n1,1,1\n2,1.000,1", {}, True),
        ("x,cost,action,reward\n1,55,a,1\n2,1.412,a,1", {"row_filter": "cost > 9"}, True),
        ("x;action;reward\n2.500;a;1\n1.412;a;1", {}, True),
        ("x;action;reward\n2.500;a;0.5\n1.412;a;1", {}, False),
        ("x,action,reward\n2.500,a,1\n1.412,a,1", {}, False),
        ("x,action,reward\n55,a,1\n1.412,a,1\n0.125,a,1", {}, False),
        ("x,unused,action,reward\n1,55,a,1\n2,1.412,a,1", {}, False),
    ],
)
def test_the_mark_is_asked_for_only_where_a_column_that_is_read_is_unclear(
    prepared, tmp_path, text, options, is_refused
):
    (path := tmp_path / "log.csv").write_text(text)
    with pytest.raises(DataError, match="may mark thousands") if is_refused else nullcontext():
        assert prepared(path, **options).summary.rows == text.count("\n")


def test_names_that_are_written_as_words_keep_their_roles(prepared):
    table = episode_columns([2], possible_actions=["a", "a,b"], **{DECOMPOSED: [1, 2], "a b": [3, 3], "a_b": [4, 4]})
    worded = {name if name == "a_b" else name.replace("_", " ").title(): cells for name, cells in table.items()}
    log = prepared(worded, ["x", COMPOSED, "a_b", "a b"])
    episodes = log.whole.load()
    assert (log.summary.episodes, log.schema.has_propensities) == (1, True)
    assert by_x(episodes, episodes.states.allowed) == [[True, False], [True, True]]
    assert [episodes.states.numeric[name][0] for name in (COMPOSED, "a b", "a_b")] == [1, 3, 4]


@pytest.mark.parametrize(
    "test",
    [
        "status = 'refunded'",
        "'refunded' = status",
        "NOT (status <> 'refunded')",
        "status IN ('lost', 'refunded')",
        "status IS NOT DISTINCT FROM 'refunded'",
        "CASE status WHEN 'refunded' THEN true ELSE false END",
        "trim(status) = 'refunded'",
        "status LIKE 'refund%'",
        "starts_with(status, 'refund')",
    ],
)
def test_a_text_that_the_column_spells_otherwise_is_refused_with_both_spellings(prepared, test):
    table = single_rows(2, status=["Refunded", "paid"])

    def value(test, **options):
        reward = {"custom_reward_expression": f"CASE WHEN {test} THEN 0 ELSE reward END"}
        return prepared(table, reward=reward, **options).summary.logged_value

    with pytest.raises(DataError, match=r"'refund\w*%?' and 'Refunded' count as different.*exact_columns"):
        value(test)
    assert (value(test.replace("'refund", "'Refund")), value(test, exact_columns="status")) == (0.5, 1)


def test_a_filter_must_name_each_spelling_that_the_column_holds(prepared):
    table = single_rows(3, shop=[DECOMPOSED, COMPOSED, "bar"])
    with pytest.raises(DataError, match=r"'caf\\xe9' and 'cafe\\u0301'.*row_filter has the first"):
        prepared(table, row_filter=f"shop NOT IN ('{COMPOSED}', 'test')")
    with pytest.raises(DataError, match="'Bar' and 'bar'"):
        prepared(table, row_filter="lower(shop) <> 'Bar'")
    assert prepared(table, row_filter=f"shop NOT IN ('{COMPOSED}', '{DECOMPOSED}', 'test')").summary.rows == 1


def test_actions_that_look_alike_are_refused_until_they_are_joined_or_kept_apart(prepared):
    table = single_rows(4, action=["Email", "email", "Email", "sms"], possible_actions=["Email", "email"] * 2)
    table["possible_actions"][3] = "email|sms"
    with pytest.raises(DataError, match=r"""'Email' and 'email'.*action_aliases to {"email": "Email"}.*exact_col"""):
        prepared(table)
    joined = prepared(table, action_aliases={"email": "Email"})
    assert joined.summary.action_counts == {"Email": 3, "sms": 1}
    assert joined.whole.load().states.allowed[:, 0].all()
    assert prepared(table, exact_columns=["action"]).schema.actions == ["Email", "email", "sms"]
    with pytest.raises(ConfigError, match="for discrete actions"):
        prepared(single_rows(2, action=[1, 2]), kind="continuous", action_aliases={1: 2})


def test_so_is_an_action_that_only_a_mask_or_the_model_spells_otherwise(prepared):
    with pytest.raises(DataError, match="'A' and 'a'"):
        prepared(single_rows(2, possible_actions=["a,b", "A,b"]))
    table = single_rows(2, action=[7, 7])
    with pytest.raises(DataError, match=r"""'7' and '7.0'.*{"7": "7.0"}"""):
        prepared(table, actions=("7.0",))
    assert prepared(table, actions=("7.0",), action_aliases={"7": "7.0"}).summary.action_counts == {"7.0": 2}


def test_an_action_that_only_the_other_splits_hold_is_reported(prepared):
    table = episode_columns([1, 1], action=["a", "new"], timestamp=[1.7e9, 1.8e9])
    log = prepared(table, gamma=0, split_by_time={"eval_from": "2025-01-01", "test_from": "2025-01-01"})
    [warning] = log.summary.warnings
    assert warning.startswith("The train split has no row of 1 logged action: new.")

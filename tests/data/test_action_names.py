import numpy as np
import pandas as pd
import pytest

from assay.core.errors import DataError
from assay.data.actions.names import cells_by_column
from tests.data.tables import by_x, single_rows


def with_empty_control(rows=300, **changes):
    return single_rows(rows, **{"action": [None, "email", "sms"] * (rows // 3)} | changes)


def test_a_boolean_has_one_name_in_every_file_and_keeps_the_one_that_servers_know(prepared, tmp_path):
    frame = pd.DataFrame(single_rows(60, action=[True, False] * 30, possible_actions=["True,False"] * 60))
    frame.to_csv(csv := tmp_path / "log.csv", index=False)
    frame.to_parquet(parquet := tmp_path / "log.parquet")
    for table in (csv, parquet):
        assert prepared(table).schema.actions == ["false", "true"]
        kept = prepared(table, earlier_actions=("False", "True"))
        assert (kept.summary.action_counts, kept.train.load().states.allowed.all()) == ({"False": 30, "True": 30}, True)
    # Rows without ids stay in the splits that their names as text would give.
    as_text, as_booleans = prepared(csv, file_options={"text_columns": ["action"]}), prepared(csv)
    np.testing.assert_equal(as_text.test.load().row_number, as_booleans.test.load().row_number)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"action_aliases": {"": "control"}}, "control"),
        ({"action_aliases": {"": "control"}, "traffic_split": {"control": 0.4, "email": 0.3, "sms": 0.3}}, "control"),
        ({"traffic_split": {"": 0.4, "email": 0.3, "sms": 0.3}}, "(empty)"),
        ({"traffic_split": "uniform"}, "(empty)"),
    ],
)
def test_an_empty_cell_is_an_arm_where_the_config_says_so(prepared, options, name):
    log = prepared(with_empty_control(action_probability=None), **options)
    assert log.summary.action_counts == {name: 100, "email": 100, "sms": 100}


def test_propensities_tell_an_empty_arm_from_cells_that_were_lost(prepared):
    log = prepared(with_empty_control(action_probability=[1 / 3] * 300), gamma=0)
    assert "(empty)" in log.schema.actions and "action_aliases" in log.summary.warnings[0]
    for lost in (with_empty_control(), with_empty_control(action_probability=None)):
        with pytest.raises(DataError, match=r"missing in 100 rows.*action_aliases"):
            prepared(lost)
    with pytest.raises(DataError, match="missing in 1 row"):
        prepared(single_rows(99, action=[None, *"ab" * 49], action_probability=None), traffic_split="uniform")


def test_each_logged_combination_of_several_columns_is_an_action(prepared):
    table = single_rows(3, action=None, email=[True, False, True], off=[10.0, None, 2.5])
    with pytest.raises(DataError, match="'off' is missing"):
        prepared(table, columns={"action": ["email", "off"]})
    log = prepared(table, columns={"action": ["email", "off"]}, action_aliases={"": ""})
    names = by_x(episodes := log.whole.load(), np.take(log.schema.actions, episodes.action))
    assert names == ["email=true&off=10", "email=false&off=(empty)", "email=true&off=2.5"]
    assert cells_by_column(["email", "off"], names) == {"email": [True, False, True], "off": [10.0, None, 2.5]}

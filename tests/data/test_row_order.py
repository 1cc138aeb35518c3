import pyarrow as pa
import pytest

from assay.core.errors import ConfigError, DataError
from tests.data.tables import episode_columns, next_x, write

IN_ORDER = {"episodes_from_row_order": True}


def without_ids(lengths, **changes):
    return episode_columns(lengths, **{"mdp_id": None, "sequence_number": None} | changes)


def test_an_episode_runs_to_the_next_flag_and_only_on_request(prepared):
    table = without_ids([2, 2, 2], terminal=[0, 1, 0, 0, 0, 0], timeout=[0, 0, 0, 1, 0, 0])
    log = prepared(table, columns={"truncated": "timeout"}, **IN_ORDER)
    assert next_x(log.whole.load()) == {0: 1, 1: "ended", 10: 11, 11: "cut off", 20: 21, 21: "cut off"}
    assert prepared(table).summary.episodes == 6


def test_an_episode_keeps_its_split_as_others_come_and_go(prepared):
    table = pa.table(without_ids([3] * 200))
    early, late = (
        set(prepared(rows, **IN_ORDER).test.load().states.numeric["x"]) for rows in (table[:450], table[150:])
    )
    assert {x for x in early if x >= 500} == {x for x in late if x < 1500} != set()


def test_rows_whose_order_is_in_doubt_are_refused(prepared, tmp_path):
    with pytest.raises(DataError, match="'timestamp' runs backward in 1 row: row 3"):
        prepared(without_ids([3, 2], timestamp=[1, 3, 2, 0, 1]), **IN_ORDER)
    write(without_ids([2], terminal=[False, False]), tmp_path / "log/a.csv")
    write(without_ids([2]), tmp_path / "log/b.csv")
    with pytest.raises(DataError, match=r"open at the end of a file.*a\.csv"):
        prepared(tmp_path / "log", **IN_ORDER)
    for table, cause in ((episode_columns(), "'mdp_id' is one"), (without_ids([2], terminal=None), "needs a flag")):
        with pytest.raises(ConfigError, match=cause):
            prepared(table, **IN_ORDER)

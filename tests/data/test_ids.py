"""Ids of decisions, and the columns that could name a group."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from assay.core.errors import DataError
from tests.data.tables import as_plain, by_x, episode_columns, shuffled, single_rows

NAMED = {"decision_id": "event"}


@pytest.mark.parametrize("rows", [single_rows(60), episode_columns([1, 2, 3] * 10)], ids=["single", "episodes"])
def test_copies_of_a_decision_count_once(prepared, rows):
    clean = pa.table(rows | {"event": [f"e{i}" for i in range(60)], "loaded": [0.5] * 60})
    copies = clean[:25].drop_columns("loaded").append_column("loaded", [[1.5] * 25])
    once = prepared(clean, columns=NAMED)
    twice = prepared(shuffled(pa.concat_tables([clean, copies, copies[:5]])), columns=NAMED)
    assert list(twice.summary.dropped.values()) == [30]
    assert twice.summary.role_columns["decision_id"] == "event"
    assert sorted(twice.whole.load().columns["event"]) == sorted(clean["event"].to_pylist())
    np.testing.assert_equal(as_plain(twice.test.load()), as_plain(once.test.load()))


def test_different_rows_with_one_id_are_refused_until_a_filter_keeps_one(prepared):
    table = single_rows(3, event=[7, 8, 7], x=[0, 1, 0], reward=[0, 1, 5], is_latest=[False, True, True])
    with pytest.raises(DataError, match=r"rows 1, 3 have '7' and differ in 'reward'\..*row_filter"):
        prepared(table, columns=NAMED)
    assert prepared(table, columns=NAMED, row_filter="is_latest").summary.rows == 2


def test_an_id_that_is_missing_or_in_two_tables_is_refused(prepared):
    with pytest.raises(DataError, match="'event' is missing in 1 row: row 2"):
        prepared(single_rows(2, event=[1, None]), columns=NAMED)
    with pytest.raises(DataError, match="both hold the decision '2'"):
        prepared(single_rows(2, event=[1, 2]), columns=NAMED, test_table=pa.table(single_rows(2, event=[2, 3])))


def test_the_id_splits_the_rows_only_where_it_is_named(prepared):
    table = single_rows(100, decision_id=range(100), other=range(100))

    def tested(features, **columns):
        log = prepared(table, features, columns=columns)
        return log.split_rule.key, sorted(log.test.load().states.numeric["x"])

    named = tested(["x"], decision_id="decision_id")
    assert named == tested(["x", "other"], decision_id="decision_id") == (["decision_id"], named[1])
    assert tested(["x"]) == (["x", "action"], sorted(prepared(single_rows(100)).test.load().states.numeric["x"]))


@pytest.mark.parametrize("write", [pq.write_table, pyarrow.csv.write_csv])
def test_unused_columns_are_kept_as_hashes_and_rows_by_their_numbers(prepared, tmp_path, write):
    unused = {f"answer{i}": [0, 1, 0, 1] for i in range(30)} | {
        "price": [1, 2, 2.5, 3],
        "country": ["de"] * 4,
        "school": ["north", "south", None, "north"],
        "hh_id": [7.0, 7.0, None, 9.0],
    }
    table = pa.table(single_rows(4, **unused))
    (folder := tmp_path / "log").mkdir()
    for start in (0, 2):
        write(table[start : start + 2], folder / f"{start}.{'pq' if write is pq.write_table else 'csv'}")
    episodes = prepared(folder).whole.load()
    assert list(episodes.groups) == ["hh_id", "school", *(f"answer{i}" for i in range(14))]
    first, second, missing, other = by_x(episodes, episodes.groups["hh_id"])
    assert (first, missing) == (second, -1) and other != first > 2**32
    assert by_x(episodes, episodes.row_number) == [1, 2, 3, 4]
    chosen = episodes.select(episodes.row_number == 4)
    assert (chosen.row_number.tolist(), chosen.groups["hh_id"].tolist()) == ([4], [other])

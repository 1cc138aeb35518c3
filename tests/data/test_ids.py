"""Ids of decisions, and the columns that could name a group."""

import numpy as np
import pyarrow as pa
import pytest

from assay.core.errors import DataError
from tests.data.tables import as_plain, by_x, episode_columns, shuffled, single_rows, write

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
    with pytest.raises(DataError, match=r"row 1, row 3 have '7' and differ in 'reward'\..*row_filter"):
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


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_unused_columns_are_kept_as_hashes_and_rows_by_their_numbers(prepared, tmp_path, suffix):
    unused = {f"answer{i}": [0, 1, 0, 1] for i in range(30)} | {
        "price": [1, 2, 2.5, 3],
        "country": ["de"] * 4,
        "school": ["north", "south", None, "north"],
        "hh_id": [7.0, 7.0, None, 9.0],
    }
    table = pa.table(single_rows(4, **unused))
    for start in (0, 2):
        write(table[start : start + 2], tmp_path / f"log/{start}.{suffix}")
    episodes = prepared(tmp_path / "log").whole.load()
    assert list(episodes.groups) == ["hh_id", "school", *(f"answer{i}" for i in range(14))]
    first, second, missing, other = by_x(episodes, episodes.groups["hh_id"])
    assert (first, missing) == (second, -1) and other != first > 2**32
    assert by_x(episodes, episodes.row_number) == [1, 2, 3, 4]
    chosen = episodes.select(episodes.row_number == 4)
    assert (chosen.row_number.tolist(), chosen.groups["hh_id"].tolist()) == ([4], [other])


def test_a_new_feature_keeps_the_split_of_a_table_without_ids(prepared):
    table = single_rows(100, added=range(100), name=list("uv" * 50))
    first = prepared(table, ["x", "name"])
    key = tuple(first.split_rule.key)
    later = prepared(table, ["x", "name", "added"], earlier_split_key=key)
    assert later.split_rule == first.split_rule
    assert later.test.load().row_number.tolist() == first.test.load().row_number.tolist()
    assert prepared(table, ["x", "added"], earlier_split_key=key).split_rule.key == ["added", "x", "action"]


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_ids_that_one_file_holds_as_floats_are_refused_with_that_file(prepared, tmp_path, suffix):
    ids = 2**60 + np.arange(1000)
    table = single_rows(1000, mdp_id=ids)
    write(pa.table(table)[:500], tmp_path / f"log/day1.{suffix}")
    write(pa.table(table | {"mdp_id": ids.astype(float)})[500:], tmp_path / f"log/day2.{suffix}")
    with pytest.raises(DataError, match=rf"'mdp_id' has lost digits in 500 rows: row 1 of \S*day2.{suffix}"):
        prepared(tmp_path / "log")
    write(pa.table(table)[500:], tmp_path / f"log/day2.{suffix}")
    assert prepared(tmp_path / "log").summary.episodes == 1000


@pytest.mark.parametrize(
    ("ids", "are_lost"),
    [
        (["1.23457E+11", "1.23458E+11"], True),
        (["1.23457e+06", "17"], True),
        (["1152921504606846976.0", "1152921504606847232.0"], True),
        (["1152921504606840000", "1152921504606850000"], True),
        (np.float32([2**24, 2**25]), True),
        (np.float64([2**24, 2**52]), False),
        (["1e+05", "100001"], False),
        (["1.234567000000000000e+06", "12e45678"], False),
        (["1700000000123000000", "1700000000124000000"], False),
    ],
)
def test_ids_that_were_rounded_are_refused_unless_they_are_said_to_be_exact(prepared, ids, are_lost):
    table = single_rows(2, unit_id=ids)
    if are_lost:
        with pytest.raises(DataError, match=r"'unit_id' has lost digits.*exact_columns"):
            prepared(table)
    assert len(set(prepared(table, exact_columns=["unit_id"] * are_lost).whole.load().unit)) == 2

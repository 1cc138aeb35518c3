import hashlib
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from assay.core.errors import ConfigError, DataError
from assay.data.spec import Fold
from tests.data.tables import episode_columns, shuffled, single_rows, spec_of

SPLITS = ("train", "eval", "test")
EPISODES = episode_columns([2] * 300)


def members(log, column="mdp_id"):
    """The values of an id, or of the feature `x`, in each split."""
    loaded = [split and split.load() for split in (log.train, log.eval, log.test)]
    return [set((rows.columns | rows.states.numeric)[column].tolist()) if rows else set() for rows in loaded]


def some_episodes(first, count):
    return pa.table(EPISODES).slice(2 * first, 2 * count)


def test_the_split_is_a_fixed_hash_of_id_and_seed(prepared):
    """Later releases must split alike, or they would test a published policy on what it was trained on."""
    expected = [set(), set(), set()]
    for episode in range(300):
        draw = int(hashlib.md5(f"7:{episode}".encode()).hexdigest()[:15], 16) / 2**60
        expected[(draw >= 0.7) + (draw >= 0.85)].add(episode)
    assert members(prepared(EPISODES, split_seed=7)) == expected
    as_floats = EPISODES | {"mdp_id": np.array(EPISODES["mdp_id"], float)}
    assert members(prepared(as_floats, split_seed=7)) == [set(map(str, split)) for split in expected]


def test_a_smaller_train_share_leaves_the_other_splits_and_counts_the_rest(prepared):
    whole, sampled = prepared(EPISODES), prepared(EPISODES, table_sample=30, eval_table_sample=15, test_table_sample=15)
    assert members(sampled)[1:] == members(whole)[1:]
    assert members(sampled)[0] < members(whole)[0]
    assert sampled.summary.dropped == {"in no split's share": whole.train.rows - sampled.train.rows}


def test_a_units_episodes_stay_together(prepared):
    log = prepared(EPISODES | {"unit_id": [f"u{episode % 40}" for episode in EPISODES["mdp_id"]]})
    assert sum(map(len, members(log, "unit_id"))) == 40
    episodes = log.whole.load()
    assert len(set(zip(episodes.unit, episodes.columns["unit_id"][episodes.first_row], strict=True))) == 40
    assert episodes.unit.max() == 39


def test_without_ids_the_split_ignores_order_and_outcomes_and_later_rows(prepared):
    table = single_rows(300)
    first = members(prepared(table), "x")
    assert members(prepared(shuffled(table | {"reward": np.arange(300.0)})), "x") == first
    assert all(few <= more for few, more in zip(first, members(prepared(single_rows(400)), "x"), strict=True))


def test_identical_rows_spread_over_the_splits_whatever_they_earned(prepared):
    """Were copies dealt out in the order of their rewards, a split's mean would say nothing new about the others'."""
    reward = np.arange(4000) % 2
    log = prepared(single_rows(4000, x=np.zeros(4000), action=["a"] * 4000, reward=reward))
    splits = [getattr(log, name) for name in SPLITS]
    assert [split.rows / 4000 for split in splits] == pytest.approx([0.7, 0.15, 0.15], abs=0.03)
    assert [split.rewards.mean for split in splits] == pytest.approx([0.5] * 3, abs=0.07)


def test_a_split_by_time_goes_by_when_each_episode_began(prepared):
    start = datetime(2025, 1, 1, tzinfo=UTC)
    table = episode_columns([2, 2, 2], timestamp=[start + timedelta(days=day) for day in (0, 12, 9, 10, 19, 20)])
    log = prepared(table, split_by_time={"eval_from": "2025-01-10", "test_from": "2025-01-20T01:00:00+01:00"})
    assert members(log) == [{0}, {1}, {2}]
    assert "go on into a later split's time" in log.summary.warnings[0]
    with pytest.raises(ConfigError, match="split_by_time needs the time of each decision"):
        prepared(EPISODES, split_by_time={"eval_from": "2025-01-10", "test_from": "2025-01-20"})


def test_tables_that_the_user_split(prepared):
    train, eval, test = some_episodes(0, 100), some_episodes(100, 5), some_episodes(105, 3)
    log = prepared(train, eval_table=eval, test_table=test.select(test.column_names[::-1]))
    assert members(log) == [set(range(100)), set(range(100, 105)), set(range(105, 108))]
    assert prepared(train, eval_table=eval).test is None
    only_test = members(prepared(train, test_table=test))
    assert only_test[0] | only_test[1] == set(range(100)) and only_test[1]


def test_tables_that_overlap_are_refused(prepared):
    with pytest.raises(DataError, match="table_name and test_table overlap: both hold the episode '9'"):
        prepared(some_episodes(0, 10), test_table=some_episodes(9, 5))
    with pytest.raises(DataError, match="table_name and eval_table overlap: both hold the unit 'b'"):
        prepared(single_rows(2, unit_id=["a", "b"]), eval_table=pa.table(single_rows(1, unit_id=["b"])))
    with pytest.raises(DataError, match="they hold the same rows"):
        prepared(single_rows(), test_table=shuffled(single_rows()))
    with pytest.raises(DataError, match="eval_table lacks these columns of table_name: x"):
        prepared(some_episodes(0, 10), eval_table=some_episodes(10, 5).drop_columns("x"))
    with pytest.raises(DataError, match="test_table has no rows to use"):
        prepared(some_episodes(0, 10), test_table=some_episodes(10, 0))


def test_further_eval_tables_stand_apart_from_the_log(prepared):
    log = prepared(some_episodes(0, 50), further_eval_tables={"first": some_episodes(0, 2)})
    assert (log.summary.episodes, log.whole.episodes) == (50, 50)
    assert sorted(log.further_eval["first"].load().columns["mdp_id"]) == [0, 0, 1, 1]


@pytest.mark.parametrize("stratify_by", [None, "rare"])
def test_nested_folds_put_every_episode_in_one_test_fold_and_one_eval_fold_of_each_other(prepared, stratify_by):
    table = EPISODES | {"rare": [episode < 6 for episode in EPISODES["mdp_id"]]}
    tested, chose = Counter(), Counter()
    for outer in range(3):
        for inner in range(2):
            folds = {"outer": 3, "inner": 2, "stratify_by": stratify_by, "only": {"outer": outer, "inner": inner}}
            train, eval, test = members(prepared(table, folds=folds))
            assert len(train) + len(eval) + len(test) == len(train | eval | test) == 300
            tested.update(test)
            chose.update(eval)
            assert not stratify_by or [len(split & set(range(6))) for split in (train, eval, test)] == [2, 2, 2]
    assert tested == chose == dict.fromkeys(range(300), 2)


@pytest.mark.parametrize(
    ("later", "leak"),
    [
        ({}, None),
        ({"test_table_sample": 10}, None),
        ({"test_table_sample": 20}, "held back only those from 85 to 100"),
        ({"split_seed": 1}, "split_seed is 1, and was 0"),
        ({"columns": {"unit_id": "mdp_id", "mdp_id": "x"}}, None),
        ({"columns": {"mdp_id": ""}}, "the earlier split went by mdp_id"),
        ({"test_table": some_episodes(50, 5)}, "split by tables"),
    ],
)
def test_the_stored_rule_tells_whether_a_later_test_split_is_new_to_a_policy(prepared, later, leak):
    earlier = prepared(some_episodes(0, 20)).split_rule
    found = prepared(some_episodes(0, 30), **later).split_rule.leak_from(earlier)
    assert found is None if leak is None else leak in found


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"table_sample": 90, "eval_table_sample": 20}, "add up to 110 percent"),
        ({"eval_table_sample": 50, "test_table_sample": 50}, "nothing to train on"),
        ({"folds": {"outer": 3}, "table_sample": 50}, "two ways to split"),
        ({"cross_fit": {}, "folds": {"outer": 3}}, "two ways to split"),
        ({"folds": {"outer": 3, "only": {"outer": 3}}}, "names no fold"),
        ({"test_table": "t.csv", "test_table_sample": 5}, "nothing to divide"),
        ({"split_by_time": {"eval_from": "2025-02-01", "test_from": "2025-01-01"}}, "Swap them"),
        ({"split_by_time": {"eval_from": "2025-01-01", "test_from": "2025-02-01"}, "split_seed": 1}, "no effect"),
    ],
)
def test_contradictory_splits_are_refused(keys, message):
    with pytest.raises(ConfigError, match=message):
        spec_of("log.csv", **keys)


def test_cross_fit_keeps_a_unit_in_one_fold_by_a_fixed_hash_and_stores_its_rows_once(prepared):
    table = single_rows(600, unit_id=np.arange(600) // 2)
    log = prepared(table, cross_fit={"folds": 4}, split_seed=7)

    for fold in range(4):
        train, eval, test = members(log.of_fold(Fold(fold)), "unit_id")
        due = {unit for unit in range(300) if int(hashlib.md5(f"7:{unit}".encode()).hexdigest()[:15], 16) % 4 == fold}
        assert test == due
        assert len(train) + len(eval) + len(test) == len(train | eval | test) == 300
        assert len(eval) == pytest.approx(len(train) / 5, rel=0.4)
    assert log.judged.rows == log.whole.rows == 600
    assert np.bincount(log.judged.load(200).states.draw % 4) == pytest.approx([50] * 4, abs=4)


@pytest.mark.parametrize(
    ("later", "leak"),
    [
        ({"cross_fit": {"folds": 3}}, None),
        ({"cross_fit": {"folds": 6}}, None),
        ({"cross_fit": {"folds": 4}}, "no multiple"),
        ({"cross_fit": {"folds": 3}, "split_seed": 1}, "split_seed"),
        ({}, "split by cross_fit"),
    ],
)
def test_folds_are_new_to_the_earlier_folds_only_where_each_lies_within_one(prepared, later, leak):
    found = prepared(single_rows(), **later).split_rule.leak_from(
        prepared(single_rows(), cross_fit={"folds": 3}).split_rule
    )
    assert found is None if leak is None else leak in found

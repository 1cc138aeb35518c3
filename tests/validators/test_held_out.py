"""Which rows, and which of its members, judge a policy that an earlier run trained."""

from types import SimpleNamespace

import numpy as np
import pytest

from assay.core.errors import AssayError
from assay.data.spec import Fold
from assay.policy.policy import Decisions
from assay.policy.states import States
from assay.validators.held_out import out_of_fold, unseen_episodes, why_seen
from tests.data.tables import prepare_in, single_rows

ROWS = 600
TABLE = single_rows(ROWS, unit_id=np.arange(ROWS) // 2, timestamp=1.7e9 + 3600 * np.arange(ROWS))
SPLITS = {
    "test split": {},
    "test split, other seed": {"split_seed": 4},
    "by time": {"split_by_time": {"eval_from": "2023-11-25", "test_from": "2023-12-01"}},
    "nested": {"folds": {"outer": 4}},
    "3 folds": {"cross_fit": {"folds": 3}},
    "5 folds, other seed": {"cross_fit": {}, "split_seed": 9},
}


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return {name: prepare_in(tmp_path_factory.mktemp("log"), TABLE, **keys) for name, keys in SPLITS.items()}


def units(*datasets):
    return {unit for dataset in datasets for unit in dataset.load().columns["unit_id"].tolist()}


def file_of(log):
    """Stands for a cross-fitted file. Each member answers with its own number."""

    def member(fold):
        return SimpleNamespace(for_log=lambda _: lambda states: Decisions(np.full(states.allowed.shape, float(fold))))

    rule = log.split_rule
    return SimpleNamespace(description=SimpleNamespace(cross_fit=rule), members=list(map(member, range(rule.folds))))


@pytest.mark.parametrize("today", SPLITS)
@pytest.mark.parametrize("earlier", ["3 folds", "5 folds, other seed"])
def test_a_row_goes_to_the_member_that_never_saw_it_and_every_member_gets_some(logs, earlier, today):
    then, now = logs[earlier], logs[today]
    judged = now.judged.load()
    member = out_of_fold(file_of(then), now)(judged.states).probabilities[:, 0]

    assert why_seen(then.split_rule, now) is None
    for fold in range(then.split_rule.folds):
        own, given = then.of_fold(Fold(fold)), set(judged.columns["unit_id"][member == fold].tolist())
        assert given and not given & units(own.train, own.eval)


@pytest.mark.parametrize("today", ["3 folds", "5 folds, other seed"])
@pytest.mark.parametrize("earlier", ["test split", "test split, other seed", "by time", "nested"])
def test_a_single_policy_is_judged_on_just_its_own_test_split(logs, earlier, today):
    then, now = logs[earlier], logs[today]
    judged = now.judged.load()

    assert why_seen(then.split_rule, now) is None
    assert set(judged.columns["unit_id"][unseen_episodes(then.split_rule, now, judged)].tolist()) == units(then.test)


def test_rows_that_cannot_be_placed_as_the_earlier_run_did_are_refused(logs, tmp_path):
    first, other = (prepare_in(tmp_path / str(seed), single_rows(50), cross_fit={}, split_seed=seed) for seed in (0, 1))

    assert why_seen(first.split_rule, first) is None
    assert "no id" in why_seen(first.split_rule, other)
    assert "went by unit_id" in why_seen(logs["3 folds"].split_rule, first)
    with pytest.raises(AssayError, match="belong to no fold"):
        out_of_fold(file_of(first), first)(States({}, {}, np.ones((1, 2), bool)))

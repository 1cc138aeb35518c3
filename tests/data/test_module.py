from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pytest
import torch

from assay.core.errors import DataError
from assay.data.batches.module import Shard, TrainingData
from assay.data.dataset import Dataset
from assay.data.problem import Horizon
from tests.logs import spec_for
from tests.training.plans import setup_for

ROWS, PLENTY, SCARCE = 600, 2**30, 80_000


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    """Episodes of three rows. A row's reward is its number, and its action and mask follow from its step."""
    row = np.arange(ROWS)
    table = {
        "mdp_id": row // 3,
        "sequence_number": row % 3,
        "x": row + 0.5,
        "action": np.array(["a", "b", "c"])[row % 3],
        "possible_actions": [["a", "b", "c"][step:] for step in row % 3],
        "reward": row,
    }
    return setup_for(
        spec_for(pa.table(table), ["x"], table_sample=100, episode_end="terminal"), tmp_path_factory.mktemp("log")
    )


def data_of(setup, memory=PLENTY):
    return TrainingData(setup, Horizon(0.5), memory, torch.device("cpu"), torch.float32, Shard(0, 1))


def rewards(batches):
    return [int(reward) for batch in batches for reward in batch.reward]


def test_a_transition_leads_to_the_next_rows_state_action_and_mask(setup):
    [batch] = data_of(setup).one_pass(ROWS)
    order = batch.reward.argsort()
    goes_on, following = order[np.arange(ROWS) % 3 < 2], order[np.arange(ROWS) % 3 > 0]
    for part in ("state", "action", "allowed"):
        assert torch.equal(getattr(batch, f"next_{part}")[goes_on], getattr(batch, part)[following])
    assert batch.discount[order].tolist() == [0.5, 0.5, 0] * (ROWS // 3)
    assert batch.allowed[order[1]].tolist() == [False, True, True]


@pytest.mark.parametrize("memory", [PLENTY, SCARCE])
def test_every_row_is_served_about_equally_often_in_full_shuffled_batches(setup, memory):
    data = data_of(setup, memory)
    batches = list(islice(data.shuffled(16, seed=0), 400))
    served = rewards(batches)
    assert sorted(rewards(data.one_pass(16))) == list(range(ROWS))
    assert len(Counter(served)) == ROWS
    assert max(Counter(served).values()) <= 2 * min(Counter(served).values())
    assert np.mean([len(batch.reward) == 16 for batch in batches]) > 0.95
    assert np.mean(np.diff(served) == 1) < 0.03
    assert abs(np.corrcoef(served[:ROWS], np.arange(ROWS))[0, 1]) < 0.2


@pytest.mark.parametrize("memory", [PLENTY, SCARCE])
@pytest.mark.parametrize("start", [1, 19, 50])
def test_the_stream_can_be_entered_at_any_batch(setup, memory, start):
    data = data_of(setup, memory)
    assert rewards(islice(data.shuffled(32, 7, start), 25)) == rewards(islice(data.shuffled(32, 7), start, start + 25))


@pytest.mark.parametrize("memory", [PLENTY, SCARCE])
def test_shards_are_disjoint_and_cover_the_split(setup, memory):
    shards = [replace(data_of(setup, memory), shard=Shard(rank, 3)) for rank in range(3)]
    assert sorted(row for shard in shards for row in rewards(shard.one_pass(64))) == list(range(ROWS))


def test_scarce_memory_never_holds_the_whole_split(setup, monkeypatch):
    data, sizes, chunks = data_of(setup, SCARCE), [], Dataset.chunks
    monkeypatch.setattr(Dataset, "chunks", lambda *given: (sizes.append(len(one)) or one for one in chunks(*given)))
    assert len(rewards(data.one_pass(16))) == sum(sizes) == ROWS
    assert max(sizes) < ROWS / 3


def test_a_split_smaller_than_a_batch_is_one_batch(setup):
    assert sorted(rewards(islice(data_of(setup).shuffled(5000, 0), 1))) == list(range(ROWS))


def test_continuous_actions_span_minus_one_to_one_and_a_constant_one_is_zero(tmp_path):
    table = pa.table({"x": [1.5, 2.5, 3.5], "heat": [6.0, 8.0, 14.0], "fan": [2.0] * 3, "reward": [0, 1, 2]})
    spec = {"table_name": table, "table_sample": 100, "columns": {"state_features": ["x"], "action": ["fan", "heat"]}}
    [batch] = data_of(setup_for(spec, tmp_path, "continuous")).one_pass(8)
    assert batch.action[batch.reward.argsort()].tolist() == [[0, -1], [0, -0.5], [0, 1]]


def test_a_log_of_nothing_but_cut_off_rows_is_refused(tmp_path):
    table = pa.table({"mdp_id": [1, 2], "x": [1.5, 2.5], "action": ["a", "b"], "reward": [0, 1]})
    setup = setup_for(spec_for(table, ["x"], table_sample=100, episode_end="cutoff"), tmp_path)
    with pytest.raises(DataError, match="cut off"):
        next(data_of(setup).shuffled(8, 0))


def test_batches_hold_rows_in_proportion_to_their_sample_weights(tmp_path):
    row = np.arange(40)
    table = pa.table({"x": row + 0.5, "action": row % 2, "reward": row % 4 // 3, "w": np.where(row % 4 // 3, 1, 13)})
    spec = spec_for(table, ["x"], table_sample=100)
    spec["columns"]["sample_weight"] = "w"
    data = data_of(setup_for(spec, tmp_path))
    assert Counter(rewards(data.one_pass(64))) == {0: 390, 1: 10}
    assert np.mean(rewards(islice(data.shuffled(40, seed=0), 100))) == pytest.approx(1 / 40, abs=0.005)

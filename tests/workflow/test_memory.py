"""Neither a few long lists of candidates nor very many features cost more than they hold."""

import gc
import json
import tracemalloc
import weakref
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from assay.data.batches.batch import SplitBatch
from assay.data.io.stored_rows import StoredRows
from assay.serving import jit
from assay.training.checkpoint import Checkpoint
from assay.training.fit import fit
from assay.training.loading import load_data, new_learner, ready_learner
from benchmarks.awkward_logs import candidate_lists, many_features
from tests.logs import spec_for
from tests.training.plans import plan_for, setup_for

ROWS, LONG = 2000, 3000
LENGTHS = np.where(np.arange(ROWS) % 100 == 7, LONG, 3 + np.arange(ROWS) % 3)
PADDED_BYTES = ROWS * LONG * 3 * 8


def test_no_command_pads_the_short_lists_or_cuts_the_long_ones(tmp_path, monkeypatch, assay):
    monkeypatch.chdir(tmp_path)
    pq.write_table(table := candidate_lists(LENGTHS), "log.parquet")
    spec = spec_for("log.parquet", ["x_taste"], table_sample=40, eval_table_sample=30, test_table_sample=30)
    config = {"input_table_spec": spec, "model": "ParametricDQN", "num_epochs": 1}
    (tmp_path / "job.json").write_text(json.dumps(config | {"trainer_options": {"updates_per_epoch": 2}}))
    policy = "run/default_model.torchscript"
    ran = assay("run", "job.json", "--out", "run", "--json")
    assay("evaluate", "job.json", "--policy", policy)  # or its imports would count

    tracemalloc.start()  # it sees NumPy's arrays
    judged = assay("evaluate", "job.json", "--policy", policy, "--json")
    predicted = assay("predict", policy, "log.parquet", "--out", "decisions.parquet", "--sample", "--seed", 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert (ran.json["audit"], predicted.status) == ([], 0)
    assert judged.json["evaluation"]["lift"] == pytest.approx(ran.json["evaluation"]["lift"])
    assert peak < PADDED_BYTES / 6
    scores = pq.read_table("decisions.parquet")["scores"].to_pylist()
    assert list(map(len, scores)) == LENGTHS.tolist()
    for row in (7, 8):
        offered = torch.tensor([[list(each.values()) for each in table["possible_actions"][row].as_py()]])
        state = {"x_taste": torch.tensor([table["x_taste"][row].as_py()])}
        alone = jit.load(policy)(state, {}, None, offered)
        assert scores[row] == pytest.approx(alone["scores"][0].tolist(), abs=1e-4)


def test_an_update_on_unlike_lists_holds_little_padding_and_weighs_each_row_alike(tmp_path):
    episode, step = np.divmod(np.arange(200), 4)
    table = candidate_lists(LENGTHS[:200]).append_column("mdp_id", [episode]).append_column("sequence_number", [step])
    setup = setup_for(spec_for(table, ["x_taste"], table_sample=100, episode_end="terminal"), tmp_path, "parametric")
    plan = plan_for(setup, {"ParametricDQN": {"trainer_param": {"sparsity_weight": 0}}})
    data = load_data(plan)
    learner = ready_learner(plan, data, Checkpoint(manager=plan.manager.tag, weights=new_learner(plan).state_dict()))
    [batch] = islice(data.shuffled(200, seed=0), 1)
    assert isinstance(batch, SplitBatch)
    assert sorted(count for part in batch.parts for count in part.allowed.sum(1)) == sorted(LENGTHS[:200])
    assert sum(part.allowed.numel() for part in batch.parts) < 2 * LENGTHS[:200].sum()
    by_row = [learner.measure(row) for row in data.one_pass(1)]

    learner.learn([batch])

    for name, mean in learner.train_losses.means().items():
        assert mean == pytest.approx(np.mean([float(losses[f"loss/{name}"]) for losses in by_row]), rel=1e-4)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    table = many_features(300, 150, episodes=False)
    return table, setup_for(spec_for(table, ["x_*"], table_sample=100), tmp_path_factory.mktemp("wide"))


def test_a_wide_sample_is_read_without_holding_all_its_columns_in_arrow(wide):
    table, setup = wide
    before = pa.total_allocated_bytes()
    rows = StoredRows(setup.log.train.location).read([(0, 100), (200, 300)])
    held = [(len(rows[name]), pa.total_allocated_bytes() - before) for name in rows.schema.names]
    counts, sizes = zip(*held, strict=True)
    assert set(counts) == {200}
    assert np.median(sizes) < 0.6 * 200 * 150 * 8  # not the most, which counts what Arrow's threads have yet to free

    sample = setup.log.train.load(100)
    for name, values in sample.states.numeric.items():
        np.testing.assert_array_equal(values, table[name].to_numpy()[sample.row_number - 1])


def test_training_lets_go_of_its_rows_without_a_garbage_collection(wide, tmp_path):
    plan = plan_for(wide[1], epochs=1, updates_per_epoch=2)
    rows = weakref.ref(data := load_data(plan))
    gc.disable()
    try:
        fit(plan, tmp_path, None, data=data)
        del data
        assert rows() is None
    finally:
        gc.enable()

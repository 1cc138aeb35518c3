"""The stored splits."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from assay.core.config.resources import ResourceOptions
from assay.core.errors import DataError
from assay.data.engines.duckdb_session import SHARE_OF_MEMORY
from assay.data.prepare.preparation import count_episodes, fingerprint
from assay.data.setup import SetupData
from tests.data.tables import as_plain, episode_columns, prepare_in, shuffled, spec_of


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """More rows than one row group holds, in units of two episodes."""
    table = episode_columns(np.arange(12_000) % 7 + 1)
    return prepare_in(tmp_path_factory.mktemp("log"), table | {"unit_id": np.array(table["mdp_id"]) // 2})


def test_chunks_hold_whole_units_and_every_row_once(log):
    chunks = list(log.whole.chunks(5000, seed=1))
    assert max(map(len, chunks)) <= 5000
    assert sum(len(set(chunk.columns["unit_id"])) for chunk in chunks) == 6000
    x = np.concatenate([chunk.states.numeric["x"] for chunk in chunks])
    assert len(x) == len(set(x)) == log.summary.rows
    assert not any(chunk.cut_off.any() for chunk in chunks)


def test_a_sample_is_bounded_and_seeded(log):
    one, again, other = (log.train.load(2000, seed) for seed in (0, 0, 1))
    assert 1500 < len(one) <= 2000
    assert not one.cut_off.any()
    np.testing.assert_equal(as_plain(one), as_plain(again))
    assert set(one.columns["mdp_id"]) != set(other.columns["mdp_id"])


def test_the_figures_are_those_of_the_rows(prepared):
    log = prepared(episode_columns([3] * 50, reward=np.random.default_rng(0).normal(size=150)))
    for dataset in (log.train, log.test, log.whole):
        episodes, figures = dataset.load(), dataset.rewards
        reward = episodes.reward
        assert (dataset.rows, dataset.episodes, dataset.terminals) == (len(reward), episodes.count, episodes.count)
        expected = [reward.min(), reward.max(), reward.mean(), np.abs(reward).mean(), reward.std()]
        assert list(vars(figures).values()) == pytest.approx(expected)


def test_a_setup_moves_with_its_folder(tmp_path):
    SetupData(prepare_in(tmp_path / "run" / "splits", episode_columns()), {}).save(tmp_path / "run" / "setup.json")
    moved = shutil.move(tmp_path / "run", tmp_path / "it's 100% moved #1")
    whole = SetupData.load(moved / "setup.json").log.whole
    assert len(whole.load()) == 9
    shutil.rmtree(moved / "splits")
    with pytest.raises(DataError, match="can't be read"):
        whole.load()


def test_runs_can_share_a_staging_path(prepared, tmp_path):
    logs = [prepared(episode_columns([rows]), staging_path=tmp_path / "staging") for rows in (2, 3)]
    assert [len(log.whole.load()) for log in logs] == [2, 3]
    assert len(list((tmp_path / "staging").iterdir())) == 2


def test_the_fingerprint_follows_the_content(prepared):
    table = episode_columns()
    first = prepared(table).fingerprint
    assert fingerprint(spec_of(shuffled(table).select(list(table)[::-1]))) == first
    assert fingerprint(spec_of(pa.table(table | {"x": [0.5, *table["x"][1:]]}))) != first
    assert fingerprint(spec_of(pa.table(table | {"x": table["x"][::-1]}))) != first
    assert count_episodes(spec_of(pa.table(table), row_filter="x >= 10")) == 2


def test_a_table_larger_than_memory_is_spilled_and_sorted(tmp_path):
    rng, row = np.random.default_rng(0), np.arange(400_000)
    table = {f"x_{i}": rng.random(len(row)) for i in range(32)}
    table |= {"mdp_id": row % 20_000, "sequence_number": row, "action": row % 3, "reward": row % 2}
    pq.write_table(pa.table(table), path := tmp_path / "log.parquet", row_group_size=20_000, use_dictionary=False)
    assert path.stat().st_size > SHARE_OF_MEMORY * 150e6
    log = prepare_in(
        tmp_path / "splits", path, ["x_*"], episode_end="cutoff", resources=ResourceOptions(cpu=1, memory=150_000_000)
    )
    episodes = log.test.load()
    assert (log.summary.rows, len(episodes)) == (400_000, 20 * episodes.count)
    np.testing.assert_equal(episodes.columns["sequence_number"] // 20_000, episodes.step)
    np.testing.assert_equal(episodes.states.numeric["x_31"], table["x_31"][episodes.columns["sequence_number"]])
    assert [file.name for file in (tmp_path / "splits").iterdir()] == ["rows"]

"""A sweep across two nodes on loopback."""

import socket
from dataclasses import replace

import pytest
import ray
from ray.cluster_utils import Cluster

from assay.core.errors import ConfigError
from assay.tuning import experiment, result_grid
from assay.tuning.runtime.session import OBJECT_STORE_BYTES, loopback_environment
from tests.tuning.scripted import kept_score, run_sweep, scripted_plan


@pytest.fixture
def address(quick_workers, monkeypatch):
    with loopback_environment() as private:
        monkeypatch.setenv("RAY_TMPDIR", str(private))  # for its files, and the note of its address
        cluster = Cluster()
        node = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1", "object_store_memory": OBJECT_STORE_BYTES}
        try:
            cluster.add_node(**node, include_dashboard=False)
            cluster.add_node(**node)
            yield cluster.address
        finally:
            cluster.shutdown()


def test_trials_run_on_both_nodes_without_the_drivers_files(address, tmp_path, monkeypatch):
    (meeting := tmp_path / "meeting").mkdir()  # or the node that starts first may finish every trial
    plan = scripted_plan(tmp_path / "log", meeting=str(meeting))
    ship = experiment.put_inputs

    def ship_and_hide(plan):
        inputs = ship(plan)
        (tmp_path / "log").rename(tmp_path / "hidden")
        return inputs

    monkeypatch.setattr(experiment, "put_inputs", ship_and_hide)
    options = {"address": address, "storage_path": (tmp_path / "shared").as_uri(), "num_samples": 4}
    outcome = run_sweep(replace(plan, num_epochs=2), tmp_path / "run", scheduler="fifo", **options)

    trials = outcome.tuning_result.trials
    assert [trial.status for trial in trials] == ["finished"] * 4
    assert kept_score(outcome, tmp_path / "run") == pytest.approx(max(trial.params["level"] for trial in trials))
    # A node has room for one worker, and workers are reused.
    assert len({result.metrics["pid"] for result in result_grid(tmp_path / "run")}) == 2
    assert not ray.is_initialized()


def test_an_address_where_nothing_listens_is_refused_at_once(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        options = {"address": f"127.0.0.1:{unused.getsockname()[1]}", "storage_path": tmp_path / "shared"}
        with pytest.raises(ConfigError, match="can't join a Ray cluster"):
            run_sweep(scripted_plan(tmp_path), tmp_path, **options)

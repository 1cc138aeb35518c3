import signal
import socket
import subprocess
import sys
import threading
import time
from datetime import timedelta

import numpy as np
import psutil
import pytest
import torch

from assay import train_workflow
from assay.core.errors import AssayError, ConfigError, Interrupted
from assay.features.preprocessor import Preprocessor
from assay.training.checkpoint import Checkpoint, weights_of
from assay.training.fit import fit
from assay.training.loading import BatchStream, load_data, new_learner, ready_learner
from assay.training.process_group import RENDEZVOUS_FILE
from assay.training.worker import work
from tests.logs import bandit_log, spec_for
from tests.training.plans import DQN, TD3, last_weights, metrics, plan_for, same_weights, setup_for, with_hook


def workers():
    return [child for child in psutil.Process().children() if "assay.training.worker" in child.cmdline()]


def test_two_processes_train_from_disjoint_shards_that_cover_the_split_with_one_export(tmp_path):
    log = bandit_log(200).select(["x", "reward"]).append_column("action", [np.arange(200) % 2])
    setup = setup_for(spec_for(log, ["x"], table_sample=100), tmp_path)
    earlier = {tuple(connection.laddr) for connection in psutil.Process().net_connections()}

    def take_notes(learner, batch, losses):
        with (tmp_path / f"rows-{torch.distributed.get_rank()}").open("a") as file:
            print(*batch.state[:, 0].tolist(), file=file)
        if learner.updates == 0:
            with (tmp_path / "addresses").open("a") as file:
                addresses = {tuple(connection.laddr) for connection in psutil.Process().net_connections()}
                print(*(ip for ip, _ in addresses - earlier), file=file)

    plan, out = with_hook(plan_for(setup, DQN, devices=2), take_notes), tmp_path / "run"
    options = {key: getattr(plan, key) for key in ("num_epochs", "reader_options", "trainer_options")}
    output = train_workflow(plan.manager, setup.log.train, None, setup_data=setup, out=out, use_gpu=False, **options)

    first, second = (set(np.loadtxt(tmp_path / f"rows-{rank}").ravel()) for rank in (0, 1))
    train = Preprocessor(setup.normalization_data_map["state"]).encode(setup.log.train.load().states)
    assert not first & second
    assert first | second == set(train[:, 0].tolist())
    assert set((tmp_path / "addresses").read_text().split()) in ({"127.0.0.1"}, {"::1"})
    assert sorted(tmp_path.rglob("*.torchscript")) == sorted(out / path for path in output.output_paths.values())
    assert output.training_report.updates == 20
    assert metrics(out)[0]["rows_per_second"] * metrics(out)[0]["train_seconds"] == pytest.approx(2 * 10 * 32)
    assert workers() == []
    assert not (out / RENDEZVOUS_FILE).exists()


def in_one_process(plan):
    """What two ranks should reach: each takes its own batches, and both apply the mean gradient."""
    gradients, meeting = {}, threading.Barrier(2)
    turn = threading.Lock()  # torch has one generator for all threads, so each puts its own state back
    checkpoint, learners = Checkpoint(manager="", weights=weights_of(new_learner(plan))), {}

    def run(rank):
        def average(own):
            gradients[rank], state = [gradient.clone() for gradient in own], torch.get_rng_state()
            turn.release()
            meeting.wait()
            for gradient, first, second in zip(own, gradients[0], gradients[1], strict=True):
                gradient.copy_((first + second) / 2)
            meeting.wait()
            turn.acquire()
            torch.set_rng_state(state)

        with turn:
            data = load_data(plan, rank)
            learners[rank], feed = ready_learner(plan, data, checkpoint, average), BatchStream(plan, data, checkpoint)
            for _ in range(plan.epochs):
                learners[rank].learn(feed.take(plan.updates_per_epoch))

    threads = [threading.Thread(target=run, args=(rank,)) for rank in (0, 1)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return learners[0].state_dict()


def test_an_actor_critic_resumes_after_losing_a_node_and_applies_the_mean_gradient(continuous, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
    monkeypatch.setattr("assay.training.process_group.LEADER_PATIENCE", timedelta(seconds=45))
    nodes = []

    def start_second_node():
        while not (tmp_path / RENDEZVOUS_FILE).exists():
            time.sleep(0.05)
        nodes.append(subprocess.Popen([sys.executable, "-m", "assay.training.worker", tmp_path, "0"]))

    def lose_it(epoch, row):
        nodes[0].kill()
        nodes[0].wait()

    threading.Thread(target=start_second_node, daemon=True).start()
    with pytest.raises(AssayError, match=r"processes was lost.*Resume"):
        fit(plan_for(continuous, TD3, num_nodes=2), tmp_path, None, lose_it)
    assert Checkpoint.load(tmp_path).updates == 10

    plan = plan_for(continuous, TD3, devices=2)
    with pytest.raises(Interrupted):
        fit(plan, tmp_path, None, lambda *_: signal.raise_signal(signal.SIGTERM))
    assert same_weights(last_weights(tmp_path), in_one_process(plan))
    assert workers() == []


def test_a_worker_without_a_run_says_so(tmp_path):
    with pytest.raises(ConfigError, match="Start the run first"):
        work(tmp_path, 0)

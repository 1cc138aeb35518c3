"""Updates a second of each manager on one thread, beside d3rlpy and beside the update's matrix multiplications."""

import argparse
import dataclasses
import functools
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from assay.core.config.base import parse
from assay.core.config.resources import ResourceOptions
from assay.data.batches.options import ReaderOptions
from assay.data.prepare.identify import identify
from assay.data.prepare.preparation import prepare
from assay.data.prepare.request import Request
from assay.data.setup import SetupData
from assay.data.spec import TableSpec
from assay.features.options import PreprocessingOptions
from assay.model_managers import IQL, DiscreteDQN
from assay.model_managers.union import BUILT_IN
from assay.nets.networks import FullyConnected
from assay.training.fit import fit
from assay.training.loading import BatchStream, load_data, ready_learner
from assay.training.options import TrainerOptions
from assay.training.plan import TrainingPlan
from assay.training.runtime import training_runtime
from assay.training.startup.start import start
from benchmarks.d3rlpy_peer import ACTION_SIZE, ACTIONS, BATCH_SIZE, EPISODE_ROWS, FEATURES, ROWS, fit_seconds

PEERS = {DiscreteDQN: "DoubleDQN", IQL: "IQL"}
SMALL, LARGE = (128, 64), (256, 256)
TIMED_EPOCHS = 3
PEER_UPDATES = 300


def random_setup(kind, folder):
    """A log of the same shape as d3rlpy's."""
    rng, row = np.random.default_rng(0), np.arange(ROWS)
    table = {f"x_{index}": rng.normal(size=ROWS) for index in range(FEATURES)}
    table |= {"mdp_id": row // EPISODE_ROWS, "sequence_number": row % EPISODE_ROWS, "reward": rng.random(ROWS)}
    table["terminal"] = row % EPISODE_ROWS == EPISODE_ROWS - 1
    columns = {"state_features": ["x_*"]}
    if kind == "continuous":
        columns["action"] = [f"action_{index}" for index in range(ACTION_SIZE)]
        table |= {name: rng.uniform(-1, 1, ROWS) for name in columns["action"]}
    elif kind == "discrete":
        table["action"] = rng.integers(ACTIONS, size=ROWS)
    else:
        candidates = rng.normal(size=(ROWS, ACTIONS, ACTION_SIZE))
        table |= {"possible_actions": candidates.tolist(), "action": candidates[:, 0].tolist()}
    log = prepare(parse(TableSpec, {"table_name": pa.table(table), "columns": columns}), Request(kind, 0.9), folder)
    return SetupData(log, identify(log, PreprocessingOptions(), 0))


def plan_of(manager_class, setup, sizes=None, precision="32-true", epochs=None, updates_per_epoch=None):
    """The manager's defaults. With `sizes` its hidden layers are d3rlpy's: those widths, ReLU and no layer norm."""
    manager = manager_class()
    builders = {name: value for name, value in vars(manager).items() if isinstance(value, FullyConnected)}
    resized = {name: type(builder)(sizes=sizes) for name, builder in builders.items() if sizes}
    return TrainingPlan(
        manager=dataclasses.replace(manager, **resized),
        setup=setup,
        num_epochs=epochs,
        reader_options=ReaderOptions(minibatch_size=BATCH_SIZE),
        trainer_options=TrainerOptions(updates_per_epoch=updates_per_epoch, precision=precision),
        resource_options=ResourceOptions(cpu=1, gpu=0),
    )


def our_speed(plan):
    """Over whole epochs of `fit`, with their telemetry and checkpoints. The first warms up."""
    ends = []
    with tempfile.TemporaryDirectory() as folder:
        fit(plan, Path(folder), None, lambda *_: ends.append(time.process_time()), quiet=True)
    return plan.updates_per_epoch / statistics.median(np.diff(ends))


class Multiplications(TorchDispatchMode):
    """Notes each matrix multiplication, forward and backward, to be repeated with nothing between them."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.overloadpacket.__name__ in ("mm", "addmm", "bmm", "baddbmm"):
            self.calls.append([factor.detach().clone() for factor in args[-2:]])
        return function(*args, **(kwargs or {}))


def multiplication_speed(plan, repeats):
    data, updates = load_data(plan), 2  # an actor may be updated only every other time
    with training_runtime(plan, data.device):
        progress = start(plan, data)
        learner, batches = ready_learner(plan, data, progress), list(BatchStream(plan, data, progress).take(updates))
        learner.learn(batches)  # records the update
        with Multiplications() as noted:
            learner.learn(batches)
        began = time.process_time()
        for left, right in noted.calls * repeats:
            torch.matmul(left, right)
        return updates * repeats / (time.process_time() - began)


def cases(bf16):
    for manager in PEERS:
        yield from ((manager, sizes, "32-true") for sizes in (SMALL, LARGE))
        if bf16:
            yield manager, LARGE, "bf16-mixed"
    yield from ((manager, None, "32-true") for manager in BUILT_IN)


@functools.cache
def peer_speed(manager, sizes):
    return PEER_UPDATES / fit_seconds(PEERS[manager], sizes, PEER_UPDATES)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=250, help="in each timed epoch")
    parser.add_argument("--only", nargs="*", metavar="MANAGER", help="the default is every manager")
    parser.add_argument("--bf16", action="store_true", help="add bf16-mixed, for a CPU that has it")
    arguments = parser.parse_args()
    print("| Manager | Hidden units | Precision | Assay | d3rlpy | Times d3rlpy | Multiplications alone |")
    print("|---|---|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        setup_of = functools.cache(lambda kind: random_setup(kind, Path(scratch) / kind))
        for manager, sizes, precision in cases(arguments.bf16):
            if arguments.only and manager.__name__ not in arguments.only:
                continue
            setup = setup_of(manager.action_kinds[0])
            plan = plan_of(manager, setup, sizes, precision, 1 + TIMED_EPOCHS, arguments.updates)
            ours, limit = our_speed(plan), multiplication_speed(plan, arguments.updates // 8)
            peer = sizes and peer_speed(manager, sizes)
            cells = [manager.__name__, f"{sizes[0]}, {sizes[1]}" if sizes else "default", precision, f"{ours:,.0f}"]
            cells += [f"{peer:,.0f}", f"{ours / peer:.1f}"] if peer else ["", ""]
            print("|", " | ".join([*cells, f"{limit:,.0f}"]), "|", flush=True)


if __name__ == "__main__":
    main()

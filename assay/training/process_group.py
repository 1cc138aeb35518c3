"""Data-parallel training: the run's own process leads, and workers repeat its steps on their shards.

Lightning's launcher would rerun the caller's whole program in each process, and its rendezvous listens on every
interface. So the processes meet through a file in the run folder, and average their gradients themselves.
"""

import json
import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any

import cloudpickle
import torch
import torch.distributed as dist
from torch import Tensor

from assay.core.console import note
from assay.core.errors import AssayError, ConfigError
from assay.core.files.atomic import remove
from assay.core.overrides import environment
from assay.core.system.pickling import pickled
from assay.nets.means import RowMeans
from assay.training.checkpoint import Checkpoint
from assay.training.hardware import Hardware
from assay.training.plan import TrainingPlan

RENDEZVOUS_FILE = Path("training/team")
JOIN_SECONDS = 1800
LEADER_PATIENCE = timedelta(minutes=3)
"""Gloo can miss that a peer has died. A worker only does what the leader does too, so it is never far behind."""
WORKER_PATIENCE = timedelta(minutes=30)
"""A worker waits while the leader measures an epoch."""
STOP = 0


class ProcessGroup:
    """Every process calls these in the same order. The leader has rank 0."""

    def __init__(self) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self._in_step = False

    def broadcast(self, job: tuple[TrainingPlan, Checkpoint] | None = None) -> tuple[TrainingPlan, Checkpoint]:
        """The leader's job."""
        message = [pickled(job)]
        with _collective():
            dist.broadcast_object_list(message)
        return cloudpickle.loads(message[0])

    def next_step(self, updates: int = STOP) -> int:
        """Begin a step, with the leader's number of updates."""
        self._in_step = True
        message = torch.tensor(updates)
        with _collective():
            dist.broadcast(message, 0)
        return int(message)

    def average(self, gradients: list[Tensor]) -> None:
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        with _collective():
            dist.all_reduce(flat)
        parts = flat.div_(self.size).split([gradient.numel() for gradient in gradients])
        for gradient, part in zip(gradients, parts, strict=True):
            gradient.copy_(part.view_as(gradient))

    def end_step(self, losses: RowMeans) -> None:
        """Moves the workers' losses into the leader's."""
        gathered: list[Any] = [None] * self.size
        with _collective():
            dist.all_gather_object(gathered, losses.sums() if self.rank else {})
        if self.rank:
            losses.clear()
        else:
            for sums in gathered:
                losses.merge(sums)
        self._in_step = False

    def stop_workers(self) -> None:
        """Within a step the workers wouldn't hear it. They stop when they lose the connection."""
        if not self._in_step:
            with suppress(AssayError):
                self.next_step(STOP)


@contextmanager
def lead_group(plan: TrainingPlan, checkpoint: Checkpoint, folder: Path) -> Iterator[ProcessGroup]:
    hardware, rendezvous = plan.hardware, folder.absolute() / RENDEZVOUS_FILE
    if dist.is_initialized():
        raise ConfigError("This process is in a torch.distributed group already. Start it without torchrun.")
    remove(rendezvous)
    with ExitStack() as stack:
        stack.callback(remove, rendezvous)
        store = dist.FileStore(str(rendezvous))
        store.set("hardware", json.dumps(asdict(hardware)))
        command = [sys.executable, "-m", "assay.training.worker", str(folder.absolute())]
        workers = [stack.enter_context(_worker([*command, str(index)])) for index in range(1, hardware.devices)]
        if hardware.nodes > 1:
            lines = [f"  {shlex.join(command)} {index}" for index in range(hardware.devices)]
            note("\n".join(["Waiting for the other nodes. On each of them, start:", *lines]))
        _wait_for_all(store, hardware.processes - 1, workers)
        group = stack.enter_context(_group(store, 0, hardware))
        group.broadcast((plan, checkpoint))
        stack.callback(group.stop_workers)
        yield group


@contextmanager
def join_group(folder: Path) -> Iterator[ProcessGroup]:
    if not (folder / RENDEZVOUS_FILE).exists():
        raise ConfigError(f"No run in {folder} is waiting for workers. Start the run first: it prints this command.")
    store = dist.FileStore(str(folder / RENDEZVOUS_FILE))
    hardware = Hardware(**json.loads(store.get("hardware")))
    rank = store.add("workers", 1)
    if rank >= hardware.processes:
        raise ConfigError(f"The run in {folder} has all of its {hardware.processes} processes already.")
    with _group(store, rank, hardware) as group:
        yield group


@contextmanager
def _worker(command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    # In a session of its own it doesn't get the terminal's Ctrl-C, so the leader can end the step and save.
    streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--until-eof"], env=variables, start_new_session=True, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def _wait_for_all(store: dist.Store, count: int, local_workers: list[subprocess.Popen[bytes]]) -> None:
    deadline = time.monotonic() + JOIN_SECONDS
    while (joined := store.add("workers", 0)) < count:
        if time.monotonic() > deadline or any(worker.poll() is not None for worker in local_workers):
            raise AssayError(f"Only {joined} of {count} workers joined. See their messages, then resume the run.")
        time.sleep(0.05)


@contextmanager
def _group(store: dist.Store, rank: int, hardware: Hardware) -> Iterator[ProcessGroup]:
    names = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME") if hardware.nodes == 1 else ()
    loopback = socket.if_indextoname(1)
    with environment(dict.fromkeys(names, loopback)):
        backend = "cpu:gloo,cuda:nccl" if hardware.on_gpu else "gloo"
        patience = WORKER_PATIENCE if rank else LEADER_PATIENCE
        with _collective():
            dist.init_process_group(backend, store=store, rank=rank, world_size=hardware.processes, timeout=patience)
        try:
            yield ProcessGroup()
        finally:
            dist.destroy_process_group()


@contextmanager
def _collective() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise AssayError(f"Another of the training's processes was lost ({error}). Resume the run.") from None

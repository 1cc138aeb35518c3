"""The Ray session of a sweep: the caller's, a cluster's, or an embedded one that uses loopback alone."""

import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from unittest import mock

import psutil
import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray.tune.execution import class_cache

from assay.core.errors import AssayError, ConfigError
from assay.core.signals import interruptible
from assay.tuning.options import TuningOptions
from assay.tuning.runtime import reaper
from assay.tuning.trials.resources import TrialResources

_SYSTEM_CONFIG = {
    "preload_python_modules": ["assay.core.own_process", "assay.tuning.trials.trial"],
    "worker_niceness": 0,  # or trials would run at a lower priority than the command that asked for them
    "kill_idle_workers_interval_ms": 0,  # never: one that waits a second for its trial would have to be replaced
}
OBJECT_STORE_BYTES = 100 * 2**20
CONNECT_SECONDS = 10
UNWANTED_SERVICES = ("start_api_server", "start_monitor", "start_log_monitor")
"""No setting turns these off. The first asks cloud metadata services where it runs, even with usage statistics off.
The others, the autoscaler and the forwarding of logs, would only cost a process each."""


def is_embedded(options: TuningOptions) -> bool:
    return not options.address and not ray.is_initialized()


@contextmanager
def ray_session(options: TuningOptions, embedded: TrialResources | None) -> Iterator[None]:
    """An embedded session has just the room for its allotment. One that the caller started is left running."""
    with ExitStack() as stack:
        stack.enter_context(_quiet())
        if embedded:
            stack.enter_context(embedded_ray(embedded.workers, embedded.gpus, threads=embedded.cpu))
        elif not ray.is_initialized():
            stack.enter_context(_joined(str(options.address)))
        elif options.address not in (None, "auto", ray.get_runtime_context().gcs_address):
            raise ConfigError("tuning.address names another cluster than this process has joined. Remove it.")
        if not options.storage_path and sum(node["Alive"] for node in ray.nodes()) > 1:
            raise ConfigError("This Ray has several nodes. Set tuning.storage_path to a place that all can write to.")
        yield


@contextmanager
def embedded_ray(cpus: int, gpus: int = 0, threads: int = 1) -> Iterator[None]:
    """No process of it outlives the block.

    Each of `cpus` is a worker of `threads` threads, which imports a trial's code while the caller goes on.
    """
    with loopback_environment() as private, ExitStack() as stack:
        # Tune gives trials variables of their own, for which Ray would start new workers. These inherit them anyway.
        stack.enter_context(mock.patch.multiple(class_cache, DEFAULT_ENV_VARS={}, ENV_VARS_TO_PROPAGATE=()))
        others = set(psutil.Process().children())
        try:
            # `ray.init` sets a handler for SIGTERM, and `interruptible` puts the earlier one back.
            with (
                interruptible(),
                _children_deaf_to_sigterm(),
                mock.patch.dict(os.environ, OMP_NUM_THREADS=str(threads)),
            ):
                ray.init(
                    address="local",
                    num_cpus=cpus,
                    num_gpus=gpus,
                    resources={"TPU": 0},  # or Ray would ask a metadata service about any that it finds
                    object_store_memory=OBJECT_STORE_BYTES,
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.CRITICAL,
                    _node_ip_address="127.0.0.1",
                    _temp_dir=str(private),
                    _system_config=_SYSTEM_CONFIG,
                )
        except Exception as error:  # Ray gives up after 30 seconds, with a bare Exception
            raise AssayError(f"Ray didn't start ({error}). On a busy machine, try again with --resume.") from error
        finally:
            started = [process for process in psutil.Process().children() if process not in others]
            stack.enter_context(_guarded(started, private))
        yield


@contextmanager
def loopback_environment() -> Iterator[Path]:
    """A Ray node that is started in this block stays off the network. Yields a private folder for its files."""
    # Ray keeps the first token that it sees for the life of the process, so the variable stays too.
    os.environ.setdefault("RAY_AUTH_TOKEN", _users_token() or secrets.token_hex(32))
    variables = {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "RAY_USAGE_STATS_ENABLED": "0",
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
    }
    with (
        # A short path, since sockets go under it.
        tempfile.TemporaryDirectory(prefix="assay-", dir="/tmp", ignore_cleanup_errors=True) as private,
        mock.patch.dict(os.environ, variables),
        mock.patch.multiple(Node, **dict.fromkeys(UNWANTED_SERVICES, mock.DEFAULT)),
        _no_outward_address(),
    ):
        yield Path(private)


@contextmanager
def _joined(address: str) -> Iterator[None]:
    try:
        try:
            if address != "auto":  # Ray itself would keep trying for many minutes
                host, _, port = address.rpartition(":")
                socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
            with interruptible(), _no_outward_address():
                ray.init(address=address, log_to_driver=False, logging_level=logging.CRITICAL)
        except (OSError, ValueError, OverflowError, ray.exceptions.AuthenticationError) as error:
            raise ConfigError(
                f"tuning.address: can't join a Ray cluster at '{address}' ({error}). "
                "Give its head's host:port, and run Assay on one of its nodes."
            ) from None
        yield
    finally:
        ray.shutdown()


@contextmanager
def _no_outward_address() -> Iterator[None]:
    """Keep Ray from finding this machine's address by a route to a public DNS server.

    Ray reads the switch when it is imported, which a caller who passes its objects has done already.
    """
    with mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
        yield


def _users_token() -> str | None:
    path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH", Path.home() / ".ray" / "auth_token"))
    return path.read_text().strip() if path.is_file() else None


@contextmanager
def _children_deaf_to_sigterm() -> Iterator[None]:
    """`timeout`, systemd and Slurm signal every process at once. A driver whose Ray dies first hangs, then crashes."""
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


@contextmanager
def _guarded(started: list[psutil.Process], private: Path) -> Iterator[None]:
    """Shuts Ray down after the block, and sees to it that `started` and their descendants end however this one does."""
    command = [sys.executable, "-P", reaper.__file__, str(private), *(str(process.pid) for process in started)]
    with _children_deaf_to_sigterm():
        guard = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    reap = Node.kill_all_processes

    def end_all(node: Node, **how: bool) -> None:
        guard.communicate(b"\n")
        reap(node, **how)

    with guard:
        try:
            yield
        finally:
            with mock.patch.object(Node, "kill_all_processes", end_all):
                ray.shutdown()


@contextmanager
def _quiet() -> Iterator[None]:
    """The ledger records what goes wrong in a trial, so Ray's own account of it is not shown."""
    logger = logging.getLogger("ray.tune")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        # Ray prints the death of a worker to stdout, which is for results alone.
        with warnings.catch_warnings(), redirect_stdout(sys.stderr):
            warnings.filterwarnings("ignore", module=r"(ray|tensorboardX)\.")
            yield
    finally:
        logger.setLevel(level)

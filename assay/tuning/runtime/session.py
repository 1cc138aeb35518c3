"""The Ray session of a sweep: the caller's, a cluster's, or an embedded one that uses loopback alone."""

import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path

import psutil
import ray

from assay.core.errors import AssayError, ConfigError
from assay.core.overrides import environment, silenced
from assay.core.signals import interruptible
from assay.tuning.options import TuningOptions
from assay.tuning.runtime import ray_internals, reaper
from assay.tuning.trials.resources import TrialResources

OBJECT_STORE_BYTES = 100 * 2**20
CONNECT_SECONDS = 10


class SharedSession(ExitStack):
    """Ray starts with the first of several sweeps that has trials to run, and stays for the others."""

    _has_started = False
    _embedded: TrialResources | None = None

    def start(self, options: TuningOptions, of_machine: Callable[[], TrialResources]) -> TrialResources | None:
        """The room in an embedded session. None for a cluster, which is measured once it is joined."""
        if not self._has_started:
            self._embedded = of_machine() if options.is_embedded else None
            self.enter_context(ray_session(options, self._embedded))
            self._has_started = True
        return self._embedded


@contextmanager
def ray_session(options: TuningOptions, embedded: TrialResources | None) -> Iterator[None]:
    """An embedded session has just the room for its trials. One that the caller started is left running."""
    with ExitStack() as stack:
        # The sweep's state records what goes wrong in a trial. Ray would print it, and a worker's death to stdout.
        stack.enter_context(silenced(logging.getLogger("ray.tune"), logging.CRITICAL, r"(ray|tensorboardX)\."))
        stack.enter_context(redirect_stdout(sys.stderr))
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
    with loopback_environment() as private, ray_internals.no_trial_variables(), ExitStack() as stack:
        others = set(psutil.Process().children())
        try:
            # `ray.init` sets a handler for SIGTERM, and `interruptible` puts the earlier one back.
            with interruptible(), _children_deaf_to_sigterm(), environment({"OMP_NUM_THREADS": str(threads)}):
                ray_internals.init_on_loopback(
                    private,
                    address="local",
                    num_cpus=cpus,
                    num_gpus=gpus,
                    resources={"TPU": 0},  # or Ray would ask a metadata service about any that it finds
                    object_store_memory=OBJECT_STORE_BYTES,
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.CRITICAL,
                )
        except Exception as error:  # Ray gives up after 30 seconds, with a bare Exception
            raise AssayError(f"Ray didn't start ({error}). On a busy machine, try again with --resume.") from error
        finally:
            started = [process for process in psutil.Process().children() if process not in others]
            stack.enter_context(_reaped(started, private))
        yield


@contextmanager
def loopback_environment() -> Iterator[Path]:
    """A Ray node that is started in this block stays off the network. Yields a private folder for its files."""
    # Ray keeps the first token that it sees for the life of the process, so the variable stays too.
    os.environ.setdefault("RAY_AUTH_TOKEN", _users_token() or secrets.token_hex(32))
    variables = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "RAY_USAGE_STATS_ENABLED": "0"}
    folder = tempfile.TemporaryDirectory(prefix="assay-", dir="/tmp", ignore_cleanup_errors=True)  # short, for sockets
    with folder as private, environment(variables), ray_internals.offline_nodes():
        yield Path(private)


@contextmanager
def _joined(address: str) -> Iterator[None]:
    try:
        try:
            if address != "auto":  # Ray itself would keep trying for many minutes
                host, _, port = address.rpartition(":")
                socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
            with interruptible(), ray_internals.no_outward_address():
                ray.init(address=address, log_to_driver=False, logging_level=logging.CRITICAL)
        except (OSError, ValueError, OverflowError, ray.exceptions.AuthenticationError) as error:
            raise ConfigError(
                f"tuning.address: can't join a Ray cluster at '{address}' ({error}). "
                "Give its head's host:port, and run Assay on one of its nodes."
            ) from None
        yield
    finally:
        ray.shutdown()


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
def _reaped(started: list[psutil.Process], private: Path) -> Iterator[None]:
    """Shuts Ray down after the block, and sees to it that `started` and their descendants end however this one does."""
    command = [sys.executable, "-P", reaper.__file__, str(private), *(str(process.pid) for process in started)]
    with _children_deaf_to_sigterm():
        reaping = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    with reaping:
        try:
            yield
        finally:
            ray_internals.shutdown(before_kill=lambda: reaping.communicate(b"\n"))

"""A forked process under another host's name stands for that host."""

import errno
import fcntl
import multiprocessing
import os
import signal
import socket
import time

import pytest

from assay.core.errors import AssayError, ConfigError, Interrupted
from assay.core.files import locks
from assay.core.files.atomic import write_text
from assay.core.signals import interruptible
from assay.registry.history import History
from assay.registry.registry import Registry
from assay.workflow.run_folder.folder import hold

LEASE_SECONDS = 2.0


@pytest.fixture(params=[errno.ENOSYS])
def mount(request, monkeypatch):
    """Its `flock` fails with the given error or, with None, keeps nobody out."""

    def flock(*_):
        if request.param:
            raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(locks, "LEASE_SECONDS", LEASE_SECONDS)


@pytest.fixture
def other_host(mount, tmp_path):
    """Takes a lock, and then writes to `written` until it can't."""
    forks, processes = multiprocessing.get_context("fork"), []

    def work(lock, has_it):
        socket.gethostname = lambda: "elsewhere"
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # so that only the check before a write can stop it
        with pytest.raises(AssayError, match="another may have taken over"), lock():
            has_it.set()
            while True:
                time.sleep(0.3)
                write_text(tmp_path / "written", "elsewhere")
        os._exit(0)

    def start(lock):
        has_it = forks.Event()
        processes.append(forks.Process(target=work, args=(lock, has_it)))
        processes[-1].start()
        assert has_it.wait(60)
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.join()


@pytest.mark.parametrize("mount", [errno.ENOSYS, errno.ENOLCK, None], indirect=True)
def test_a_live_hosts_claim_holds_and_a_dead_hosts_ends(other_host, tmp_path):
    history = History(tmp_path / "periods")
    process = other_host(history.claim)
    with history.claim() as claimed:
        assert not claimed
    process.kill()
    process.join()
    began = time.monotonic()
    with history.claim() as claimed:
        assert claimed and time.monotonic() - began >= LEASE_SECONDS


def test_a_host_that_was_paused_and_taken_for_dead_writes_no_more(other_host, tmp_path):
    history = History(tmp_path / "periods")
    process = other_host(history.claim)
    os.kill(process.pid, signal.SIGSTOP)
    with history.claim() as claimed:
        write_text(tmp_path / "written", "here")
        os.kill(process.pid, signal.SIGCONT)
        process.join(60)
        write_text(tmp_path / "still ours", "")
    assert (claimed, process.exitcode, (tmp_path / "written").read_text()) == (True, 0, "here")


def test_one_that_loses_its_claim_stops_without_waiting_for_a_write(mount, tmp_path):
    with pytest.raises(Interrupted), interruptible(), History(tmp_path).claim():
        (tmp_path / locks.LEASE_FILE).unlink()
        for _ in range(600):
            time.sleep(0.1)


def test_a_dead_host_frees_its_run_folder_and_its_registry(other_host, tmp_path):
    runner = other_host(lambda: hold(tmp_path / "run"))
    publisher = other_host(lambda: Registry(tmp_path, "offers").locked())
    with pytest.raises(ConfigError, match="Another process is running"), hold(tmp_path / "run"):
        pass
    runner.kill()
    publisher.kill()
    registry = Registry(tmp_path, "offers")
    with hold(tmp_path / "run"), registry.locked(), registry.locked():
        write_text(tmp_path / "run" / "result", "")
    assert not list(tmp_path.rglob(locks.LEASE_FILE))

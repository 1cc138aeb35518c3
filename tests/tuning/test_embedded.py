"""A sweep that starts Ray itself is killed, moved, interrupted and resumed, and is watched throughout."""

import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from assay.core.errors import Interrupted
from assay.core.results.tuning import TuningResult
from assay.tuning.runtime import reaper
from assay.tuning.sweep import RESULT
from tests.tuning.scripted import run_sweep, scripted_plan
from tests.tuning.sweep_process import OPTIONS

PATIENCE_SECONDS = 600
ROOT = Path(__file__).parents[2]


def start(folder, diary, *wrapper):
    command = [*wrapper, sys.executable, "-m", "tests.tuning.sweep_process", folder, diary]
    return subprocess.Popen(command, cwd=ROOT)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def await_hang(process, diary):
    """Returns the descendants of `process`, and the worker that hangs."""
    hanging = diary.with_suffix(".hanging")
    wait_until(lambda: hanging.exists() or not is_alive(process))
    family = process.children(recursive=True)
    worker = psutil.Process(int(hanging.read_text()))
    hanging.unlink()
    return family, worker


def terminate_all(process, diary, spared):
    """As `timeout` and systemd do."""
    family, worker = await_hang(process, diary)
    family = [member for member in family if member not in (*spared, worker)]
    for member in (process, *family):
        with suppress(psutil.NoSuchProcess):
            member.terminate()
    return family, worker


@pytest.fixture(scope="module")
def story(tmp_path_factory, quick_workers):
    root = tmp_path_factory.mktemp("story")
    diary, moved = root / "diary", root / "moved"
    diary.touch()

    diary.with_suffix(".hang").write_text("6")
    killed = start(root / "first", diary)
    family, _ = await_hang(psutil.Process(killed.pid), diary)
    workers = sum(any("libtorch" in part.path for part in member.memory_maps()) for member in family)
    killed.kill()
    killed.wait()
    wait_until(lambda: not any(map(is_alive, family)))
    (root / "first").rename(moved)

    diary.with_suffix(".hang").write_text("11")
    own = psutil.Process()
    others = own.children(recursive=True)
    with ThreadPoolExecutor(1) as pool, pytest.raises(Interrupted) as terminated:
        sent = pool.submit(terminate_all, own, diary, others)
        run_sweep(scripted_plan(root / "log", diary=str(diary)), moved, **OPTIONS)
    family, worker = sent.result()
    survivors = list(filter(is_alive, family))
    wait_until(lambda: not is_alive(worker))  # a fork of the tests' server, and so not Ray's to wait for
    diary.with_suffix(".hang").unlink()

    trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=bind,connect,sendto", "-o", root / "trace"]
    finished = start(moved, diary, *(trace if shutil.which("strace") else ())).wait(PATIENCE_SECONDS)
    statuses = [killed.returncode, terminated.value.exit_status, finished]
    return SimpleNamespace(folder=root, statuses=statuses, survivors=survivors, workers=workers)


def test_no_process_outlives_a_sweep(story):
    assert story.statuses == [-signal.SIGKILL, 143, 0]
    assert story.survivors == []


def test_the_reaper_ends_a_family_and_removes_its_folder_when_the_driver_is_gone(tmp_path):
    with subprocess.Popen(["sh", "-c", "sleep 600 & echo $!; exec sleep 600"], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        subprocess.run([sys.executable, "-P", reaper.__file__, tmp_path, str(parent.pid)], input=b"", check=True)
        assert not is_alive(child)
    assert parent.returncode == -signal.SIGKILL
    assert not tmp_path.exists()


def test_trials_run_on_the_worker_that_did_its_imports_while_the_estimator_was_fitted(story):
    assert story.workers == 1


def test_a_resumed_sweep_is_the_unbroken_one_and_trains_no_epoch_twice(story, tmp_path):
    diary = tmp_path / "diary"
    unbroken = run_sweep(scripted_plan(tmp_path, diary=str(diary)), tmp_path, **OPTIONS).tuning_result
    resumed = TuningResult.load(story.folder / "moved" / RESULT)

    def outline(result):
        return [(trial.params, trial.status, trial.epochs, trial.metric) for trial in result.trials]

    assert outline(resumed) == outline(unbroken)
    assert "stopped" in [trial.status for trial in resumed.trials]
    assert (story.folder / "diary").read_text() == diary.read_text()


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_an_embedded_sweep_binds_and_connects_to_loopback_only(story):
    addresses = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]*)"', (story.folder / "trace").read_text())
    assert addresses
    assert set(addresses) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}

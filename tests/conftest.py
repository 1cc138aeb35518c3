import json
import os
import subprocess
import sys
import traceback
from dataclasses import dataclass
from types import SimpleNamespace
from unittest import mock

import pytest

from assay.cli.main import main
from tests.tuning.workers import fork_server, quick_workers  # noqa: F401

# Test processes run side by side, and the networks are too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def assay(capsys, monkeypatch):
    """Run a command in this process, as if its output went to a file."""
    monkeypatch.delenv("COLUMNS", raising=False)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Finished(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session", autouse=True)
def quick_serving_check():
    """Every verdict starts a process to import torch alone, which takes seconds. Here its script runs in this one."""
    from assay.serving import bare_process, parity  # here, since torch's threads are set up above

    def run(command, **_):
        package = sys.modules["assay"]
        try:
            bare_process.main(*map(str, command[-3:]))
        except Exception:
            return subprocess.CompletedProcess(command, 1, stderr=traceback.format_exc())
        finally:
            sys.modules["assay"] = package
        return subprocess.CompletedProcess(command, 0)

    with mock.patch.object(parity, "subprocess", SimpleNamespace(run=run)):
        yield


@pytest.fixture(autouse=True)
def real_serving_check(request, monkeypatch):
    """The tests of serving and of the validators start that process."""
    if request.path.parent.name in ("serving", "validators"):
        monkeypatch.setattr("assay.serving.parity.subprocess", subprocess)


def pytest_collection_modifyitems(items):
    """The longest files go first, so that neither process is left to finish one alone."""
    longest = {
        "test_embedded.py",
        "test_spark.py",
        "test_sweep.py",
        "test_docs.py",
        "test_resume.py",
        "test_cluster.py",
    }
    items.sort(key=lambda item: item.path.name not in longest)

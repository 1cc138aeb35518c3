import json
import os
from dataclasses import dataclass

import pytest

from assay.cli.main import main
from tests.s3 import s3, s3_server  # noqa: F401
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


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no process is left to finish one alone."""
    longest = {
        "test_embedded.py",
        "test_spark.py",
        "test_sweep.py",
        "test_docs.py",
        "test_resume.py",
        "test_cluster.py",
    }
    items.sort(key=lambda item: item.path.name not in longest)

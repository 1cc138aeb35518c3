"""Fixtures under which Ray's workers start in a moment."""

import os
import subprocess
import sys
from unittest import mock

import pytest

from tests.tuning import forked_workers


@pytest.fixture(scope="session")
def fork_server():
    """Yields the variable that leads to it."""
    from assay.tuning.runtime.session import loopback_environment  # here, since conftest sets up torch's threads first

    with loopback_environment():
        variable = {forked_workers.SOCKET_VARIABLE: f"/tmp/assay-forks-{os.getpid()}"}
        command = [sys.executable, forked_workers.__file__]
        server = subprocess.Popen(command, env=os.environ | variable, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with server:
        server.stdout.readline()
        yield variable
    os.unlink(*variable.values())


@pytest.fixture(scope="module")
def quick_workers(fork_server):
    if "PLAIN_RAY_WORKERS" in os.environ:  # an older Ray reads a worker's variables as it is imported, before the fork
        yield
        return
    launcher = mock.patch("ray._private.ray_constants.SETUP_WORKER_FILENAME", forked_workers.__file__)
    with launcher, mock.patch.dict(os.environ, fork_server):
        yield

"""`make test-newest` runs this, with OTHER_PYTHON set to the environment that has the oldest torch."""

import os
import subprocess
from pathlib import Path

import pytest
import torch

from assay.serving.parity import check_serving
from tests.serving.policies import ACTIONS, exported, mixed_states

THERE = """
import sys, torch
from pathlib import Path
from tests.serving.test_other_torch import check, write
check(Path(sys.argv[1]))
write(Path(sys.argv[2]))
print(torch.__version__)
"""


def write(folder):
    for kind in ACTIONS:
        exported(folder / kind, mixed_states(kind), kind)


def check(folder):
    for kind in ACTIONS:
        findings = check_serving(folder / kind / "default_model.torchscript", mixed_states(kind))
        assert (findings.faults, findings.compared) == ([], True)


@pytest.mark.skipif("OTHER_PYTHON" not in os.environ, reason="it needs a second environment")
def test_a_file_of_either_torch_serves_under_the_other(tmp_path):
    write(tmp_path / "here")

    command = [os.environ["OTHER_PYTHON"], "-c", THERE, tmp_path / "here", tmp_path / "there"]
    there = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])

    assert there.returncode == 0, there.stderr
    assert there.stdout.strip() != torch.__version__
    check(tmp_path / "there")

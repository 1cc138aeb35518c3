"""Checks a policy file in a process that has torch and not Assay."""

import io
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from assay.core.errors import DataError
from assay.core.files.run_files import PARITY_FILE
from assay.core.records import FORMAT_VERSION, check_format_version
from assay.policy.states import States
from assay.serving.contract import TOLERANCE, Outputs
from assay.serving.load import last_line, load_policy

Call = tuple[list[Any], Outputs]
"""Arguments, and what came out."""

MOST_PROBE_ROWS = 256
_PARITY = "parity"


@dataclass(frozen=True)
class ServingFindings:
    faults: list[str]
    """Whole sentences."""
    compared: bool = False
    """Whether the trained model's outputs lay beside the file, so that the two were compared."""


def parity_content(calls: dict[str, Call]) -> bytes:
    """The content of `PARITY_FILE`. `calls` is by the name of the exported file."""
    content = io.BytesIO()
    torch.save({"format_version": FORMAT_VERSION, "calls": calls}, content)
    return content.getvalue()


def check_serving(path: Path, probe: States) -> ServingFindings:
    """Holds the file to the contract on rows of `probe`, and on harder ones made from them."""
    try:
        contract = load_policy(path).contract
        contract.description.require(probe.numeric, probe.categorical, "the log")
        trained = _stored_call(path)
        cases = contract.test_cases(contract.for_one_call(probe, MOST_PROBE_ROWS))
        calls = {name: contract.arguments(states) for name, states in cases.items()}
        results = _call_with_torch_alone(path, calls | ({_PARITY: trained[0]} if trained else {}))
    except DataError as error:
        return ServingFindings([str(error)])
    faults: dict[str, str] = {}  # by cause, since one cause often fails every case
    for name, states in cases.items():
        if cause := _failure(results[name]) or contract.breach(results[name], states):
            faults.setdefault(cause, f"On {name}, {cause}.")
    if trained and (cause := _failure(results[_PARITY]) or difference(results[_PARITY], trained[1])):
        faults.setdefault(cause, f"The file is not the trained model: {cause}.")
    return ServingFindings(list(faults.values()), compared=trained is not None)


def difference(outputs: Outputs, expected: Outputs) -> str | None:
    """How the outputs differ from the trained model's by more than rounding, if they do."""
    for name, values in expected.items():
        if name not in outputs or outputs[name].shape != values.shape:
            return f"`{name}` is absent or has another shape"
        gap = torch.where(outputs[name] == values, 0, outputs[name] - values).abs()
        if name == "probabilities":
            gap = gap[~_tipped(outputs[name], expected)]
        if not (gap <= TOLERANCE * values.abs().max()).all():
            return f"`{name}` differs by up to {gap.max():.3g}"
    return None


def _tipped(probabilities: Tensor, expected: Outputs) -> Tensor:
    """[B]: two actions are so nearly tied that rounding chose the other one."""
    scores = expected["scores"]
    chosen, due = (values.argmax(1, keepdim=True) for values in (probabilities, expected["probabilities"]))
    lost = (scores.gather(1, due) - scores.gather(1, chosen)).abs()
    return ((chosen != due) & (lost <= TOLERANCE * (scores.max() - scores.min()))).squeeze(1)


def _stored_call(path: Path) -> Call | None:
    if not (stored := path.with_name(PARITY_FILE)).is_file():
        return None
    try:
        document = torch.load(stored)
    except Exception as error:  # torch raises many kinds for a damaged file
        raise DataError(f"{stored} can't be read ({last_line(error)}). Restore it, or run again.") from None
    check_format_version(document, str(stored))
    call: Call | None = document["calls"].get(path.name)
    return call


def _call_with_torch_alone(path: Path, calls: dict[str, list[Any]]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        calls_path, results_path = Path(folder, "calls.pt"), Path(folder, "results.pt")
        torch.save(calls, calls_path)
        script = Path(__file__).with_name("bare_process.py")
        command: list[str | Path] = [sys.executable, "-P", script, path, calls_path, results_path]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        if finished.returncode:
            cause = last_line(finished.stderr) or f"exit status {finished.returncode}"
            raise DataError(f"The file can't be served with torch alone: {cause}")
        results: dict[str, Any] = torch.load(results_path)
    return results


def _failure(result: object) -> str | None:
    return f"the call fails with {last_line(result).rstrip('.')}" if isinstance(result, str) else None

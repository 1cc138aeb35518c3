"""Checks a policy file in a process that has torch and not Assay."""

import io
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from assay.core.errors import DataError
from assay.core.files.run_files import PARITY_FILE
from assay.core.records import FORMAT_VERSION, check_format_version
from assay.policy.states import States
from assay.serving.calls import Call, arguments
from assay.serving.contract import breach, difference, last_line
from assay.serving.description import Description
from assay.serving.load import load_policy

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
        description = load_policy(path).description
        description.require(probe.numeric, probe.categorical, "the log")
        trained = _stored_call(path)
        cases = _cases(description, probe.take(slice(MOST_PROBE_ROWS)))
        calls = {name: arguments(description, states) for name, states in cases.items()}
        results = _call_with_torch_alone(path, calls | ({_PARITY: trained[0]} if trained else {}))
    except DataError as error:
        return ServingFindings([str(error)])
    faults: dict[str, str] = {}  # by cause, since one cause often fails every case
    for name, states in cases.items():
        if cause := _failure(results[name]) or breach(description, results[name], torch.tensor(states.allowed)):
            faults.setdefault(cause, f"On {name}, {cause}.")
    if trained and (cause := _failure(results[_PARITY]) or difference(results[_PARITY], trained[1])):
        faults.setdefault(cause, f"The file is not the trained model: {cause}.")
    return ServingFindings(list(faults.values()), compared=trained is not None)


def _cases(description: Description, probe: States) -> dict[str, States]:
    if description.kind == "discrete":  # the log may have other actions than the file
        probe = replace(probe, allowed=np.ones((len(probe), len(description.actions)), dtype=bool))
    unknown = replace(
        probe,
        numeric={name: np.full_like(values, np.nan) for name, values in probe.numeric.items()},
        categorical={
            name: np.resize(np.array(["", "\0unseen"], dtype=object), len(probe)) for name in probe.categorical
        },
    )
    cases = {"logged rows": probe, "one row": probe.take(slice(1)), "missing values and unseen categories": unknown}
    if description.kind != "continuous":
        draws = np.random.default_rng(0).random(probe.allowed.shape) * probe.allowed
        kept = draws >= draws.max(1, keepdims=True) / 2
        cases["rows that forbid some actions"] = replace(probe, allowed=kept & probe.allowed)
    return cases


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

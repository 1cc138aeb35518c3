"""Checks a policy file as a server would call it: with its library, and with nothing of Assay's or a plug-in's."""

import io
import re
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from assay.core.arrays import Flags, Floats, Integers
from assay.core.errors import DataError
from assay.core.files.run_files import PARITY_FILE
from assay.core.records import FORMAT_VERSION, check_format_version
from assay.policy.states import States
from assay.serving import jit
from assay.serving.bare_process import call_each
from assay.serving.contracts.base import TOLERANCE
from assay.serving.load import LoadedPolicy, load_policy
from assay.serving.runtimes.base import Inputs, Outputs, RuntimeFailure, last_line
from assay.serving.runtimes.torchscript import TorchScriptRuntime, as_arguments, as_arrays

Call = tuple[list[Any], dict[str, Tensor]]
"""Arguments, and what came out."""

MOST_PROBE_ROWS = 256
_PARITY = "parity"
_EXTENSION = re.compile(rb"\bops\.(?!(?:aten|prim)\.)|\btorch\.classes\.")
"""How a TorchScript archive names an operator or a class that a library may have registered."""


@dataclass(frozen=True)
class ServingFindings:
    faults: list[str]
    """Whole sentences."""
    compared: bool = False
    """Whether the trained model's outputs lay beside the file, so that the two were compared."""
    library: str = ""
    """What the file was loaded with."""


def parity_content(calls: dict[str, Call]) -> bytes:
    """The content of `PARITY_FILE`. `calls` is by the name of the exported file."""
    content = io.BytesIO()
    torch.save({"format_version": FORMAT_VERSION, "calls": calls}, content)
    return content.getvalue()


def check_serving(path: Path, probe: States) -> ServingFindings:
    """Holds the file to the contract on rows of `probe`, and on harder ones made from them."""
    try:
        policy = load_policy(path)
        contract, trained = policy.contract, _stored_call(path)
        contract.description.require(probe.numeric, probe.categorical, "the log")
        cases = contract.test_cases(contract.for_one_call(probe, MOST_PROBE_ROWS))
        results = _results(policy, {name: contract.inputs(states) for name, states in cases.items()}, trained)
    except DataError as error:
        return ServingFindings([str(error)])
    faults: dict[str, str] = {}  # by cause, since one cause often fails every case
    for name, states in cases.items():
        if cause := _failure(results[name]) or contract.breach(results[name], states):
            faults.setdefault(cause, f"On {name}, {cause}.")
    if trained and (cause := _failure(results[_PARITY]) or difference(results[_PARITY], as_arrays(trained[1]))):
        faults.setdefault(cause, f"The file is not the trained model: {cause}.")
    return ServingFindings(list(faults.values()), trained is not None, policy.runtime.library)


def difference(outputs: Outputs, expected: Outputs, close_calls: int = 0) -> str | None:
    """How the outputs differ from the `expected` by more than rounding, if they do.

    `close_calls` rows may differ by more, for a tie that the scores don't show, as within a mixture or a tree.
    """
    for name, values in expected.items():
        if name not in outputs or outputs[name].shape != values.shape:
            return f"`{name}` is absent or has another shape"
        differs = outputs[name] != values
        gaps = np.abs(np.subtract(outputs[name], values, out=np.zeros(values.shape), where=differs, dtype=float))
        by_row = gaps.reshape(len(gaps), -1).max(1, initial=0)
        if name == "probabilities":
            by_row[_tipped(outputs[name], expected)] = 0
        elif name == "rankings":
            by_row[_reordered(outputs[name], expected)] = 0
        is_near = by_row <= TOLERANCE * np.abs(values[np.isfinite(values)]).max(initial=0)
        if (~is_near).sum() > close_calls:
            return f"`{name}` differs by up to {by_row.max():.3g}"
    return None


def _tipped(probabilities: Floats, expected: Outputs) -> Flags:
    """[B]: two actions are so nearly tied that rounding chose the other one."""
    scores, rows = expected["scores"], np.arange(len(probabilities))
    chosen, due = probabilities.argmax(1), expected["probabilities"].argmax(1)
    lost = np.abs(scores[rows, due] - scores[rows, chosen])
    return np.asarray((chosen != due) & (lost <= TOLERANCE * np.ptp(scores)))


def _reordered(rankings: Integers, expected: Outputs) -> Flags:
    """[B]: they differ only in items that are so nearly tied that rounding decided."""
    scores = expected["scores"][:, None]
    own, due = (np.take_along_axis(scores, each, 2) for each in (rankings, expected["rankings"]))
    return np.asarray((np.abs(own - due) <= TOLERANCE * np.abs(scores).max()).all((1, 2)))


def _results(policy: LoadedPolicy, calls: dict[str, Inputs], trained: Call | None) -> dict[str, Any]:
    """Each call's outputs, or its error as text. Only a TorchScript file could lean on code in this process."""
    if isinstance(policy.runtime, TorchScriptRuntime):
        arguments = {name: as_arguments(inputs) for name, inputs in calls.items()}
        results = _call_with_torch_alone(policy.path, arguments | ({_PARITY: trained[0]} if trained else {}))
        return {name: result if isinstance(result, str) else as_arrays(result) for name, result in results.items()}
    results = {}
    for name, inputs in calls.items():
        try:
            results[name] = policy.runtime(inputs)
        except RuntimeFailure as cause:
            results[name] = str(cause)
    return results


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
    """A new process takes seconds to import torch, so one is started only where it could give another answer."""
    if not _may_lean_on_this_process(path):
        return call_each(jit.load(path), calls)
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


def _may_lean_on_this_process(path: Path) -> bool:
    """A file holds all of its code, and no Python. It reaches only what is registered with torch, and its defaults."""
    if torch.get_default_dtype() != torch.float32:
        return True
    with zipfile.ZipFile(path) as archive:
        code = (name for name in archive.namelist() if name.endswith((".py", ".pkl")))
        return any(_EXTENSION.search(archive.read(name)) for name in code)


def _failure(result: object) -> str | None:
    return f"the call fails with {last_line(result).rstrip('.')}" if isinstance(result, str) else None

"""Writes serving modules to files, with what the trained model says on some rows, to compare the files with."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from assay.core.errors import AssayError
from assay.core.files.access import OWNER_ONLY
from assay.core.files.atomic import atomic
from assay.core.files.run_files import DEFAULT_MODEL, ONNX_MODEL, PARITY_FILE
from assay.core.records import to_json
from assay.policy.states import States
from assay.serving import jit
from assay.serving.description import DESCRIPTION_FILE
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions
from assay.serving.parity import MOST_PROBE_ROWS, Call, difference, parity_content
from assay.serving.runtimes.torchscript import as_arrays
from assay.serving.skew.baseline import Baseline
from assay.serving.torch_export import to_torch_export

_KEPT = ("action_names", "of_fold")
"""Beside `forward`: what ReAgent's clients read, and what a mixture is judged by."""
_REAGENT_FILE = f"{DEFAULT_MODEL}_reagent.torchscript"
_SUFFIXES = {"torch_export": "pt2", "onnx": "onnx"}


def exported_files(module_names: Sequence[str], options: ServingOptions) -> list[str]:
    """The names of the files that `export` may write."""
    suffixes = ["torchscript", *(suffix for form, suffix in _SUFFIXES.items() if form in options.formats)]
    names = [f"{name}.{suffix}" for name in module_names for suffix in suffixes]
    return [*names, PARITY_FILE, *[_REAGENT_FILE] * options.reagent_signature]


@torch.no_grad()
def export(
    modules: Mapping[str, ServingModule],
    folder: Path,
    options: ServingOptions,
    probe: States,
    model_ids: Mapping[str, str] | None = None,
    action_order: Sequence[str] = (),
    possible_actions: str | None = None,
    missing_words: Sequence[str] | None = None,
    action_aliases: Mapping[str, str] | None = None,
) -> dict[str, Path]:
    """Each file by name: a module's own for TorchScript, and with the format after it for the others.
    The policy's ONNX file is just `onnx`.

    `probe` is a sample of training's states. `action_order` is that of the scores under ReAgent's call.
    `possible_actions` is the log's column of them, and the last two are what it was read with.
    """
    contract = next(iter(modules.values())).contract
    policy = contract.description
    columns = {name: values for name, values in contract.feature_columns(probe).items() if name not in policy.ignored}
    baselines = {name: Baseline.of(values, policy.categories.get(name, ())) for name, values in columns.items()}
    probe = contract.for_one_call(probe, MOST_PROBE_ROWS)
    paths: dict[str, Path] = {}
    calls: dict[str, Call] = {}
    for name, module in modules.items():
        own = replace(
            module.contract.described_with(probe),
            model_id=(model_ids or {}).get(name),
            possible_actions=possible_actions,
            baselines=baselines,
            seldom_allowed=contract.seldom_allowed(probe),
            action_aliases={
                alias: meant for alias, meant in (action_aliases or {}).items() if alias and meant in policy.actions
            },
            missing_words=None if missing_words is None else list(missing_words),
        )
        description = to_json(own.to_document())
        given = module.arguments(probe)
        expected = module(*given)
        paths[name] = write_file(
            folder / f"{name}.torchscript", _to_torchscript(module, {DESCRIPTION_FILE: description})
        )
        calls[paths[name].name] = (given, expected)
        if "torch_export" in options.formats:
            content, outputs = to_torch_export(module, description, probe)
            if cause := difference(outputs, as_arrays(expected)):
                raise AssayError(f"As torch_export, {name} is not the trained model: {cause}. Drop that format.")
            paths[f"{name}_torch_export"] = write_file(folder / f"{name}.pt2", content)
        if "onnx" in options.formats:
            content = _to_onnx(paths[name], module, probe)
            paths[ONNX_MODEL if name == DEFAULT_MODEL else f"{name}_onnx"] = write_file(
                folder / f"{name}.onnx", content
            )
    if options.reagent_signature:
        content = _to_torchscript(modules[DEFAULT_MODEL].with_reagent_signature(action_order, options), {})
        paths[f"{DEFAULT_MODEL}_reagent"] = write_file(folder / _REAGENT_FILE, content)
    write_file(folder / PARITY_FILE, parity_content(calls), OWNER_ONLY)  # it holds rows of the log
    return paths


def _to_torchscript(module: torch.nn.Module, extra_files: dict[str, str]) -> bytes:
    """Freezing makes one flat graph of it, which is much of the speed on a single row."""
    try:
        scripted = jit.script(module.eval())
    except (RuntimeError, torch.jit.frontend.FrontendError) as error:
        raise AssayError(f"The manager's network must be one that TorchScript can compile:\n{error}") from error
    kept = [name for name in _KEPT if hasattr(module, name)]
    content: bytes = jit.freeze(scripted, kept).save_to_buffer(_extra_files=extra_files)
    return content


def _to_onnx(torchscript: Path, module: ServingModule, probe: States) -> bytes:
    from assay.serving.onnx_export.convert import Untranslatable, to_onnx  # it needs the extra

    try:
        return to_onnx(torchscript, module.contract, probe)
    except Untranslatable as cause:
        remedy = "Take onnx out of serving_options.formats."
        raise AssayError(f"{torchscript.name} has no ONNX form, since {cause}. {remedy}") from None


def write_file(path: Path, content: bytes, mode: int = 0o666) -> Path:
    """Through Python rather than torch, for which a full disk is no `OSError`."""
    with atomic(path) as partial:
        partial.touch(mode)
        partial.write_bytes(content)
    return path

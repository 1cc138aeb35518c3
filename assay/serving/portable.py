"""ONNX and `torch.export` files. They hold no text, so they take every feature in one matrix of numbers."""

import io
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import ExportedProgram

from assay.policy.states import States
from assay.serving.contract import Outputs
from assay.serving.description import DESCRIPTION_FILE
from assay.serving.modules import ServingModule


class TensorsOnly(nn.Module):
    def __init__(self, module: ServingModule) -> None:
        super().__init__()
        self.module = module

    def forward(self, features: Tensor, *further: Tensor) -> Outputs:
        """`features` is float64 [B, F], in the order of the description's `columns`."""
        outputs: Outputs = self.module.compute(features.t(), *further)
        return outputs


def tensor_inputs(module: ServingModule, states: States) -> dict[str, Tensor]:
    features = module.preprocessor.reader.read(states).t().contiguous()
    return {"features": features, **module.contract.further_inputs(states)}


def to_torch_export(program: ExportedProgram, description: str, inputs: dict[str, Tensor]) -> tuple[bytes, Outputs]:
    """The file's content, and what it says on `inputs` once loaded again."""
    content = io.BytesIO()
    with _quiet():
        torch.export.save(program, content, extra_files={DESCRIPTION_FILE: description})
        loaded = torch.export.load(io.BytesIO(content.getvalue())).module()
    return content.getvalue(), loaded(*inputs.values())


def to_onnx(program: ExportedProgram, description: str, inputs: dict[str, Tensor]) -> tuple[bytes, Outputs]:
    """The file's content, and what ONNX Runtime makes of it on `inputs`."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as it starts; otherwise it reports to its maker
    import onnxruntime

    names = list(program.module()(*inputs.values()))
    with _quiet():
        converted: Any = torch.onnx.export(
            program,
            input_names=list(inputs),
            output_names=names,
            custom_translation_table={torch.ops.aten.searchsorted.Tensor: _onnx_searchsorted},
            verbose=False,
        )
    converted.model.metadata_props[DESCRIPTION_FILE] = description
    content = converted.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    values = session.run(names, {name: tensor.numpy() for name, tensor in inputs.items()})
    return content, dict(zip(names, map(torch.from_numpy, values), strict=True))


def trace(module: ServingModule, probe: States) -> ExportedProgram:
    """Tracing would fix a size of 1, so the example has three rows, each with its candidates twice over."""
    example = tensor_inputs(module, probe.take(np.zeros(3, dtype=int)))
    sizes = {name: {0: torch.export.Dim("rows")} for name in example}
    for name in module.contract.ragged_inputs:
        example[name] = example[name].repeat_interleave(2, dim=1)
        sizes[name][1] = torch.export.Dim("candidates")
    first, *further = sizes.values()
    shapes = (first, tuple(further)) if further else (first,)
    with _quiet():
        program = torch.export.export(TensorsOnly(module).eval(), tuple(example.values()), dynamic_shapes=shapes)
    program.example_inputs = None  # they are rows of the log
    return program


def _onnx_searchsorted(sorted_values: Any, values: Any) -> Any:
    """ONNX has no such operator, so count the smaller values."""
    from onnxscript import INT64
    from onnxscript import opset18 as op

    smaller = op.Less(sorted_values, op.Unsqueeze(values, [-1]))
    return op.ReduceSum(op.Cast(smaller, to=INT64.dtype), [-1], keepdims=0)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporters warn of their own internals."""
    earlier = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(earlier)

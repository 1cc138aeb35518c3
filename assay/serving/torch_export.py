"""A `torch.export` file. It holds no text, so it takes every feature in one matrix of numbers."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from assay.policy.states import States
from assay.serving.description import DESCRIPTION_FILE
from assay.serving.modules import ServingModule
from assay.serving.runtimes.base import Outputs
from assay.serving.runtimes.torchscript import as_arrays


class TensorsOnly(nn.Module):
    def __init__(self, module: ServingModule) -> None:
        super().__init__()
        self.module = module

    def forward(self, features: Tensor, *further: Tensor) -> dict[str, Tensor]:
        """`features` is float64 [B, F], in the order of the description's `columns`."""
        outputs: dict[str, Tensor] = self.module.compute(features.t(), *further)
        return outputs


def to_torch_export(module: ServingModule, description: str, probe: States) -> tuple[bytes, Outputs]:
    """The file's content, and what it says on `probe` once loaded again."""
    contract, content = module.contract, io.BytesIO()
    rows, candidates = torch.export.Dim("rows"), torch.export.Dim("candidates")
    further = tuple(
        {0: rows, 1: candidates} if name in contract.ragged_inputs else {0: rows}
        for name in contract.further_inputs(probe)
    )
    example, shapes = _inputs(module, contract.example(probe, 3)), ({0: rows}, further) if further else ({0: rows},)
    with quiet():
        program = torch.export.export(TensorsOnly(module).eval(), example, dynamic_shapes=shapes)
        program.example_inputs = None  # they are rows of the log
        torch.export.save(program, content, extra_files={DESCRIPTION_FILE: description})
        loaded = torch.export.load(io.BytesIO(content.getvalue())).module()
    return content.getvalue(), as_arrays(loaded(*_inputs(module, probe)))


def _inputs(module: ServingModule, states: States) -> tuple[Tensor, ...]:
    columns, *further = module.tensors(states)
    return columns.t().contiguous(), *further


@contextmanager
def quiet() -> Iterator[None]:
    """torch's exporters warn of their own internals."""
    earlier = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(earlier)

"""Runs a TorchScript file."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

from assay.serving import jit
from assay.serving.description import DESCRIPTION_FILE
from assay.serving.runtimes.base import Inputs, Outputs, RuntimeFailure, last_line


class TorchScriptRuntime:
    library = "torch"

    def __init__(self, content: bytes) -> None:
        extras = {DESCRIPTION_FILE: ""}
        try:
            self.module = jit.load(content, extras)
        except (RuntimeError, ValueError) as error:
            raise RuntimeFailure(last_line(error)) from None
        self._call: Callable[..., object] = self.module
        self.description: str | bytes = extras[DESCRIPTION_FILE]

    def of_fold(self, fold: int) -> Self:
        """Of a mixture: the member that didn't learn from that fold."""
        member = copy.copy(self)
        member._call = partial(self.module.of_fold, fold)
        return member

    def __call__(self, inputs: Inputs) -> Outputs:
        try:
            # The profiling executor would compile anew for each size of batch, which costs more than it saves.
            with torch.no_grad(), torch.jit.optimized_execution(False):
                return as_arrays(self._call(*as_arguments(inputs)))
        except (RuntimeError, IndexError, torch.jit.Error) as error:
            raise RuntimeFailure(last_line(error)) from None


def as_arguments(inputs: Inputs) -> list[Any]:
    """Of a serving module's call, in order."""
    numeric = {name: torch.tensor(values) for name, values in inputs.numeric.items()}
    categorical = {name: texts.tolist() for name, texts in inputs.categorical.items()}
    further: list[Any] = [torch.tensor(values) for values in inputs.further.values()]
    return [numeric, categorical, *(further or [None])]


def as_arrays(outputs: object) -> Outputs:
    """Nothing, where a module has returned no dictionary of tensors."""
    if not isinstance(outputs, dict) or not all(isinstance(each, Tensor) for each in outputs.values()):
        return {}
    return {
        name: (each.double() if each.is_floating_point() else each).numpy(force=True) for name, each in outputs.items()
    }

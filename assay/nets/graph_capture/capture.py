"""The operations of a `with` block, those of a backward pass too."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from assay.nets.graph_capture.calls import Call, TensorRef, storages, swap
from assay.nets.graph_capture.graph import CapturedGraph
from assay.nets.graph_capture.pruning import prune


class GraphCapture(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operation is torch.ops.aten._unsafe_view.default:
            operation = torch.ops.aten.view.default  # the same, but it declares that its result shares memory
        defaults = {argument.name: argument.default_value for argument in operation._schema.arguments}
        arguments = swap(Tensor, TensorRef.of, defaults | dict(zip(defaults, args, strict=False)) | (kwargs or {}))
        result = operation(*args, **kwargs or {})
        returns = swap(Tensor, TensorRef.of, result if isinstance(result, tuple) else [result])
        self.calls.append(Call(operation, arguments, returns))
        return result

    def graph(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> CapturedGraph | None:
        """From other inputs of the same shapes to their outputs. Weights and buffers are read as they then are.

        None where the block looked at a tensor's values, which may have steered it, or changed what it didn't create.
        """
        created, written = set[int](), set[int]()
        for call in self.calls:
            created |= storages(call.results) - storages(call.reads)
            if call.writes:
                written |= storages(call.results or call.reads)
        if written - created or not all(call.is_repeatable for call in self.calls):
            return None
        sources, ends = list(map(TensorRef.of, inputs)), list(map(TensorRef.of, outputs))
        return CapturedGraph(prune(self.calls, sources, ends, written), sources, ends)

"""Calls as a graph for TorchScript's interpreter. `torch.jit.trace` would build one too, but fails on layer norm."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from assay.nets.graph_capture.calls import Call, Recording, TensorRef

_TENSOR = torch.TensorType.get()
_ENUMS = {torch.strided: 0, torch.contiguous_format: 0, torch.preserve_format: 1, torch.channels_last: 2}
"""Their numbers in TorchScript."""


class CapturedGraph:
    def __init__(self, recording: Recording) -> None:
        calls, inputs, outputs = recording
        self._graph: Any = torch.Graph()
        self._values = {ref: self._graph.addInput() for ref in inputs}
        self._held: list[Tensor] = []
        """Weights and constants: the function's arguments after the inputs."""
        for call in calls:
            self._append(call)
        self._graph.registerOutput(self._value(outputs, torch.ListType(_TENSOR)))
        self._function = torch._C._create_function_from_graph("replay", self._graph)
        del self._values  # and with them the recorded tensors

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        # TorchScript's optimiser would choose other kernels. The second guard skips autograd's bookkeeping.
        with torch.jit.optimized_execution(False), torch._C._AutoDispatchBelowADInplaceOrView():
            return self._function(*inputs, *self._held)

    def _append(self, call: Call) -> None:
        schema = call.operation._schema
        arguments = [self._argument(call, one.name, one.type) for one in schema.arguments]
        values = self._node(schema.name, arguments, [one.type for one in schema.returns])
        for value, returned in zip(values, call.returns, strict=False):
            if isinstance(returned, list):
                parts = self._node("prim::ListUnpack", [value], [_TENSOR] * len(returned))
                self._values.update(zip(returned, parts, strict=True))
            else:
                self._values[returned] = value

    def _argument(self, call: Call, name: str, kind: Any) -> Any:
        argument = call.arguments[name]
        if kind == _TENSOR and isinstance(argument, int | float) and call.results[0].tensor.dtype == torch.float32:
            argument = TensorRef.of(torch.tensor(argument, dtype=torch.float32))  # or each replay would convert it
        return self._value(argument, kind)

    def _value(self, argument: Any, kind: Any) -> Any:
        if isinstance(argument, TensorRef):
            if argument not in self._values:
                self._values[argument] = self._graph.addInput()
                self._held.append(argument.tensor)
            return self._values[argument]
        if isinstance(argument, list) and all(isinstance(part, TensorRef | None) for part in argument):
            kind = kind.getElementType() if isinstance(kind, torch.OptionalType) else kind
            return self._node("prim::ListConstruct", [self._value(part, None) for part in argument], [kind])[0]
        is_enum = isinstance(argument, torch.memory_format | torch.layout)
        return self._graph.insertConstant(_ENUMS[argument] if is_enum else argument)

    def _node(self, name: str, arguments: list[Any], kinds: list[Any]) -> list[Any]:
        node = self._graph.insertNode(self._graph.create(name, arguments, len(kinds)))
        return [value.setType(kind) for value, kind in zip(node.outputs(), kinds, strict=True)]

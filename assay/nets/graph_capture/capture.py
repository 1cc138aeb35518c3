"""The operations of a `with` block, those of a backward pass too, pruned to what a replay must make."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from assay.nets.graph_capture.calls import Call, Recording, TensorRef, storages, swap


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

    def recording(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Recording | None:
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
        unsteady = written | storages(ends)  # the caller may write to the outputs
        return Recording(_used(list(_new(self.calls, sources, unsteady)), ends), sources, ends)


def _new(calls: list[Call], inputs: list[TensorRef], unsteady: set[int]) -> Iterator[Call]:
    """Leaves out views of weights, whatever follows from constants alone, and whatever is at hand already."""
    at_hand = {ref: ref for ref in inputs}
    constants: set[int] = set()
    made: dict[str, list[TensorRef]] = {}
    for recorded in calls:
        call = recorded._replace(arguments=swap(TensorRef, lambda ref: at_hand.get(ref, ref), recorded.arguments))
        reads, results, signature = call.reads, call.results, f"{call.operation}{call.arguments}"
        if call.operation.is_view and (reads[0] not in at_hand or all(ref in at_hand for ref in results)):
            continue
        is_pure = not call.is_random and not unsteady & storages(reads + results)
        if is_pure and storages(reads) <= constants:
            constants |= storages(results)
        elif is_pure and signature in made:
            at_hand.update(zip(results, made[signature], strict=True))
        else:
            made[signature] = results
            at_hand.update(zip(results, results, strict=True))
            yield call


def _used(calls: list[Call], outputs: list[TensorRef]) -> list[Call]:
    """Random numbers are drawn even where nothing reads them, so that the later ones stay the same."""
    wanted, used = set(outputs), []
    for call in reversed(calls):
        if call.writes or call.is_random or not wanted.isdisjoint(call.results):
            wanted.update(call.reads)
            used.append(call)
    return used[::-1]

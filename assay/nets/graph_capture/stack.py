"""Several models' recordings as one, whose operations have a leading axis for the model.

Each matrix product becomes a batched one. An operation is batched where the models agree in its shapes and numbers,
and is otherwise made once for each. So their inputs may differ in width, and their losses in their constants.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from assay.nets.graph_capture.calls import Call, Recording, TensorRef, leaves, swap
from assay.nets.graph_capture.capture import GraphCapture

aten = torch.ops.aten
Refs = tuple[TensorRef, ...]
"""The same tensor in each model."""

_DRAWS = {aten.rand.default, aten.randn.default, aten.rand_like.default, aten.randn_like.default}
_DRAWS |= {aten.bernoulli_.float, aten.normal_.default, aten.uniform_.default}
"""Random operations that read no values."""
_NEVER_BATCHED = {aten.native_layer_norm, aten.native_layer_norm_backward, aten.nll_loss_forward, aten.mv}
"""`vmap` makes these of other operations, which round otherwise."""


class _Unlike(Exception):
    """The models' operations can't be paired."""


def stack(recordings: Sequence[Recording]) -> Recording | None:
    """Its inputs are the models' in turn, and so are its outputs. None where the models are too unlike.

    Random numbers are drawn once, so each model gets those that it would have drawn alone from the same seed.
    """
    if len({(len(each.outputs), *(call.operation for call in each.calls)) for each in recordings}) > 1:
        return None
    values = _Values()
    try:
        with GraphCapture() as capture:
            for calls in zip(*(each.calls for each in recordings), strict=True):
                _make(calls, values)
            ends = [values.apart(refs) for refs in zip(*(each.outputs for each in recordings), strict=True)]
            outputs = [tensor.contiguous() for own in zip(*ends, strict=True) for tensor in own]
    except _Unlike:
        return None
    return capture.recording([ref.tensor for each in recordings for ref in each.inputs], outputs)


class _Values:
    """The models' tensors, stacked or apart, and converted when the other form is asked for."""

    def __init__(self) -> None:
        self._stacked: dict[Refs, Tensor] = {}
        self._apart: dict[Refs, Sequence[Tensor]] = {}
        self._overwritten: set[int] = set()

    def stacked(self, refs: Refs) -> Tensor:
        if refs not in self._stacked:
            tensors = self.apart(refs)
            if tensors[0].dim() == 2 and not tensors[0].is_contiguous() and tensors[0].t().is_contiguous():
                self._stacked[refs] = torch.stack([tensor.t() for tensor in tensors]).transpose(1, 2)
            else:
                self._stacked[refs] = torch.stack(list(tensors))
        return self._stacked[refs]

    def apart(self, refs: Refs) -> Sequence[Tensor]:
        if refs in self._apart:
            return self._apart[refs]
        if refs in self._stacked:
            return self._apart.setdefault(refs, self._stacked[refs].unbind())
        if refs[0].storage in self._overwritten:
            raise _Unlike
        return [ref.tensor for ref in refs]  # an input, a weight or a constant

    def store(self, refs: Refs, value: Tensor | Sequence[Tensor], is_written: bool) -> None:
        if is_written:  # the other views of that memory may be copies here, which the write has not reached
            storage = refs[0].storage
            self._overwritten.add(storage)
            self._stacked = {key: kept for key, kept in self._stacked.items() if key[0].storage != storage}
            self._apart = {key: kept for key, kept in self._apart.items() if key[0].storage != storage}
        if isinstance(value, Tensor):
            self._stacked[refs] = value
        else:
            self._apart[refs] = value


def _make(calls: Sequence[Call], values: _Values) -> None:
    first, reads = calls[0], list(zip(*(call.reads for call in calls), strict=True))
    is_alike = len({repr(swap(TensorRef, lambda ref: ref.tensor.shape, call.arguments)) for call in calls}) == 1
    results: Sequence[Tensor | Sequence[Tensor]]
    if first.is_random:
        if not is_alike or first.operation not in _DRAWS:
            raise _Unlike
        drawn = _run(first, [values.apart(refs)[0] for refs in reads])
        results = [torch.stack([tensor] * len(calls)) for tensor in drawn]
    elif is_alike and reads and _can_batch(first):
        results = _run_batched(first, [values.stacked(refs) for refs in reads])
    else:
        each = [_run(call, [values.apart(refs)[model] for refs in reads]) for model, call in enumerate(calls)]
        results = list(zip(*each, strict=True))
    for refs, value in zip(zip(*(call.results for call in calls), strict=True), results, strict=True):
        values.store(refs, value, first.writes)


def _can_batch(call: Call) -> bool:
    if call.operation is aten.addmm.default:
        return call.results[0].tensor.size(1) > 1  # a single column has a kernel of its own, as `mv` has
    # Without a rule for it, `vmap` would loop over the models and print a warning.
    has_rule = torch._C._dispatch_has_kernel_for_dispatch_key(call.operation.name(), "FuncTorchBatched")
    return has_rule and call.operation.overloadpacket not in _NEVER_BATCHED


def _run_batched(call: Call, tensors: list[Tensor]) -> list[Tensor]:
    if call.operation is aten.addmm.default:  # `vmap` would add the bias in a pass of its own
        bias, left, right = tensors
        bias = bias.unsqueeze(1) if bias.dim() == 2 else bias
        return [torch.baddbmm(bias, left, right, beta=call.arguments["beta"], alpha=call.arguments["alpha"])]
    return torch.vmap(lambda own: _run(call, own))(tensors)


def _run(call: Call, tensors: list[Tensor]) -> list[Tensor]:
    """The call's operation, on `tensors` in place of those that it read."""
    if call.operation is aten.view.default:  # stacking may have changed the strides
        return [tensors[0].reshape(call.arguments["size"])]
    unused = iter(tensors)
    return leaves(Tensor, call.operation(**swap(TensorRef, lambda _: next(unused), call.arguments)))

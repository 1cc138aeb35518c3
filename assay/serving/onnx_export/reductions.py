"""The ONNX nodes of torch's operators that combine values along an axis. Arguments are named as in torch's schemas."""

from functools import partial
from typing import Any

import torch

from assay.serving.onnx_export.elementwise import ELEMENTWISE
from assay.serving.onnx_export.graph import Emitter, Symbol, Translation, element_type

Axes = int | list[int] | None


def _axes(x: Symbol, dim: Axes) -> list[int]:
    """None of them means all. On a call with no rows, ONNX Runtime ignores those that count from the end."""
    return [axis % max(x.rank, 1) for axis in ([dim] if isinstance(dim, int) else dim or [])]


def _reduce(operator: str, emit: Emitter, x: Symbol, dim: Axes = None, keepdim: bool = False, dtype: Any = None) -> str:
    return emit(operator, emit.cast(x), _axes(x, dim), keepdims=int(keepdim))


def _of_flags(operator: str, emit: Emitter, x: Symbol, dim: Axes = None, keepdim: bool = False) -> str:
    counts = emit("Cast", emit.cast(x, torch.bool), to=element_type(torch.int32))
    return emit("Cast", emit(operator, counts, _axes(x, dim), keepdims=int(keepdim)), to=element_type(emit.dtype))


def _position(operator: str, emit: Emitter, x: Symbol, dim: int, keepdim: bool = False) -> str:
    """The first of equals, as in torch."""
    return emit(operator, x, axis=dim % x.rank, keepdims=int(keepdim))


def _extreme(
    which: str, emit: Emitter, x: Symbol, dim: int | None = None, keepdim: bool = False, other: Symbol | None = None
) -> Any:
    if other is not None:
        return ELEMENTWISE[f"{which.lower()}imum"](emit, x, other)
    values = _reduce(f"Reduce{which}", emit, x, dim, keepdim)
    return values if dim is None else [values, _position(f"Arg{which}", emit, x, dim, keepdim)]


def _top(emit: Emitter, x: Symbol, k: int | Symbol, dim: int = -1, largest: bool = True) -> list[str]:
    return emit.several(2, "TopK", x, [k], axis=dim, largest=int(largest))


def _sort(emit: Emitter, x: Symbol, dim: int = -1, descending: bool = False, stable: bool = True) -> list[str]:
    """TopK keeps equals in their order."""
    return emit.several(2, "TopK", x, emit("Gather", emit("Shape", x), [dim]), axis=dim, largest=int(descending))


def _searchsorted(emit: Emitter, edges: Symbol, self: Symbol, right: bool = False) -> Any:
    """ONNX has no such operator, so this unrolls a binary search."""
    count = edges.shape[0]
    if edges.rank > 1 or not count:
        return NotImplemented
    common, position = torch.promote_types(edges.dtype, self.dtype), emit.cast(0)
    for bit in reversed(range(count.bit_length())):
        further = emit("Min", emit("Add", position, emit.cast(2**bit)), emit.cast(count))
        edge = emit("Gather", emit.cast(edges, common), emit("Sub", further, emit.cast(1)))
        stays = emit("Greater" if right else "GreaterOrEqual", edge, emit.cast(self, common))
        position = emit("Where", stays, position, further)
    return position


def _linear(emit: Emitter, x: Symbol, weight: Symbol, bias: Symbol | None = None) -> str:
    product = emit("MatMul", x, emit("Transpose", weight))
    return product if bias is None else emit("Add", product, bias)


def _layer_norm(
    emit: Emitter,
    x: Symbol,
    normalized_shape: list[int],
    weight: Symbol | None = None,
    bias: Symbol | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> str:
    scale = weight or emit("Expand", emit.cast(1), normalized_shape)
    return emit("LayerNormalization", x, scale, *([bias] if bias else []), axis=-len(normalized_shape), epsilon=eps)


_REDUCTIONS = {"sum": "Sum", "mean": "Mean", "prod": "Prod", "amax": "Max", "amin": "Min"}

REDUCTIONS: dict[str, Translation] = {
    **{name: partial(_reduce, f"Reduce{operator}") for name, operator in _REDUCTIONS.items()},
    "any": partial(_of_flags, "ReduceMax"),
    "all": partial(_of_flags, "ReduceMin"),
    "argmax": partial(_position, "ArgMax"),
    "argmin": partial(_position, "ArgMin"),
    "max": partial(_extreme, "Max"),
    "min": partial(_extreme, "Min"),
    "topk": _top,
    "sort": _sort,
    "argsort": lambda emit, x, **how: _sort(emit, x, **how)[1],
    "searchsorted": _searchsorted,
    "cumsum": lambda emit, x, dim: emit("CumSum", emit.cast(x), emit.cast(dim, torch.int64)),
    "softmax": lambda emit, x, dim: emit("Softmax", x, axis=dim),
    "log_softmax": lambda emit, x, dim: emit("LogSoftmax", x, axis=dim),
    "matmul": lambda emit, x, other: emit("MatMul", x, other),
    **dict.fromkeys(["mm", "bmm"], lambda emit, x, mat2: emit("MatMul", x, mat2)),
    "addmm": lambda emit, x, mat1, mat2: emit("Add", x, emit("MatMul", mat1, mat2)),
    "baddbmm": lambda emit, x, batch1, batch2: emit("Add", x, emit("MatMul", batch1, batch2)),
    "linear": _linear,
    "layer_norm": _layer_norm,
}

"""The ONNX nodes of torch's operators that make, shape and index tensors. Arguments are named as in torch's schemas."""

from functools import partial, reduce
from typing import Any

import torch

from assay.serving.onnx_export.graph import Emitter, Symbol, Translation, element_type

Size = int | Symbol
_END = 2**63 - 1


def _filled(emit: Emitter, size: list[Size], fill_value: Symbol | float, **_: Any) -> str:
    return emit("Expand", emit.cast(fill_value), size)


def _filled_like(emit: Emitter, x: Symbol, fill_value: Symbol | float, **_: Any) -> str:
    return emit("Expand", emit.cast(fill_value), emit("Shape", x))


def _arange(emit: Emitter, first: Size, end: Size | None = None, step: Size = 1, **_: Any) -> str:
    limits = (0, first) if end is None else (first, end)
    return emit("Range", *map(emit.cast, (*limits, step)))


def _transpose(emit: Emitter, x: Symbol, dim0: int = 0, dim1: int = -1, changed: str | None = None) -> str:
    order = list(range(x.rank))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return emit("Transpose", changed or x, perm=order)


def _reshape_as(emit: Emitter, x: Symbol | str, other: Symbol) -> str:
    """Without `allowzero`, the 0 of a call with no rows would mean another axis's size."""
    return emit("Reshape", x, emit("Shape", other), allowzero=1)


def _flatten(emit: Emitter, x: Symbol, start_dim: int = 0, end_dim: int = -1) -> str:
    stop = end_dim % x.rank + 1
    before, after = emit("Shape", x, end=start_dim), emit("Shape", x, start=stop)
    size = emit("ReduceProd", emit("Shape", x, start=start_dim, end=stop))  # -1 would fail on a call with no rows
    return emit("Reshape", x, emit("Concat", before, size, after, axis=0))


def _unflatten(emit: Emitter, x: Symbol, dim: int, sizes: list[Size]) -> str:
    before, after = emit("Shape", x, end=dim), emit("Shape", x, start=dim % x.rank + 1)
    return emit("Reshape", x, emit("Concat", before, sizes, after, axis=0))


def _squeeze(emit: Emitter, x: Symbol, dim: int | list[int] | None = None) -> str:
    """Only axes that are always 1."""
    named = range(x.rank) if dim is None else [dim] if isinstance(dim, int) else dim
    axes = [axis for axis in named if x.shape[axis] == 1]
    return emit("Squeeze", x, axes) if axes else x.name


def _slice(
    emit: Emitter, x: Symbol, dim: int = 0, start: Size | None = None, end: Size | None = None, step: int = 1
) -> str:
    return emit("Slice", x, [start or 0], [_END if end is None else end], [dim], [step])


def _index(emit: Emitter, x: Symbol, indices: list[Symbol | None]) -> Any:
    """One tensor of positions on any axis, or one for each of the first axes."""
    given = [each for each in indices if each is not None]
    if any(each.dtype == torch.bool for each in given) or 1 < len(given) < len(indices):
        return NotImplemented
    if len(given) == 1:
        return emit("Gather", x, given[0], axis=indices.index(given[0]))
    positions = [emit.cast(each, torch.int64) for each in given]
    shape = emit("Shape", reduce(partial(emit, "Add"), positions))  # to which they all broadcast
    columns = (emit("Unsqueeze", emit("Expand", each, shape), [-1]) for each in positions)
    return emit("GatherND", x, emit("Concat", *columns, axis=-1))


def _scatter(
    reduction: str, emit: Emitter, x: Symbol, dim: int, index: Symbol, src: Symbol | None = None, value: float = 0
) -> str:
    values = src or _filled_like(emit, index, value)
    return emit("ScatterElements", x, index, values, axis=dim, reduction=reduction)


def _one_hot(emit: Emitter, x: Symbol, num_classes: Size) -> str:
    flags = emit("Equal", emit("Unsqueeze", x, [-1]), _arange(emit, num_classes))
    return emit("Cast", flags, to=element_type(emit.dtype))


def _pad(emit: Emitter, x: Symbol, pad: list[Size], value: float = 0) -> str:
    """torch gives a pair for each axis, from the last one back. ONNX Runtime's optimiser mistakes a Pad with `axes`."""
    backward = [*pad, *[0] * (2 * x.rank - len(pad))][::-1]
    return emit("Pad", x, backward[1::2] + backward[::2], emit.cast(value))


def _stack(emit: Emitter, tensors: list[Symbol], dim: int = 0) -> str:
    return emit("Concat", *(emit("Unsqueeze", emit.cast(each), [dim]) for each in tensors), axis=dim)


LAYOUT: dict[str, Translation] = {
    "full": _filled,
    "zeros": partial(_filled, fill_value=0),
    "ones": partial(_filled, fill_value=1),
    "full_like": _filled_like,
    "ones_like": partial(_filled_like, fill_value=1),
    **dict.fromkeys(["zeros_like", "zero"], partial(_filled_like, fill_value=0)),
    "new_zeros": lambda emit, x, size, **_: _filled(emit, size, 0),
    "new_ones": lambda emit, x, size, **_: _filled(emit, size, 1),
    "fill": lambda emit, x, value: _filled_like(emit, x, value),
    "copy": lambda emit, x, src: _filled_like(emit, x, src),
    "arange": _arange,
    **dict.fromkeys(["t", "transpose"], _transpose),
    "numpy_T": lambda emit, x: emit("Transpose", x),
    "permute": lambda emit, x, dims: emit("Transpose", x, perm=[dim % x.rank for dim in dims]),
    "view": lambda emit, x, size: emit("Reshape", x, size),
    "reshape": lambda emit, x, shape: emit("Reshape", x, shape),
    **dict.fromkeys(["view_as", "reshape_as"], _reshape_as),
    "flatten": _flatten,
    "unflatten": _unflatten,
    "squeeze": _squeeze,
    "unsqueeze": lambda emit, x, dim: emit("Unsqueeze", x, [dim]),
    "expand": lambda emit, x, size: emit("Expand", x, [1 if each == -1 else each for each in size]),
    "expand_as": lambda emit, x, other: emit("Expand", x, emit("Shape", other)),
    "repeat": lambda emit, x, repeats: emit("Tile", emit("Expand", x, [1] * len(repeats)), repeats),
    "cat": lambda emit, tensors, dim=0: emit("Concat", *map(emit.cast, tensors), axis=dim),
    "stack": _stack,
    "pad": _pad,
    "slice": _slice,
    "select": lambda emit, x, dim, index: emit("Gather", x, emit.cast(index, torch.int64), axis=dim),
    "index_select": lambda emit, x, dim, index: emit("Gather", x, index, axis=dim),
    "embedding": lambda emit, weight, indices, **_: emit("Gather", weight, indices),
    "gather": lambda emit, x, dim, index: emit("GatherElements", x, index, axis=dim),
    "take": lambda emit, x, index: emit("Gather", emit("Reshape", x, [-1]), index),
    "index": _index,
    "scatter": partial(_scatter, "none"),
    "scatter_add": partial(_scatter, "add"),
    "one_hot": _one_hot,
}


def _put_slice(
    emit: Emitter, x: Symbol, changed: str, dim: int = 0, start: Size | None = None, end: Size | None = None
) -> str:
    before = [_slice(emit, x, dim, end=start)] if start else []
    after = [] if end is None else [_slice(emit, x, dim, start=end)]
    return emit("Concat", *before, changed, *after, axis=dim)


def _put_selected(emit: Emitter, x: Symbol, changed: str, dim: int, index: int) -> str:
    return _put_slice(emit, x, emit("Unsqueeze", changed, [dim]), dim, index, index + 1 or None)


PUT_BACK: dict[str, Translation] = {
    "slice": _put_slice,
    "select": _put_selected,
    **dict.fromkeys(["t", "transpose"], _transpose),
    **dict.fromkeys(
        ["view", "reshape", "view_as", "reshape_as", "flatten", "unflatten", "squeeze", "unsqueeze", "detach"],
        lambda emit, x, changed, **_: _reshape_as(emit, changed, x),
    ),
}
"""By the operator that took a view of `x`: what `x` holds once that view holds `changed`."""

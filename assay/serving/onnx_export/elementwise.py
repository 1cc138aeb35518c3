"""The ONNX nodes of torch's operators that act on each element alone. Arguments are named as in torch's schemas."""

import math
from functools import partial
from typing import Any

import torch

from assay.serving.onnx_export.graph import Emitter, Symbol, Translation, element_type, with_symbols_as

Operand = Symbol | float


def _unary(operator: str, emit: Emitter, x: Symbol) -> str:
    return emit(operator, emit.cast(x))


def _binary(operator: str, emit: Emitter, x: Operand, other: Operand, alpha: Operand = 1) -> str:
    scaled = emit.cast(other) if alpha == 1 else emit("Mul", emit.cast(other), emit.cast(alpha))
    if emit.dtype == torch.bool:
        operator = {"Add": "Or", "Max": "Or", "Mul": "And", "Min": "And"}.get(operator, operator)
    return emit(operator, emit.cast(x), scaled)


def _logical(operator: str, emit: Emitter, x: Symbol, other: Operand | None = None) -> Any:
    operands = [emit.cast(each) for each in (x, other) if each is not None]
    return emit(operator, *operands) if emit.dtype == torch.bool else NotImplemented


def _compare(operator: str, emit: Emitter, x: Symbol, other: Operand, negated: bool = False) -> str:
    """In place, the result has the type of `x`."""
    common = torch.result_type(*with_symbols_as([x, other], lambda symbol: symbol.examples[0]))
    flags = emit(operator, emit.cast(x, common), emit.cast(other, common))
    flags = emit("Not", flags) if negated else flags
    return flags if emit.dtype == torch.bool else emit("Cast", flags, to=element_type(emit.dtype))


def _where(emit: Emitter, condition: Symbol, self: Operand, other: Operand) -> str:
    flags = emit.cast(condition, torch.bool)
    if emit.dtype == torch.bool:  # ONNX Runtime has no Where for these
        return emit("Or", emit("And", flags, emit.cast(self)), emit("And", emit("Not", flags), emit.cast(other)))
    return emit("Where", flags, emit.cast(self), emit.cast(other))


def _clamp(emit: Emitter, x: Symbol, min: Operand | None = None, max: Operand | None = None) -> str:
    """Max and Min keep a NaN, as torch does, and Clip doesn't promise to."""
    raised = emit.cast(x) if min is None else emit("Max", emit.cast(x), emit.cast(min))
    return raised if max is None else emit("Min", raised, emit.cast(max))


def _nan_to_num(
    emit: Emitter, x: Symbol, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> str:
    values, largest = emit("Where", emit("IsNaN", x), emit.cast(nan or 0), x), torch.finfo(emit.dtype).max
    for infinity, stand_in in ((math.inf, posinf), (-math.inf, neginf)):
        if stand_in is not None:
            values = emit("Where", emit("Equal", x, emit.cast(infinity)), emit.cast(stand_in), values)
    return emit("Clip", values, emit.cast(-largest), emit.cast(largest))


def _add_product(operator: str, emit: Emitter, x: Symbol, tensor1: Symbol, tensor2: Symbol, value: float = 1) -> str:
    return emit("Add", emit.cast(x), emit(operator, _binary("Mul", emit, tensor1, value), emit.cast(tensor2)))


def _remainder(emit: Emitter, x: Symbol, other: Operand) -> Any:
    """Only for whole numbers does Mod have the divisor's sign, as torch's does."""
    return NotImplemented if emit.dtype.is_floating_point else _binary("Mod", emit, x, other)


def _softplus(emit: Emitter, x: Symbol, threshold: float = 20) -> str:
    return emit("Where", emit("Greater", x, emit.cast(threshold)), x, emit("Softplus", x))


def _converted(emit: Emitter, x: Operand, **_: Any) -> str:
    return emit.cast(x)


_UNARY = "Abs Ceil Cos Erf Exp Floor Log Neg Reciprocal Relu Round Sigmoid Sign Sin Sqrt Tanh"
_BINARY = {"add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "maximum": "Max", "minimum": "Min"}
_COMPARISONS = {"eq": "Equal", "gt": "Greater", "ge": "GreaterOrEqual", "lt": "Less", "le": "LessOrEqual"}
_LOGICAL = {
    "And": ("__and__", "bitwise_and", "logical_and"),
    "Or": ("__or__", "bitwise_or", "logical_or"),
    "Not": ("bitwise_not", "logical_not"),
}

ELEMENTWISE: dict[str, Translation] = {
    **{operator.lower(): partial(_unary, operator) for operator in _UNARY.split()},
    **{name: partial(_binary, operator) for name, operator in _BINARY.items()},
    **{name: partial(_compare, operator) for name, operator in _COMPARISONS.items()},
    **{name: partial(_logical, operator) for operator, names in _LOGICAL.items() for name in names},
    **dict.fromkeys(["to", "type_as", "clone", "contiguous", "detach"], _converted),
    **dict.fromkeys(["clamp", "clip", "clamp_min", "clamp_max"], _clamp),
    "ne": partial(_compare, "Equal", negated=True),
    "rsub": lambda emit, x, other: _binary("Sub", emit, other, x),
    "pow": lambda emit, x, exponent: _binary("Pow", emit, x, exponent),
    "remainder": _remainder,
    "square": lambda emit, x: _binary("Mul", emit, x, x),
    "addcmul": partial(_add_product, "Mul"),
    "addcdiv": partial(_add_product, "Div"),
    "where": _where,
    "masked_fill": lambda emit, x, mask, value: _where(emit, mask, value, x),
    "isnan": lambda emit, x: emit("IsNaN", x),
    "nan_to_num": _nan_to_num,
    "logit": lambda emit, x: emit("Log", emit("Div", x, emit("Sub", emit.cast(1), x))),
    "leaky_relu": lambda emit, x, negative_slope=0.01: emit("LeakyRelu", x, alpha=float(negative_slope)),
    "elu": lambda emit, x, alpha=1: emit("Elu", x, alpha=float(alpha)),
    "gelu": lambda emit, x, approximate="none": emit("Gelu", x, approximate=approximate),
    "silu": lambda emit, x: emit("Mul", x, emit("Sigmoid", x)),
    "softplus": _softplus,
    "dropout": lambda emit, x, p, train: NotImplemented if train else x.name,
}

OF_SIZES: dict[str, Translation] = {
    **{name: ELEMENTWISE[name] for name in ("add", "sub", "mul", "div", "neg", "sqrt")},
    **dict.fromkeys(["Int", "Float"], _converted),
    "floordiv": ELEMENTWISE["div"],  # which drops the remainder of whole numbers
    "max": ELEMENTWISE["maximum"],
    "min": ELEMENTWISE["minimum"],
}
"""Python's arithmetic, on a number that depends on the size of the call. These take their arguments in order."""

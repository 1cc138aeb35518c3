"""An ONNX graph while it is built, and the values that flow through it."""

import itertools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from onnx import FunctionProto, NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor

from assay.core.errors import AssayError

OPSET = 20


class Untranslatable(AssayError):
    """A policy has no ONNX form. The message is the cause, as a clause."""


class Symbol:
    """A tensor, a column of text or a size, with what it holds in each of two calls of different sizes.

    The examples give its type and its rank, and tell a fixed axis from one that varies.
    """

    def __init__(self, examples: Sequence[Any], name: str) -> None:
        self.examples, self._name = examples, name

    @property
    def name(self) -> str:
        """In the graph. An operation in place gives it another."""
        return self._name

    def assign(self, name: str) -> None:
        self._name = name

    @property
    def is_tensor(self) -> bool:
        return isinstance(self.examples[0], Tensor)

    @property
    def dtype(self) -> torch.dtype:
        return dtype_of(self.examples[0])

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def shape(self) -> list[int | None]:
        """None for an axis that varies."""
        shapes = (each.shape if self.is_tensor else [len(each)] for each in self.examples)
        return [first if first == second else None for first, second in zip(*shapes, strict=True)]


class TensorView(Symbol):
    """A tensor that shares its memory with `base`, as no value in ONNX does. So it is taken anew at each use."""

    def __init__(
        self, examples: Sequence[Tensor], base: Symbol, take: Callable[[], str], put_back: Callable[[str], str]
    ) -> None:
        self.examples, self._base, self._take, self._put_back = examples, base, take, put_back

    @property
    def name(self) -> str:
        return self._take()

    def assign(self, name: str) -> None:
        self._base.assign(self._put_back(name))


class GraphBuilder:
    """A node or a constant that is asked for twice is made once."""

    def __init__(self, reserved_names: Collection[str]) -> None:
        self._names = (name for number in itertools.count() if (name := f"_{number}") not in reserved_names)
        self._nodes: dict[object, NodeProto] = {}
        self._constants: dict[object, TensorProto] = {}
        self.functions: list[FunctionProto] = []

    def node(self, operator: str, inputs: Sequence[str], outputs: int = 1, **attributes: Any) -> list[str]:
        key = operator, tuple(inputs), repr(attributes)
        if key not in self._nodes:
            names = list(itertools.islice(self._names, outputs))
            self._nodes[key] = helper.make_node(operator, inputs, names, **attributes)
        return list(self._nodes[key].output)

    def constant(self, values: Tensor) -> str:
        array = values.detach().numpy()
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, next(self._names))
        return str(self._constants[key].name)

    def needed_for(self, outputs: Collection[str]) -> tuple[list[NodeProto], list[TensorProto]]:
        """The nodes, in order, and the constants."""
        needed, nodes = set(outputs), []
        for node in reversed(self._nodes.values()):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        return nodes[::-1], [constant for constant in self._constants.values() if constant.name in needed]


class Emitter:
    """Writes the nodes of one of torch's operators, whose result has the type `dtype`."""

    def __init__(self, graph: GraphBuilder, dtype: torch.dtype) -> None:
        self.graph, self.dtype = graph, dtype

    def __call__(self, operator: str, *inputs: Symbol | str | list[Any], **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, outputs: int, operator: str, *inputs: Symbol | str | list[Any], **attributes: Any) -> list[str]:
        """An input is a symbol, a name in the graph, or a list of whole numbers such as a shape."""
        return self.graph.node(operator, [self._name(each) for each in inputs], outputs, **attributes)

    def cast(self, value: Symbol | float, dtype: torch.dtype | None = None) -> str:
        """ONNX promotes no types, so each operand is given the result's, or `dtype`."""
        dtype = dtype or self.dtype
        if not isinstance(value, Symbol):
            return self.graph.constant(torch.tensor(value, dtype=dtype))
        return value.name if value.dtype == dtype else self("Cast", value, to=element_type(dtype))

    def _name(self, value: Symbol | str | list[Any]) -> str:
        if not isinstance(value, list):
            return value if isinstance(value, str) else value.name
        if not any(isinstance(each, Symbol) for each in value):
            return self.graph.constant(torch.tensor(value, dtype=torch.int64))
        return self("Concat", *(self("Unsqueeze", self.cast(each, torch.int64), [0]) for each in value), axis=0)


Translation = Callable[..., Any]
"""Takes an `Emitter`, the operator's first argument, and by name those others that differ from their defaults.

Gives the name of the result, or a list of names. An argument that it lacks, or the answer `NotImplemented`, leaves the
call to torch's exporter.
"""


def dtype_of(example: Any) -> torch.dtype:
    if isinstance(example, Tensor):
        return example.dtype
    return torch.float64 if isinstance(example, float) else torch.int64


def element_type(dtype: torch.dtype) -> int:
    return int(helper.np_dtype_to_tensor_dtype(torch.empty(0, dtype=dtype).numpy().dtype))


def symbols_in(value: Any) -> list[Symbol]:
    if isinstance(value, list | tuple):
        return [symbol for each in value for symbol in symbols_in(each)]
    return [value] if isinstance(value, Symbol) else []


def with_symbols_as(value: Any, replacement: Callable[[Symbol], Any]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(with_symbols_as(each, replacement) for each in value)
    return replacement(value) if isinstance(value, Symbol) else value

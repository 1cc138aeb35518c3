"""One call of an operator in a TorchScript graph: it is run on both examples, and written as ONNX nodes."""

import inspect
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from onnx import helper
from torch import Tensor, nn

from assay.serving.onnx_export.elementwise import ELEMENTWISE, OF_SIZES
from assay.serving.onnx_export.graph import (
    OPSET,
    Emitter,
    GraphBuilder,
    Symbol,
    TensorView,
    Translation,
    Untranslatable,
    dtype_of,
    symbols_in,
    with_symbols_as,
)
from assay.serving.onnx_export.layout import LAYOUT, PUT_BACK
from assay.serving.onnx_export.reductions import REDUCTIONS
from assay.serving.torch_export import quiet

FUNCTIONS_DOMAIN = "assay"
_TRANSLATIONS = ELEMENTWISE | REDUCTIONS | LAYOUT
_OF_THE_TYPE = {"dim", "dtype", "device", "layout", "requires_grad", "is_floating_point", "is_nested", "is_cuda"}
_OF_THE_SHAPE = {"size", "len", "numel"}


def _new_tensor(data: Any, dtype: int | None, *_: Any) -> Any:
    return torch.tensor(data) if dtype is None else torch.ops.aten.to.dtype(torch.from_numpy(np.array(data)), dtype)


_OF_ANY_LIST: dict[str, Callable[..., Any]] = {"len": len, "tensor": _new_tensor}
"""Stand-ins for operators whose list has no fixed type, and which torch therefore can't be given from Python."""


class OperatorCall:
    """`schema` is the operator's signature as TorchScript prints it. Any of the `arguments` may be or hold a symbol."""

    def __init__(self, graph: GraphBuilder, schema: str, arguments: list[Any]) -> None:
        self.graph, self.schema, self.arguments = graph, torch.parse_schema(schema), arguments
        self.name = self.schema.name.partition("::")[2]
        self.symbols = symbols_in(arguments)

    def result(self) -> Any:
        """A symbol, several, or a plain value where it is the same in every call."""
        examples = [self._run(with_symbols_as(self.arguments, partial(_example, which))) for which in (0, 1)]
        first = examples[0]
        if isinstance(first, list | tuple) and first and isinstance(first[0], Tensor):
            names = self._translated(examples)
            return type(first)(map(Symbol, zip(*examples, strict=True), names))
        if isinstance(first, Tensor):
            return self._tensor(examples)
        return self._number(examples) if self.symbols and self.name not in _OF_THE_TYPE else first

    def _run(self, arguments: list[Any]) -> Any:
        if self.name in _OF_ANY_LIST:
            return _OF_ANY_LIST[self.name](*arguments)
        path = f"{self.schema.name.replace('::', '.')}.{self.schema.overload_name or 'default'}"
        named = [each.name for each in self.schema.arguments if each.kwarg_only]
        count = len(arguments) - len(named)
        function = operator.attrgetter(path)(torch.ops)
        return function(*arguments[:count], **dict(zip(named, arguments[count:], strict=True)))

    def _tensor(self, examples: list[Tensor]) -> Symbol:
        if not self.symbols:
            return Symbol(examples, self.graph.constant(examples[0]))
        x = self.arguments[0]
        if self.schema.is_mutable:
            x.assign(self._translated(examples)[0])
        if not (isinstance(x, Symbol) and x.is_tensor and _share_memory(x.examples[0], examples[0])):
            return Symbol(examples, self._translated(examples)[0])
        if examples[0] is x.examples[0]:
            return x
        if self.name not in _TRANSLATIONS:  # a call of torch's exporter is too slow to repeat at each use
            name = self._translated(examples)[0]
            return TensorView(examples, x, lambda: name, partial(self._put_back, x.dtype))
        return TensorView(examples, x, lambda: self._translated(examples)[0], partial(self._put_back, x.dtype))

    def _number(self, examples: list[Any]) -> Any:
        first, second = examples
        if self.name in _OF_THE_SHAPE:
            return self._size(first, second)
        if any(symbol.is_tensor for symbol in self.symbols):
            raise Untranslatable(f"it takes a Python value from a tensor (`{self.name}`), which a fixed graph can't")
        if isinstance(first, bool) and first == second:  # a check of shapes, as a rule
            return first
        if self.name not in OF_SIZES:
            raise Untranslatable("what it does depends on the number of rows or candidates")
        return Symbol(examples, OF_SIZES[self.name](Emitter(self.graph, dtype_of(first)), *self.arguments))

    def _size(self, first: Any, second: Any) -> Any:
        emit, (x, *named) = Emitter(self.graph, torch.int64), self.arguments

        def along(axis: int, *sizes: int) -> int | Symbol:
            return (
                sizes[0] if len(set(sizes)) == 1 else Symbol(sizes, emit("Gather", emit("Shape", x), emit.cast(axis)))
            )

        if self.name == "numel":
            return first if first == second else Symbol([first, second], emit("Size", x))
        if isinstance(first, list):
            return list(map(along, range(x.rank), first, second))
        return along(named[0] if named else 0, first, second)

    def _translated(self, examples: list[Any]) -> list[str]:
        results = [examples[0]] if isinstance(examples[0], Tensor) else examples[0]
        name = self.name
        if self.schema.is_mutable:
            name = name.replace("__i", "__") if name.startswith("__") else name.removesuffix("_")
        names = self._apply(_TRANSLATIONS.get(name), results[0].dtype)
        if names is NotImplemented:
            return self._by_torchs_exporter(len(results))
        return [names] if isinstance(names, str) else names

    def _put_back(self, dtype: torch.dtype, changed: str) -> str:
        name: str = self._apply(PUT_BACK.get(self.name), dtype, changed=changed)
        if name is NotImplemented:
            raise Untranslatable(f"it changes the result of `{self.name}` in place")
        return name

    def _apply(self, translation: Translation | None, dtype: torch.dtype, **more: Any) -> Any:
        if translation is None:
            return NotImplemented
        (_, first), *others = zip(self.schema.arguments, self.arguments, strict=True)
        named = {each.name: value for each, value in others if not _is_default(each, value)} | more
        try:
            bound = inspect.signature(translation).bind(Emitter(self.graph, dtype), first, **named)
        except TypeError:
            return NotImplemented
        return translation(*bound.args, **bound.kwargs)

    def _by_torchs_exporter(self, outputs: int) -> list[str]:
        """For an operator that only plug-ins use. It becomes a function of the model, and takes seconds."""
        if not all(symbol.is_tensor for symbol in self.symbols):
            raise Untranslatable(f"it gives `{self.name}` a size that varies")
        examples = tuple(symbol.examples[0].clone(memory_format=torch.contiguous_format) for symbol in self.symbols)
        shapes = tuple(
            {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(symbol.shape) if size is None}
            for symbol in self.symbols
        )
        try:
            with quiet():
                program: Any = torch.onnx.export(
                    _Alone(self).eval(), examples, dynamic_shapes=(shapes,), opset_version=OPSET, verbose=False
                )
        except torch.onnx.OnnxExporterError as error:
            raise Untranslatable(f"it uses `{self.name}`, which torch can't export") from error
        model, name = program.model_proto, f"{self.name}_{len(self.graph.functions)}"
        own = model.graph
        nodes = [*(helper.make_node("Constant", [], [each.name], value=each) for each in own.initializer), *own.node]
        for node in nodes:
            node.ClearField("metadata_props")  # tracebacks, which hold paths of the machine
        ends = [each.name for each in own.input], [each.name for each in own.output]
        self.graph.functions.append(helper.make_function(FUNCTIONS_DOMAIN, name, *ends, nodes, model.opset_import))
        return self.graph.node(name, [symbol.name for symbol in self.symbols], outputs, domain=FUNCTIONS_DOMAIN)

    def on_tensors(self, tensors: Sequence[Tensor]) -> Any:
        """With copies of these in place of the symbols."""
        copies = (tensor.clone() for tensor in tensors)
        return self._run(with_symbols_as(self.arguments, lambda _: next(copies)))


class _Alone(nn.Module):
    def __init__(self, call: OperatorCall) -> None:
        super().__init__()
        self.call = call

    def forward(self, *tensors: Tensor) -> Any:
        return self.call.on_tensors(tensors)


def _example(which: int, symbol: Symbol) -> Any:
    return symbol.examples[which]


def _share_memory(first: Tensor, second: Tensor) -> bool:
    return first.untyped_storage() is second.untyped_storage()


def _is_default(argument: Any, value: Any) -> bool:
    return bool(argument.has_default_value() and value == argument.default_value)

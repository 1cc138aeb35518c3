"""Runs a frozen TorchScript graph on symbols.

Lists, dictionaries, branches and loops are worked out here, so that only operations on tensors reach the ONNX graph.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from assay.serving.onnx_export.graph import Emitter, GraphBuilder, Symbol, Untranslatable
from assay.serving.onnx_export.operators import OperatorCall

TEXT_DOMAIN = "ai.onnx.ml"
_TEXT_LOOP = ["aten::__getitem__", "aten::get", "aten::append"]
"""The body of `[codes.get(text, unknown) for text in column]`."""

_PLAIN: dict[str, Callable[..., Any]] = {
    "prim::ListConstruct": lambda *items: list(items),
    "prim::TupleConstruct": lambda *items: items,
    "prim::DictConstruct": lambda *items: dict(zip(items[::2], items[1::2], strict=True)),
    **dict.fromkeys(["prim::ListUnpack", "prim::TupleUnpack"], lambda items: items if items[1:] else items[0]),
    "prim::TupleIndex": operator.getitem,
    "prim::unchecked_cast": lambda value: value,
    "prim::Uninitialized": lambda: None,
    "aten::__is__": operator.is_,
    "aten::__isnot__": operator.is_not,
}
_OF_CONTAINERS: dict[str, Callable[..., Any]] = {
    "aten::__getitem__": operator.getitem,
    "aten::__contains__": operator.contains,
    "aten::_set_item": lambda items, key, value: operator.setitem(items, key, value) or items,
    "aten::append": lambda items, item: operator.iadd(items, [item]),
    "aten::add": operator.add,
    **dict.fromkeys(["aten::add_", "aten::extend"], operator.iadd),
    "aten::slice": lambda items, *limits: items[slice(*limits)],
    "aten::len": len,
    **dict.fromkeys(["aten::list", "aten::keys"], list),
    "aten::values": lambda items: list(items.values()),
    "aten::items": lambda items: list(items.items()),
    "aten::get": lambda items, *key: items.get(*key),
    "aten::update": lambda items, others: items.update(others),
}


class Interpreter:
    def __init__(self, graph: GraphBuilder) -> None:
        self._graph = graph
        self._values: dict[int, Any] = {}

    def run(self, block: Any, arguments: Sequence[Any]) -> list[Any]:
        """The outputs of a TorchScript graph, or of a block within one."""
        self._store(block.inputs(), arguments)
        self._execute(block.nodes())
        return self._read(block.outputs())

    def _execute(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            result = self._evaluate(node, self._read(node.inputs()))
            self._store(node.outputs(), [result] if node.outputsSize() == 1 else result or [])

    def _store(self, places: Any, values: Sequence[Any]) -> None:
        self._values.update(zip((place.unique() for place in places), values, strict=False))

    def _read(self, places: Any) -> list[Any]:
        return [self._values[place.unique()] for place in places]

    def _evaluate(self, node: Any, arguments: list[Any]) -> Any:
        kind = node.kind()
        if kind == "prim::Constant":
            return self._constant(node.output().toIValue())
        if kind == "prim::GetAttr":  # what freezing has left
            return self._constant(getattr(arguments[0], node.s("name")))
        if kind in ("prim::If", "prim::Loop"):
            blocks = list(node.blocks())
            results = self.run(blocks[not arguments[0]], []) if kind == "prim::If" else self._loop(*blocks, *arguments)
            return results[0] if len(results) == 1 else results
        if kind in _PLAIN:
            return _PLAIN[kind](*arguments)
        if kind in _OF_CONTAINERS and isinstance(arguments[0], list | dict):
            return _OF_CONTAINERS[kind](*arguments)
        if kind == "aten::tensor" and (codes := self._row_of_codes(arguments[0])):
            return codes
        if "(no schema)" in node.schema():
            raise Untranslatable(f"it uses TorchScript's `{kind}`")
        return OperatorCall(self._graph, node.schema(), arguments).result()

    def _constant(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(self._constant, value))
        return Symbol([value, value], self._graph.constant(value)) if isinstance(value, Tensor) else value

    def _loop(self, body: Any, most_turns: int | Symbol, goes_on: bool, *carried: Any) -> Sequence[Any]:
        """Unrolled."""
        if isinstance(most_turns, Symbol):
            self._look_up_texts(list(body.nodes()))
            return carried
        for turn in range(most_turns):
            if not goes_on:
                break
            goes_on, *rest = self.run(body, [turn, *carried])
            carried = tuple(rest)
        return carried

    def _look_up_texts(self, nodes: list[Any]) -> None:
        """The one loop over the rows that a policy has. Its list gets one symbol, which stands for all the codes."""
        body = [node for node in nodes if node.kind() != "prim::DictConstruct"]  # a short one stands in the loop
        if [node.kind() for node in body] != _TEXT_LOOP:
            raise Untranslatable("it has a loop over the rows or the candidates")
        self._execute(node for node in nodes if node not in body)
        column, codes, found = self._read(node.inputsAt(0) for node in body)
        (unknown,) = self._read([body[1].inputsAt(2)])
        emit, positions = Emitter(self._graph, torch.float64), range(len(codes))
        keys = {"keys_strings": list(codes), "values_int64s": list(positions), "default_int64": len(codes)}
        table = self._graph.constant(torch.tensor([*codes.values(), unknown], dtype=torch.float64))
        examples = [torch.zeros(len(texts), dtype=torch.float64) for texts in column.examples]
        found.append(Symbol(examples, emit("Gather", table, emit("LabelEncoder", column, domain=TEXT_DOMAIN, **keys))))

    def _row_of_codes(self, data: Any) -> Symbol | None:
        """[B], where `data` is the list that `_look_up_texts` filled. Earlier files nest that, for [1, B]."""
        match data:
            case [Symbol(is_tensor=True) as codes]:
                return Symbol([example.clone() for example in codes.examples], codes.name)
            case [[Symbol(is_tensor=True) as codes]]:
                name = Emitter(self._graph, codes.dtype)("Unsqueeze", codes, [0])
                return Symbol([example[None].clone() for example in codes.examples], name)
        return None

"""From a TorchScript file to an ONNX file that has been seen to decide alike."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from onnx import ModelProto, TensorProto, ValueInfoProto, helper

from assay.core.release import VERSION
from assay.policy.states import States
from assay.serving.contracts.base import Contract
from assay.serving.description import DESCRIPTION_FILE
from assay.serving.onnx_export.graph import OPSET, GraphBuilder, Symbol, Untranslatable, element_type
from assay.serving.onnx_export.interpreter import TEXT_DOMAIN, Interpreter
from assay.serving.onnx_export.operators import FUNCTIONS_DOMAIN
from assay.serving.parity import difference
from assay.serving.runtimes.base import RuntimeFailure, last_line
from assay.serving.runtimes.onnx import RENAMED_INPUTS, OnnxRuntime
from assay.serving.runtimes.torchscript import TorchScriptRuntime, as_arguments

_ROWS_FOR_A_CLOSE_CALL = 1000


def to_onnx(torchscript: Path, contract: Contract, probe: States) -> bytes:
    """The content of the ONNX file, checked on `probe`. It holds none of those rows. Raises `Untranslatable`."""
    source = TorchScriptRuntime(torchscript.read_bytes())
    try:
        content: bytes = _translate(source, contract, probe).SerializeToString()
    except Untranslatable:
        raise
    except Exception as error:  # a plug-in's graph may hold anything
        raise Untranslatable(f"its translation fails with {type(error).__name__}: {last_line(error)}") from error
    _compare(content, source, contract, probe)
    return content


def check_onnx(file: Path, torchscript: Path, contract: Contract, probe: States) -> None:
    """Raise `Untranslatable` unless the two files decide alike on `probe`, and on harder rows made from it."""
    _compare(file.read_bytes(), TorchScriptRuntime(torchscript.read_bytes()), contract, probe)


def _compare(content: bytes, source: TorchScriptRuntime, contract: Contract, probe: States) -> None:
    try:
        runtime = OnnxRuntime(content)
        for name, states in contract.test_cases(probe).items():
            inputs = contract.inputs(states)
            outputs, close_calls = runtime(inputs), len(states) // _ROWS_FOR_A_CLOSE_CALL
            if cause := difference(outputs, source(inputs), close_calls) or contract.breach(outputs, states):
                raise Untranslatable(f"it decides otherwise in ONNX Runtime: on {name}, {cause}")
    except RuntimeFailure as cause:
        raise Untranslatable(f"running it fails with {str(cause).rstrip('.')}") from None


def _translate(source: TorchScriptRuntime, contract: Contract, probe: States) -> ModelProto:
    examples = [contract.inputs(contract.example(probe, size)) for size in (2, 3)]
    features, further_names = [*examples[0].numeric, *examples[0].categorical], list(examples[0].further)
    renamed = _renamed(features, [*further_names, *source(examples[0])])
    first, second = map(as_arguments, examples)
    numeric, categorical = (
        {name: Symbol([one[name], other[name]], renamed.get(name, name)) for name in one}
        for one, other in zip(first[:2], second[:2], strict=True)
    )
    further = list(map(Symbol, zip(first[2:], second[2:], strict=True), further_names))
    symbols = (*numeric.values(), *categorical.values(), *further)
    inputs = [_declared(each.name, each, contract.first_axis(each.name), "candidates") for each in symbols]

    graph = GraphBuilder({each.name for each in inputs})
    forward: Any = source.module.forward
    given = [source.module, numeric, categorical, *further]
    defaults = [each.default_value for each in forward.schema.arguments[len(given) :]]
    (results,) = Interpreter(graph).run(forward.graph, [*given, *defaults])
    ends = [helper.make_node("Identity", [symbol.name], [name]) for name, symbol in results.items()]
    nodes, constants = graph.needed_for([node.input[0] for node in ends])
    outputs = [_declared(name, symbol) for name, symbol in results.items()]

    versions = {"": OPSET, TEXT_DOMAIN: 2} | ({FUNCTIONS_DOMAIN: 1} if graph.functions else {})
    opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
    model = helper.make_model(
        helper.make_graph([*nodes, *ends], "policy", inputs, outputs, constants),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets, ignore_unknown=True),  # so that older runtimes load it
        functions=graph.functions,
        producer_name="assay",
        producer_version=VERSION,
    )
    metadata: dict[str, Any] = {DESCRIPTION_FILE: source.description, RENAMED_INPUTS: json.dumps(renamed)}
    helper.set_model_props(model, metadata)
    return model


def _renamed(features: Collection[str], reserved: Collection[str]) -> dict[str, str]:
    """A graph's inputs and outputs share their names, so a feature such as `scores` gets a prefix."""
    renamed = {}
    for feature in features:
        name = feature
        while not name or name in reserved or (name != feature and name in features):
            name = renamed[feature] = f"input_{name}"
    return renamed


def _declared(name: str, symbol: Symbol, first_axis: str = "rows", varying_axis: str | None = None) -> ValueInfoProto:
    kind = element_type(symbol.dtype) if symbol.is_tensor else TensorProto.STRING
    return helper.make_tensor_value_info(name, kind, [first_axis, *(size or varying_axis for size in symbol.shape[1:])])

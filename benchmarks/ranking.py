"""The time to rank one request's candidates, beside that of the bare network on rows that are already preprocessed.

Both are TorchScript, with the ONNX file beside them, on one thread. The policy gets raw ids, texts and numbers.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from assay.features.normalization import ACTION
from assay.features.preprocessor import Preprocessor
from assay.serving import jit
from assay.serving.export import export
from assay.serving.options import ServingOptions
from assay.serving.runtimes.onnx import OnnxRuntime
from assay.simulators import Pages
from assay.workflow.config import make_run_config
from assay.workflow.stages.prepare import prepare_setup
from benchmarks.serving import microseconds


def measure(candidates: int, places: int, rounds: int, folder: Path) -> None:
    world = Pages(items=candidates, candidates=4)
    config = make_run_config(world.config(world.log(10 * candidates)))
    problem = prepare_setup(config, folder).problem()
    slates = replace(problem.schema.slates, positions=list(map(str, range(places))))
    problem = replace(problem, schema=replace(problem.schema, slates=slates))
    options = ServingOptions(formats=("onnx",))
    modules = config.model.build_serving_modules(config.model.build_learner(problem), problem, options)
    module, request = (
        modules["default_model"],
        replace(world, candidates=candidates).requests(1, np.random.default_rng(0)),
    )
    paths = export(modules, folder, options, request)
    items = Preprocessor(problem.normalization[ACTION]).encode(request.catalogue.as_states("item"))
    numeric, categorical, _, columns = module.arguments(request)
    calls = [
        partial(jit.script(module.network), module.preprocessor.encode(request), items[None]),
        partial(jit.load(paths["default_model"]), numeric, categorical, None, columns),
        partial(OnnxRuntime(paths["onnx"].read_bytes()), module.contract.inputs(request)),
    ]
    alone, *wholes = microseconds(calls, rounds)
    cells = " | ".join(f"{whole:,.0f} ({whole / alone:.1f} times)" for whole in wholes)
    print(f"| {candidates:,} | {places} | {alone:,.0f} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    rounds = parser.parse_args().rounds
    torch.set_num_threads(1)
    print("| Candidates | Places | Bare network, µs | Policy, µs | ONNX, µs |\n" + "|---" * 5 + "|")
    for places in (3, 10):
        with tempfile.TemporaryDirectory() as folder:
            measure(1000, places, rounds, Path(folder))


if __name__ == "__main__":
    main()

"""The time of a call to an exported policy, beside that of its bare network on rows that are already preprocessed.

Both are TorchScript, with the ONNX file beside them, on one thread: 32 features, 128 and 64 hidden units, 8 actions.
"""

import argparse
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from assay.data.problem import Problem
from assay.data.schema import LogSchema
from assay.features.identify import identify_features
from assay.features.options import PreprocessingOptions
from assay.nets.networks import FullyConnected
from assay.policy.states import States
from assay.serving import jit
from assay.serving.export import export
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.options import ServingOptions
from assay.serving.runtimes.onnx import OnnxRuntime

ROWS = 4096
ACTIONS = list("abcdefgh")


def make_states(mixed: bool) -> States:
    rng = np.random.default_rng(0)
    numbers = [rng.normal(size=ROWS) for _ in range(18 if mixed else 32)]
    texts = []
    for _ in range(2 if mixed else 0):
        numbers += [rng.integers(2, size=ROWS), rng.random(ROWS), rng.lognormal(size=ROWS), rng.standard_cauchy(ROWS)]
        numbers += [rng.integers(5, size=ROWS), np.where(rng.random(ROWS) < 0.2, np.nan, rng.normal(size=ROWS))]
        texts.append(rng.choice(["north", "east", "south", "west"], ROWS).astype(object))
    return States(
        {f"number_{index}": values.astype(float) for index, values in enumerate(numbers)},
        {f"text_{index}": values for index, values in enumerate(texts)},
        rng.random((ROWS, len(ACTIONS))) < 0.8,
    )


def make_problem(states: States) -> Problem:
    state = identify_features(states.numeric, states.categorical, PreprocessingOptions())
    schema = LogSchema(
        kind="discrete",
        actions=ACTIONS,
        numeric=state.numeric,
        categorical=state.categorical,
        has_propensities=True,
        sequential=False,
    )
    rewards = dict.fromkeys(["reward_low", "reward_high", "reward_mean", "reward_mean_absolute", "reward_deviation"], 1)
    return Problem(schema=schema, normalization={"state": state}, rows=ROWS, terminal_share=1, **rewards)


def microseconds(calls: list[Callable[[], object]], rounds: int) -> list[float]:
    """Each call's best round, in CPU time. They take turns, so that they meet the same machine."""
    times = [[timeit.timeit(call, number=20, timer=time.process_time) for call in calls] for _ in range(rounds)]
    return (np.min(times, axis=0) / 20 * 1e6).tolist()


def measure(label: str, states: States, rounds: int) -> None:
    problem = make_problem(states)
    network = FullyConnected().build_per_action(problem.normalization["state"].shape, len(ACTIONS))
    module = discrete_policy(network, problem, ServingOptions())
    with tempfile.TemporaryDirectory() as folder:
        paths = export({"default_model": module}, Path(folder), ServingOptions(formats=("onnx",)), states)
        policy, portable = jit.load(paths["default_model"]), OnnxRuntime(paths["onnx"].read_bytes())
    bare = jit.script(module.network)
    for rows in (1, 1024):
        batch = states.take(slice(rows))
        raw, encoded = module.arguments(batch), module.preprocessor.encode(batch)
        calls = [partial(bare, encoded), partial(policy, *raw[:2], None), partial(policy, *raw)]
        calls.append(partial(portable, module.contract.inputs(batch)))
        alone, *wholes = microseconds(calls, rounds)
        cells = " | ".join(f"{whole:,.0f} ({whole / alone:.1f} times)" for whole in wholes)
        print(f"| {label} | {rows:,} | {alone:,.0f} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=50)
    rounds = parser.parse_args().rounds
    torch.set_num_threads(1)
    print("| Features | Rows | Bare network, µs | Policy, µs | With a mask, µs | ONNX, with a mask, µs |")
    print("|---" * 6 + "|")
    measure("continuous", make_states(mixed=False), rounds)
    measure("all six types, text and missing values", make_states(mixed=True), rounds)


if __name__ == "__main__":
    main()

"""The contract of a choice among each state's own candidates."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats
from assay.policy.blocks import blocks
from assay.policy.states import States
from assay.serving.contracts.base import ROWS_AT_ONCE, positions
from assay.serving.contracts.finite import FiniteContract
from assay.serving.runtimes.base import Outputs
from assay.serving.skew.baseline import MOST_ELEMENTS


class CandidateContract(FiniteContract):
    kind = "parametric"
    ragged_inputs = ("allowed", "candidates")
    most_rows = 4096

    def further_inputs(self, states: States) -> dict[str, NDArray[Any]]:
        return super().further_inputs(states) | {"candidates": np.asarray(states.candidates, float)}

    def for_one_call(self, states: States, most_rows: int) -> States:
        first = states.take(slice(most_rows))
        return max(map(first.take, blocks(first, ROWS_AT_ONCE)), key=len).padded()

    def in_pieces(self, call: Callable[[States], Outputs], states: States) -> Outputs:
        """The network sees a row for each candidate, so a call has lists of about one length."""
        if len(pieces := blocks(states, ROWS_AT_ONCE)) < 2:
            return call(states.padded())
        shape = len(states), int(states.widths.max(initial=1))
        outputs = {name: np.zeros(shape) for name in ("scores", "probabilities")}
        for rows in pieces:
            found = call(states.take(rows).padded())
            for name, whole in outputs.items():
                whole[rows, : found[name].shape[1]] = found[name]
        return outputs

    def feature_columns(self, states: States) -> dict[str, NDArray[Any]]:
        names = (f"{name} (of the action)" for name in self.description.actions[:MOST_ELEMENTS])
        return super().feature_columns(states) | dict(zip(names, states.offered.T, strict=False))

    def example(self, probe: States, size: int) -> States:
        states = super().example(probe, size)
        places = np.arange((size + 1) * states.allowed.shape[1]) % states.allowed.shape[1]
        return replace(states, allowed=states.allowed[:, places], candidates=np.asarray(states.candidates)[:, places])

    def test_cases(self, probe: States) -> dict[str, States]:
        first = replace(probe, allowed=probe.allowed[:, :1], candidates=np.asarray(probe.candidates)[:, :1])
        return super().test_cases(probe) | {"rows with one candidate": first}

    def columns(self, outputs: Outputs, allowed: Flags, noise: Floats | None) -> dict[str, Any]:
        """The lists are without the padding of rows that have fewer candidates."""
        padded = {name: outputs[name].astype(float) for name in ("probabilities", "scores")}
        chosen, drawn = self.choose(padded["probabilities"], allowed, noise)
        offsets = np.r_[0, allowed.sum(1).cumsum()].astype(np.int32)
        lists = {name: pa.ListArray.from_arrays(offsets, values[allowed]) for name, values in padded.items()}
        return {"candidate": chosen, **drawn, **lists}

    def from_log(self, states: States, logged: list[str]) -> States:
        order = positions(self.description.actions, logged)
        return states if order == list(range(len(logged))) else states.with_offered(states.offered[:, order])

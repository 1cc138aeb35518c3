"""Serving a choice among each state's own candidates."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from assay.core.arrays import Flags, Floats
from assay.data.problem import Problem
from assay.features.normalization import ACTION
from assay.features.preprocessor import Preprocessor
from assay.policy.blocks import blocks
from assay.policy.states import States
from assay.serving.contract import ROWS_AT_ONCE, Outputs, positions
from assay.serving.kinds.finite import FiniteContract, ProbabilityHead
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions
from assay.serving.reagent import ParametricDqnPredictorWrapper
from assay.serving.skew.baseline import MOST_ELEMENTS


class CandidateContract(FiniteContract):
    kind = "parametric"
    ragged_inputs = ("allowed", "candidates")
    most_rows = 4096

    def further_inputs(self, states: States) -> dict[str, Tensor]:
        return super().further_inputs(states) | {"candidates": torch.tensor(states.candidates)}

    def for_one_call(self, states: States, most_rows: int) -> States:
        first = states.take(slice(most_rows))
        return max(map(first.take, blocks(first, ROWS_AT_ONCE)), key=len).padded()

    @torch.no_grad()
    def in_pieces(self, call: Callable[[States], Outputs], states: States) -> Outputs:
        """The network sees a row for each candidate, so a call has lists of about one length."""
        if len(pieces := blocks(states, ROWS_AT_ONCE)) < 2:
            return call(states.padded())
        shape = len(states), int(states.widths.max(initial=1))
        outputs = {name: torch.zeros(shape, dtype=torch.float64) for name in ("scores", "probabilities")}
        for rows in pieces:
            found = call(states.take(rows).padded())
            for name, whole in outputs.items():
                whole[rows, : found[name].size(1)] = found[name].double()
        return outputs

    def feature_columns(self, states: States) -> dict[str, NDArray[Any]]:
        names = (f"{name} (of the action)" for name in self.description.actions[:MOST_ELEMENTS])
        return super().feature_columns(states) | dict(zip(names, states.offered.T, strict=False))

    def columns(self, outputs: Outputs, allowed: Flags, noise: Floats | None) -> dict[str, Any]:
        """The lists are without the padding of rows that have fewer candidates."""
        padded = {name: outputs[name].double().numpy() for name in ("probabilities", "scores")}
        chosen, drawn = self.choose(padded["probabilities"], allowed, noise)
        offsets = np.r_[0, allowed.sum(1).cumsum()].astype(np.int32)
        lists = {name: pa.ListArray.from_arrays(offsets, values[allowed]) for name, values in padded.items()}
        return {"candidate": chosen, **drawn, **lists}

    def from_log(self, states: States, logged: list[str]) -> States:
        order = positions(self.description.actions, logged)
        return states if order == list(range(len(logged))) else states.with_offered(states.offered[:, order])


class ParametricPolicy(ServingModule):
    """`scorer`: [B, W] and [B, A, F] to [B, A]."""

    def __init__(self, scorer: nn.Module, problem: Problem, options: ServingOptions) -> None:
        super().__init__(CandidateContract, scorer, problem)
        self.action_preprocessor = Preprocessor(problem.normalization[ACTION])
        self.head = ProbabilityHead(options, CandidateContract.kind)

    def forward(
        self,
        numeric: dict[str, Tensor],
        categorical: dict[str, list[str]],
        allowed: Tensor | None = None,
        candidates: Tensor | None = None,
    ) -> dict[str, Tensor]:
        columns = self.preprocessor.reader(numeric, categorical)
        rows, features = columns.size(1), self.action_preprocessor.reader.width
        if candidates is None or candidates.dim() != 3 or candidates.size(0) != rows or candidates.size(2) != features:
            raise ValueError(f"The policy needs `candidates`, of shape [B, A, {features}].")
        return self.compute(columns, allowed, candidates)

    def compute(self, columns: Tensor, allowed: Tensor | None, candidates: Tensor) -> dict[str, Tensor]:
        scores = self.network(self.preprocessor(columns), self.action_preprocessor.candidates(candidates))
        return self.head(scores, allowed)

    def with_reagent_signature(self, action_order: Sequence[str], options: ServingOptions) -> nn.Module:
        return ParametricDqnPredictorWrapper(self)


parametric_policy = ParametricPolicy  # the name that managers are given

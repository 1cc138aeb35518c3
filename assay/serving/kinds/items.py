"""Serving a choice among the items that a call brings along."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from assay.data.problem import Problem
from assay.features.normalization import ACTION, NormalizationData
from assay.features.preprocessor import Preprocessor
from assay.policy.items import item_states
from assay.policy.states import States
from assay.serving.contracts.items import ItemContract
from assay.serving.item_description import PREFIX
from assay.serving.kinds.finite import ProbabilityHead
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


class ItemPolicy(ServingModule):
    """`scorer` has the methods `describe` and `score` of an `ItemScorer`. `restore` gives its scores their units."""

    def __init__(self, scorer: nn.Module, restore: nn.Module, problem: Problem, options: ServingOptions) -> None:
        super().__init__(ItemContract, scorer, problem)
        self.restore = restore
        self.item_preprocessor = Preprocessor(_prefixed(problem.normalization[ACTION]))
        self.head = ProbabilityHead(options, ItemContract.kind)

    def forward(
        self,
        numeric: dict[str, Tensor],
        categorical: dict[str, list[str]],
        allowed: Tensor | None,
        candidates: Tensor,
    ) -> dict[str, Tensor]:
        columns = self.preprocessor.reader(numeric, categorical, candidates)
        if candidates.dim() != 2 or candidates.size(0) != columns.size(1) or candidates.is_floating_point():
            raise ValueError("The policy needs `candidates`, int64 of shape [B, A]: positions among the call's items.")
        return self.compute(columns, allowed, candidates, self.item_preprocessor.reader(numeric, categorical))

    def compute(self, columns: Tensor, allowed: Tensor | None, candidates: Tensor, items: Tensor) -> dict[str, Tensor]:
        """`items` are raw columns too, [G, I]."""
        described = self.network.describe(self.item_preprocessor(items))  # type: ignore[operator]
        offered = torch.nn.functional.embedding(candidates, described)  # [B, A, D]
        scores = self.network.score(self.preprocessor(columns), offered)  # type: ignore[operator]
        return self.head(self.restore(scores), allowed)

    def tensors(self, states: States) -> list[Tensor]:
        compact = item_states(states).compact()
        inputs: Any = self.contract.inputs(compact)
        items = States(inputs.numeric, inputs.categorical, compact.catalogue.as_states("").allowed)
        return [*super().tensors(compact), self.item_preprocessor.reader.read(items)]


def _prefixed(features: NormalizationData) -> NormalizationData:
    return replace(
        features,
        features={PREFIX + name: spec for name, spec in features.features.items()},
        vector_sizes={PREFIX + name: size for name, size in features.vector_sizes.items()},
    )

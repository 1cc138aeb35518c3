"""Serving a choice among each state's own candidates."""

from collections.abc import Sequence

from torch import Tensor, nn

from assay.data.problem import Problem
from assay.features.normalization import ACTION
from assay.features.preprocessor import Preprocessor
from assay.serving.contracts.candidates import CandidateContract
from assay.serving.kinds.finite import ProbabilityHead
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions
from assay.serving.reagent import ParametricDqnPredictorWrapper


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
        columns = self.preprocessor.reader(numeric, categorical, candidates)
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

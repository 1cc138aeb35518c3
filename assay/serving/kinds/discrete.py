"""Serving named actions."""

from collections.abc import Sequence

from torch import Tensor, nn

from assay.data.problem import Problem
from assay.serving.contracts.discrete import DiscreteContract
from assay.serving.kinds.finite import ProbabilityHead, ranked_last, supported_mask
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions
from assay.serving.reagent import DiscreteDqnPredictorWrapper
from assay.serving.support import Unsupported


class DiscretePolicy(ServingModule):
    """`scorer`: [B, W] to [B, A]. An action outside the logger's support gets no probability, not even to explore."""

    def __init__(self, scorer: nn.Module, problem: Problem, options: ServingOptions) -> None:
        super().__init__(DiscreteContract, scorer, problem)
        self.head = ProbabilityHead(options, DiscreteContract.kind)
        self.unsupported = Unsupported(problem.gaps, problem.schema.actions) if problem.gaps else None

    def forward(
        self, numeric: dict[str, Tensor], categorical: dict[str, list[str]], allowed: Tensor | None = None
    ) -> dict[str, Tensor]:
        return self.compute(self.preprocessor.reader(numeric, categorical, allowed), allowed)

    def compute(self, columns: Tensor, allowed: Tensor | None = None) -> dict[str, Tensor]:
        state = self.preprocessor(columns)
        scores = self.scores(state, allowed)
        if self.unsupported is not None:
            unsupported = self.unsupported(state)
            # The scores fall too, for a caller that takes the highest.
            return self.head(ranked_last(scores, unsupported), supported_mask(allowed, unsupported, scores))
        return self.head(scores, allowed)

    def scores(self, state: Tensor, allowed: Tensor | None) -> Tensor:
        return self.network(state)

    def with_reagent_signature(self, action_order: Sequence[str], options: ServingOptions) -> nn.Module:
        return DiscreteDqnPredictorWrapper(self, action_order, options.exploration_for(DiscreteContract.kind) > 0)


discrete_policy = DiscretePolicy  # the name that managers are given

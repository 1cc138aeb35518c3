"""What the learner of a method of `ContextualBandit` provides."""

from torch import nn

from assay.data.problem import Problem
from assay.model_managers.learners.values import ValueLearner
from assay.model_managers.sequential import Discounting
from assay.model_managers.value_scale import ValueScale
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


class BanditLearner(ValueLearner):
    def __init__(self, problem: Problem) -> None:
        super().__init__(ValueScale.of(problem, Discounting(gamma=0.0)))

    def scorer(self) -> nn.Module:
        """What is served: [B, W] -> [B, A]."""
        raise NotImplementedError

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        return {"default_model": discrete_policy(self.scorer(), problem, options)}

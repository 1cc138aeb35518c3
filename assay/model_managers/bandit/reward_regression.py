"""Predict each action's reward, and take the highest."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

from assay.core.config.fields import NonNegative, Tunable
from assay.data.problem import Problem
from assay.model_managers.bandit.method import BanditMethod
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


@dataclass(frozen=True, kw_only=True)
class RewardRegression(BanditMethod):
    """A network predicts each action's reward, which it serves as the score. It needs no propensities."""

    takes_items: ClassVar[bool] = True

    cql_weight: Annotated[NonNegative, Tunable(loguniform=(0.003, 0.3))] = 0.0
    """Caution: the weight of the penalty (CQL) on the scores of actions that the log seldom took in a state."""
    sparsity_weight: Annotated[NonNegative, Tunable(loguniform=(0.2, 3.0))] = 1.0
    """The weight of the penalty (group lasso) on each feature that the network uses, to drop irrelevant ones."""

    def build_learner(self, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer) -> "ServedLearner":
        from assay.model_managers.learners.bandit.items import ItemRegressionLearner
        from assay.model_managers.learners.bandit.reward_regression import RewardRegressionLearner

        learner = ItemRegressionLearner if problem.schema.items else RewardRegressionLearner
        return learner(self, problem, net_builder, optimizer)

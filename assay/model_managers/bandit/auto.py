"""The choice among models by cross-validation, for a user who would rather not choose."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from assay.data.problem import Problem
from assay.model_managers.bandit.method import BanditMethod
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


@dataclass(frozen=True, kw_only=True)
class Auto(BanditMethod):
    """The simplest of a constant, a linear model, boosted trees, the network and their blends that does as well as any.

    It serves each action's gain as the score. The settings of the network and its training apply where that is tried.
    """

    is_solved: ClassVar[bool] = True

    def build_learner(self, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer) -> "ServedLearner":
        from assay.model_managers.learners.bandit.gains import AutoLearner

        return AutoLearner(problem, net_builder, optimizer)

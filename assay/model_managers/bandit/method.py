"""What a method of `ContextualBandit` provides."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from assay.core.config.base import Member
from assay.data.problem import Problem
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer

if TYPE_CHECKING:
    from assay.model_managers.learners.bandit.method import BanditLearner


@dataclass(frozen=True, kw_only=True)
class BanditMethod(Member):
    trains_network: ClassVar[bool] = True
    needs_propensities: ClassVar[bool] = False

    def build_learner(self, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer) -> "BanditLearner":
        raise NotImplementedError

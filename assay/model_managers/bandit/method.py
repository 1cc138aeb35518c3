"""What a method of `ContextualBandit` provides."""

from dataclasses import dataclass
from typing import ClassVar

from torch import nn

from assay.core.config.base import Member
from assay.data.problem import Problem
from assay.model_managers.sequential import Discounting
from assay.model_managers.value_scale import ValueLearner, ValueScale
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer


class BanditLearner(ValueLearner):
    def __init__(self, problem: Problem) -> None:
        super().__init__(ValueScale.of(problem, Discounting(gamma=0.0)))

    def scorer(self) -> nn.Module:
        """What is served: [B, W] -> [B, A]."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class BanditMethod(Member):
    trains_network: ClassVar[bool] = True
    needs_propensities: ClassVar[bool] = False

    def build_learner(self, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer) -> BanditLearner:
        raise NotImplementedError

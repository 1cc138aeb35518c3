"""Doubly robust policy learning (Dudik et al., 2011): climb an unbiased estimate of the policy's value."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from assay.core.config.fields import NonNegative, Positive, Tunable
from assay.data.problem import Problem
from assay.model_managers.bandit.method import BanditMethod
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer

if TYPE_CHECKING:
    from assay.model_managers.learners.bandit.method import BanditLearner


@dataclass(frozen=True, kw_only=True)
class DoublyRobust(BanditMethod):
    """A policy network learns from predicted rewards, corrected by propensities. It serves logits as scores.

    Under a budget they are in the reward's units.
    """

    needs_propensities: ClassVar[bool] = True

    max_weight: Annotated[Positive, Field(ge=1), Tunable(loguniform=(2.0, 100.0))] = 20.0
    """The cap on 1 / propensity. Lower trusts the reward model more."""
    entropy_coeff: Annotated[NonNegative, Tunable(loguniform=(0.01, 0.5))] = 0.1
    """What entropy is worth, in standard deviations of the reward. It keeps the policy from settling too early."""

    def build_learner(self, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer) -> "BanditLearner":
        from assay.model_managers.learners.bandit.doubly_robust import DoublyRobustLearner

        return DoublyRobustLearner(self, problem, net_builder, optimizer)

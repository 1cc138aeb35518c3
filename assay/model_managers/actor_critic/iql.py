"""Implicit Q-learning (Kostrikov et al., 2022). No target uses the value of an action that wasn't logged."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from assay.core.config.fields import Positive, Tunable
from assay.data.problem import Problem
from assay.model_managers.actor_critic.base import (
    BRISK_OPTIMIZER,
    SMOOTH_NETWORK,
    ActorCriticManager,
    ActorCriticParameters,
)
from assay.nets.networks import AnyNetBuilder
from assay.nets.optimizers import AnyOptimizer

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


@dataclass(frozen=True, kw_only=True)
class IQLParameters(ActorCriticParameters):
    """The settings of `IQL`."""

    expectile: Annotated[Positive, Field(ge=0.5, lt=1), Tunable(uniform=(0.6, 0.95))] = 0.8
    """Caution: at 0.5 a state is worth its mean logged action, and near 1 its best."""
    beta: Annotated[Positive, Tunable(loguniform=(0.05, 1.0))] = 0.2
    """Caution: a row is imitated with the weight exp(standardised advantage / beta). Higher stays nearer the log."""
    max_weight: Annotated[Positive, Field(ge=1), Tunable()] = 100.0
    """The cap on that weight."""
    value_network_optimizer: AnyOptimizer = BRISK_OPTIMIZER
    """The optimizer of the network that values states."""


@dataclass(frozen=True, kw_only=True)
class IQL(ActorCriticManager):
    """Continuous actions: imitates the logged actions that turned out best. The safest start."""

    trainer_param: IQLParameters = field(default_factory=IQLParameters)
    """The algorithm's settings."""
    value_net_builder: AnyNetBuilder = SMOOTH_NETWORK
    """The network that values states."""

    @property
    def default_epochs(self) -> int:
        return 12

    def build_learner(self, problem: Problem) -> "ServedLearner":
        from assay.model_managers.learners.actor_critic.iql import IQLLearner

        return IQLLearner(self, problem)

"""Quantile-regression DQN (Dabney et al., 2018): learns the distribution of the return, so it can avoid risk."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from assay.core.config.fields import Count, Positive, Tunable
from assay.data.problem import Problem
from assay.model_managers.q_learning.base import DiscreteQManager, DiscreteQParameters
from assay.nets.networks import AnyQNetBuilder, Dueling

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


@dataclass(frozen=True, kw_only=True)
class QRDQNParameters(DiscreteQParameters):
    """The settings of `DiscreteQRDQN`."""

    num_atoms: Annotated[Count, Field(ge=2), Tunable(shapes_network=True)] = 20
    """The number of quantiles."""
    cvar_level: Annotated[Positive, Field(le=1)] = 1.0
    """An action's score is the mean of this worst share of its returns (CVaR). At 1 that is the plain mean."""


@dataclass(frozen=True, kw_only=True)
class DiscreteQRDQN(DiscreteQManager):
    """Q-learning of the return's quantiles, for named actions where bad outcomes matter more than the mean says."""

    trainer_param: QRDQNParameters = field(default_factory=QRDQNParameters)
    """The algorithm's settings."""
    net_builder: AnyQNetBuilder = field(default_factory=Dueling)
    """The network of quantiles."""

    def build_learner(self, problem: Problem) -> "ServedLearner":
        from assay.model_managers.learners.q_learning.discrete_qrdqn import QRDQNLearner

        return QRDQNLearner(self, problem)

"""Double DQN (van Hasselt et al., 2016), with action masks and caution."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Literal

from assay.core.config.fields import Flag, Tunable
from assay.data.problem import Problem
from assay.model_managers.q_learning.base import DiscreteQManager, DiscreteQParameters, QLearningRLParameters
from assay.model_managers.q_learning.bcq import BCQConfig
from assay.nets.networks import AnyQNetBuilder, Dueling

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


@dataclass(frozen=True, kw_only=True)
class DQNRLParameters(QLearningRLParameters):
    """What value means, and how it is carried back from later states."""

    q_network_loss: Annotated[Literal["mse", "huber"], Tunable()] = "mse"
    """`huber` resists outliers, and so undervalues rewards that are rare and large."""


@dataclass(frozen=True, kw_only=True)
class DQNParameters(DiscreteQParameters):
    """The settings of `DiscreteDQN`."""

    rl: DQNRLParameters = field(default_factory=DQNRLParameters)
    """The discount and the targets."""
    bcq: BCQConfig | None = None
    """Caution: `{}` learns the logging policy too, and passes over the actions that it seldom takes."""
    tabular_correction: Flag = True
    """After the last update, add each action's shrunk mean TD residual in the states that the log repeats. The
    `huber` loss, which is meant to avoid means, goes without."""


@dataclass(frozen=True, kw_only=True)
class DiscreteDQN(DiscreteQManager):
    """Q-learning for named actions whose effects last. It serves each action's value, in the reward's units."""

    trainer_param: DQNParameters = field(default_factory=DQNParameters)
    """The algorithm's settings."""
    net_builder: AnyQNetBuilder = field(default_factory=Dueling)
    """The Q network."""

    def build_learner(self, problem: Problem) -> "ServedLearner":
        from assay.model_managers.learners.q_learning.discrete_dqn import DQNLearner

        return DQNLearner(self, problem)

"""The settings that the Q-learning managers share."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from assay.core.config.fields import Flag, Fraction, Name, NonNegative, Positive, Tunable
from assay.model_managers.sequential import RLParameters, SequentialManager, SequentialTrainerParameters
from assay.nets.optimizers import AdamW, AnyOptimizer


@dataclass(frozen=True, kw_only=True)
class QLearningRLParameters(RLParameters):
    """What value means, and how it is carried back from later states."""

    maxq_learning: Annotated[Flag, Tunable()] = True
    """With `false` every target follows the logged next action (SARSA), whatever `sarsa_share` says."""


@dataclass(frozen=True, kw_only=True)
class QLearningParameters(SequentialTrainerParameters):
    """The settings of `ParametricDQN`, which the other Q-learning managers have too."""

    rl: QLearningRLParameters = field(default_factory=QLearningRLParameters)
    """The discount and the targets."""
    sarsa_share: Annotated[Fraction, Tunable(uniform=(0.0, 1.0))] = 1.0
    """Caution: the share of targets that at first follow the logged next action, rather than the best one."""
    cql_weight: Annotated[NonNegative, Tunable(loguniform=(0.02, 1.5))] = 0.4
    """Caution: the first weight of the penalty (CQL) on the values of actions that the log seldom took in a state."""
    final_caution: Annotated[Positive, Field(le=1), Tunable(loguniform=(0.005, 1.0))] = 0.01
    """The share of those two that is left when training ends. With 1 they stay as they are."""
    sparsity_weight: Annotated[NonNegative, Tunable(loguniform=(0.2, 3.0))] = 1.0
    """The weight of the penalty (group lasso) on each feature that the network uses, to drop irrelevant ones."""
    double_q_learning: Annotated[Flag, Tunable()] = True
    """The learned network picks the next action, and the target network values it."""
    optimizer: AnyOptimizer = field(default_factory=AdamW)
    """The optimizer, with its learning rate and schedule."""


@dataclass(frozen=True, kw_only=True)
class DiscreteQParameters(QLearningParameters):
    actions: tuple[Name, ...] = ()
    """Actions to serve besides those in the log."""


@dataclass(frozen=True, kw_only=True)
class QLearningManager(SequentialManager):
    trainer_param: QLearningParameters = field(default_factory=QLearningParameters)
    """The algorithm's settings."""

    def idle_keys(self) -> dict[str, str]:
        settings, idle = self.trainer_param, {}
        if not settings.rl.maxq_learning:
            idle["trainer_param.sarsa_share"] = "`maxq_learning: false` makes every target follow the log"
        if not (settings.cql_weight or (settings.rl.maxq_learning and settings.sarsa_share)):
            idle["trainer_param.final_caution"] = "there is no caution to fade"
        return idle


@dataclass(frozen=True, kw_only=True)
class DiscreteQManager(QLearningManager):
    trainer_param: DiscreteQParameters = field(default_factory=DiscreteQParameters)
    """The algorithm's settings."""

    @property
    def named_actions(self) -> tuple[str, ...]:
        return self.trainer_param.actions

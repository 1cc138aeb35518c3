"""What the Q-learning managers share: their settings, and caution about actions that the log says little of."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
from torch import Tensor

from assay.core.fields import Flag, Fraction, Name, NonNegative, Tunable
from assay.data.batch import Batch
from assay.model_managers.losses import forbid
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
    sarsa_share: Annotated[Fraction, Tunable(uniform=(0.0, 1.0))] = 0.5
    """Caution: the share of targets that follow the logged next action, rather than the best one."""
    cql_weight: Annotated[NonNegative, Tunable(loguniform=(0.05, 1.5))] = 0.4
    """Caution: the weight of the penalty (CQL) on the values of actions that the log seldom took in a state."""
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
        if self.trainer_param.rl.maxq_learning:
            return {}
        return {"trainer_param.sarsa_share": "`maxq_learning: false` makes every target follow the log"}


@dataclass(frozen=True, kw_only=True)
class DiscreteQManager(QLearningManager):
    trainer_param: DiscreteQParameters = field(default_factory=DiscreteQParameters)
    """The algorithm's settings."""

    @property
    def named_actions(self) -> tuple[str, ...]:
        return self.trainer_param.actions


def choose_next_action(next_scores: Tensor, batch: Batch, settings: QLearningParameters) -> Tensor:
    """[B]: the best allowed action by `next_scores` [B, A], or in a random share of the rows the logged one."""
    best = forbid(next_scores, batch.next_allowed).argmax(1)
    share = settings.sarsa_share if settings.rl.maxq_learning else 1.0
    follows_log = batch.next_action_known & (torch.rand(len(best), device=best.device) < share)
    return torch.where(follows_log, batch.next_action, best)

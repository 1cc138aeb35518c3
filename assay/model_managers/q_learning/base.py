"""What the Q-learning managers share: their settings, and caution about actions that the log says little of."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from assay.core.config.fields import Flag, Fraction, Name, NonNegative, Positive, Tunable
from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.losses import conservative_penalty, forbid, pick, sparsity_penalty
from assay.model_managers.sequential import RLParameters, SequentialManager, SequentialTrainerParameters
from assay.model_managers.value_scale import ValueLearner, ValueScale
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


class QLearner(ValueLearner):
    """Holds the caution, which fades as training goes on.

    No one degree suits every log. This way the epochs, which compete anyway, range from cautious to bold. And the
    learning rate falls too, so the bold ones leave the cautious policy only where the log keeps pulling them.
    """

    cql_weight: Tensor
    sarsa_share: Tensor

    def __init__(self, settings: QLearningParameters, problem: Problem) -> None:
        super().__init__(ValueScale.of(problem, settings.rl))
        self._settings, self._rows = settings, problem.rows
        for name in ("cql_weight", "sarsa_share"):
            self.register_buffer(name, torch.zeros(()), persistent=False)
        self.before_update()

    def before_update(self) -> None:
        settings, progress = self._settings, self.progress
        self.cql_weight.fill_(settings.cql_weight * settings.final_caution**progress)
        share = settings.sarsa_share * (1 - progress * (1 - settings.final_caution))
        self.sarsa_share.fill_(share if settings.rl.maxq_learning else 1.0)

    def choose_next_action(self, next_scores: Tensor, batch: Batch) -> Tensor:
        """[B]: the best allowed action by `next_scores` [B, A], or in a random share of the rows the logged one."""
        best = forbid(next_scores, batch.next_allowed).argmax(1)
        follows_log = batch.next_action_known & (torch.rand(len(best), device=best.device) < self.sarsa_share)
        return torch.where(follows_log, batch.next_action, best)

    def penalties(self, network: nn.Module, q: Tensor, target: Tensor, batch: Batch) -> dict[str, Tensor]:
        """For the values `q` [B, A] that `network` gave, where the logged action's should be `target` [B]."""
        penalties = {}
        if self._settings.cql_weight:
            penalties["cql"] = self.cql_weight * conservative_penalty(q, batch, self.scale)
        if self.training and (weight := self._settings.sparsity_weight):
            penalties["sparsity"] = weight * sparsity_penalty(network, pick(q, batch.action) - target, self._rows)
        return penalties

"""Implicit Q-learning (Kostrikov et al., 2022). No target uses the value of an action that wasn't logged."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from assay.core.config.fields import Positive, Tunable
from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.actor_critic.base import (
    BRISK_OPTIMIZER,
    SMOOTH_NETWORK,
    ActorCriticLearner,
    ActorCriticManager,
    ActorCriticParameters,
)
from assay.model_managers.losses import advantage_weights
from assay.model_managers.networks import deterministic_actor
from assay.nets.learner import replayable
from assay.nets.networks import AnyNetBuilder
from assay.nets.optimizers import AnyOptimizer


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

    def build_learner(self, problem: Problem) -> "IQLLearner":
        return IQLLearner(self, problem)


class IQLLearner(ActorCriticLearner):
    def __init__(self, manager: IQL, problem: Problem) -> None:
        super().__init__(manager, problem, deterministic_actor(manager.actor_net_builder, problem))
        self.settings = manager.trainer_param
        self.value = manager.value_net_builder.build(problem.normalization["state"].shape, 1)
        self.optimize(self.settings.value_network_optimizer.for_rows(problem.rows), self.value)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        settings = self.settings
        action = self.actor(batch.state)  # [B, D]
        with torch.no_grad():
            target = self.scale.bellman_target(batch.reward, batch.discount, self.value(batch.next_state).squeeze(1))
            compared = torch.stack([batch.action, action], 1)
            logged_q, own_q = self.critics_target.both(batch.state, compared).amin(0).unbind(1)
            # The paper subtracts V. Any baseline that ignores the logged action leaves the best actor the same, and
            # one from the same network cancels its errors, which can be larger than what an action changes.
            weights = advantage_weights(logged_q - own_q, settings.beta, settings.max_weight)

        surplus = logged_q - self.value(batch.state).squeeze(1)  # [B]
        asymmetry = torch.where(surplus > 0, settings.expectile, 1 - settings.expectile)
        return {
            "td": self.td_loss(self.critics.both(batch.state, batch.action.unsqueeze(1)), target),
            "value": (asymmetry * surplus.square()).mean(),
            "actor": (weights.unsqueeze(1) * (action - batch.action).square()).mean(),
        }

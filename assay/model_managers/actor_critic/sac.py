"""Soft actor-critic (Haarnoja et al., 2018) with conservative critics (Kumar et al., 2020)."""

import math
from dataclasses import dataclass, field
from typing import Annotated

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from assay.core.config.fields import Count, NonNegative, Number, Positive, Tunable
from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.actor_critic.base import ActorCriticLearner, ActorCriticManager, ActorCriticParameters
from assay.nets.learner import frozen, replayable
from assay.nets.optimizers import Adam, AnyOptimizer

LOG_STD_RANGE = (-5.0, 1.0)


@dataclass(frozen=True, kw_only=True)
class SACParameters(ActorCriticParameters):
    """The settings of `SAC`."""

    cql_weight: Annotated[NonNegative, Tunable(loguniform=(0.01, 2.0))] = 0.1
    """Caution: the weight of the penalty (CQL) on the values of actions other than the logged one."""
    cql_samples: Annotated[Count, Tunable()] = 2
    """Uniformly random actions that the penalty looks at in each row, besides one of the actor's."""
    entropy_temperature: Annotated[Positive, Tunable()] = 0.1
    """What entropy is worth to the actor at the start, in standard deviations of one step's reward."""
    alpha_optimizer: AnyOptimizer | None = field(default_factory=Adam)
    """Moves the temperature until the actor's entropy is `target_entropy`. `null` keeps it fixed."""
    target_entropy: Annotated[Number, Tunable()] = -1.0
    """For each of an action's numbers, with the logged range counted as 2."""


@dataclass(frozen=True, kw_only=True)
class SAC(ActorCriticManager):
    """Continuous actions: a random actor climbs critics that doubt unlogged actions. Its mean is served."""

    trainer_param: SACParameters = field(default_factory=SACParameters)
    """The algorithm's settings."""

    def idle_keys(self) -> dict[str, str]:
        idle = {}
        if self.trainer_param.alpha_optimizer is None:
            idle["trainer_param.target_entropy"] = "`alpha_optimizer: null` fixes the temperature"
        if not self.trainer_param.cql_weight:
            idle["trainer_param.cql_samples"] = "cql_weight is 0"
        return idle

    def build_learner(self, problem: Problem) -> "SACLearner":
        return SACLearner(self, problem)


class GaussianActor(nn.Module):
    """A Gaussian squashed into [-1, 1]. `network` gives its means, then its log standard deviations."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, state: Tensor) -> Tensor:
        outputs = self.network(state)
        return outputs[:, : outputs.size(1) // 2].tanh()

    def sample(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """Actions [B, D] that gradients pass through, and the log density [B, D] of each number."""
        mean, log_std = self.network(state).chunk(2, 1)
        log_std = log_std.clamp(*LOG_STD_RANGE)
        noise = torch.randn_like(mean)
        unsquashed = mean + log_std.exp() * noise
        log_slope = 2 * (math.log(2) - unsquashed - F.softplus(-2 * unsquashed))  # log(1 - tanh^2), stably
        return unsquashed.tanh(), -(noise.square() + math.log(2 * math.pi)) / 2 - log_std - log_slope


class SACLearner(ActorCriticLearner):
    lower_loss_is_better = False
    actor: GaussianActor

    def __init__(self, manager: SAC, problem: Problem) -> None:
        network = manager.actor_net_builder.build(problem.normalization["state"].shape, 2 * len(problem.schema.actions))
        super().__init__(manager, problem, GaussianActor(network))
        self.settings = settings = manager.trainer_param
        self.log_growth = nn.Parameter(torch.zeros(()), requires_grad=settings.alpha_optimizer is not None)
        """Of the temperature, since the start."""
        if settings.alpha_optimizer is not None:
            self.optimize(settings.alpha_optimizer, self.log_growth)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        settings = self.settings
        with torch.no_grad():
            # As in CQL the target leaves entropy out, so the critics' values are plain returns.
            next_action, _ = self.actor.sample(batch.next_state)
            next_q = self.critics_target(batch.next_state, next_action)
            target = self.scale.bellman_target(batch.reward, batch.discount, next_q)
            temperature = settings.entropy_temperature * self.log_growth.exp()

        action, log_density = self.actor.sample(batch.state)
        with frozen(self.critics):
            q = self.critics(batch.state, action)
        self.record("temperature", temperature)
        logged_q = self.critics.both(batch.state, batch.action.unsqueeze(1))
        losses = {
            "td": self.td_loss(logged_q, target),
            "actor": (temperature * log_density.sum(1) - self.scale.steps_per_unit * q).mean(),
        }
        if settings.cql_weight:
            losses["cql"] = settings.cql_weight * self._conservative_penalty(batch, logged_q, action.detach())
        if settings.alpha_optimizer is not None:
            losses["temperature"] = -self.log_growth * (log_density.detach().mean() + settings.target_entropy)
        return losses

    def _conservative_penalty(self, batch: Batch, logged_q: Tensor, own_action: Tensor) -> Tensor:
        """logsumexp Q(s, .) - Q(s, a), over the logged action, the actor's and random ones."""
        rows, size = own_action.shape
        uniform = own_action.new_empty(rows, self.settings.cql_samples, size).uniform_(-1, 1)
        rival_q = self.critics.both(batch.state, torch.cat([own_action.unsqueeze(1), uniform], 1))
        steps = self.scale.steps_per_unit
        q = steps * torch.cat([logged_q, rival_q], 2).movedim(2, 0)  # [2 + samples, 2, B]
        return -q.log_softmax(0)[0].mean() / steps**2

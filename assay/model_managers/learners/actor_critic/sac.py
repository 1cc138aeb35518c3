"""The learner of `SAC` (Haarnoja et al., 2018; Kumar et al., 2020)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.actor_critic.sac import SAC
from assay.model_managers.learners.actor_critic.base import ActorCriticLearner
from assay.nets.learner import frozen, replayable

LOG_STD_RANGE = (-5.0, 1.0)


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

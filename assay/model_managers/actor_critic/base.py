"""What the managers for continuous actions share: their settings, twin critics and what they serve."""

from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor, nn

from assay.data.problem import Problem
from assay.features.shape import InputShape
from assay.model_managers.sequential import (
    RLParameters,
    SequentialManager,
    SequentialTrainerParameters,
    TargetUpdateRate,
)
from assay.model_managers.value_scale import RestoredQ, ValueLearner, ValueScale
from assay.nets.networks import AnyNetBuilder, FullyConnected
from assay.nets.optimizers import AdamW, AnyOptimizer
from assay.policy.action_spaces.base import ActionKind
from assay.serving.kinds.continuous import continuous_policy
from assay.serving.kinds.critic import critic_module
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions

SMOOTH_NETWORK = FullyConnected(sizes=(64, 64), activations=("silu",), use_layer_norm=True)
"""An actor goes by the critic's slope along the action, which this learns in far fewer updates than ReLU layers."""
BRISK_OPTIMIZER = AdamW(lr=1e-2, betas=(0.9, 0.99), weight_decay=0.02)
"""More weight decay flattens that slope."""


@dataclass(frozen=True, kw_only=True)
class ActorCriticRLParameters(RLParameters):
    """What value means, and how it is carried back from later states."""

    target_update_rate: TargetUpdateRate = 0.3
    """How far the target networks move toward the learned ones after each update."""


@dataclass(frozen=True, kw_only=True)
class ActorCriticParameters(SequentialTrainerParameters):
    rl: ActorCriticRLParameters = field(default_factory=ActorCriticRLParameters)
    """The discount and the targets."""
    q_network_optimizer: AnyOptimizer = BRISK_OPTIMIZER
    """The critics' optimizer."""
    actor_network_optimizer: AnyOptimizer = BRISK_OPTIMIZER
    """The actor's optimizer."""


@dataclass(frozen=True, kw_only=True)
class ActorCriticManager(SequentialManager):
    """Serves the actor as `default_model`, and the lower of two critics as `critic`."""

    action_kinds: ClassVar[tuple[ActionKind, ...]] = ("continuous",)

    trainer_param: ActorCriticParameters = field(default_factory=ActorCriticParameters)
    """The algorithm's settings."""
    actor_net_builder: AnyNetBuilder = SMOOTH_NETWORK
    """The policy's network."""
    critic_net_builder: AnyNetBuilder = SMOOTH_NETWORK
    """Each of the two Q networks."""

    def serving_module_names(self) -> list[str]:
        return ["default_model", "critic"]

    def build_serving_modules(
        self, learner: "ActorCriticLearner", problem: Problem, options: ServingOptions
    ) -> dict[str, ServingModule]:
        return {
            "default_model": continuous_policy(learner.actor, problem, options),
            "critic": critic_module(RestoredQ(learner.critics, learner.scale), problem),
        }


class TwinCritics(nn.Module):
    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__()
        self.first, self.second = first, second

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        """[B, W], [B, D] -> [B]: the lower of the two values."""
        return self.both(state, action.unsqueeze(1)).amin(0).squeeze(1)

    def both(self, state: Tensor, actions: Tensor) -> Tensor:
        """[B, W], [B, N, D] -> [2, B, N]"""
        return torch.stack([self.first(state, actions), self.second(state, actions)])


class ActorCriticLearner(ValueLearner):
    """Holds the critics and their targets. `actor` maps states [B, W] to the actions [B, D] that are served."""

    def __init__(self, manager: ActorCriticManager, problem: Problem, actor: nn.Module) -> None:
        settings = manager.trainer_param
        super().__init__(ValueScale.of(problem, settings.rl))
        shapes = problem.normalization["state"].shape, InputShape(len(problem.schema.actions))
        self.critics = TwinCritics(*(manager.critic_net_builder.build_for_pairs(*shapes) for _ in range(2)))
        self.critics_target = self.target_of(self.critics, settings.rl.target_update_rate)
        self.actor = actor
        self.optimize(settings.q_network_optimizer.for_rows(problem.rows), self.critics)
        self.optimize(settings.actor_network_optimizer.for_rows(problem.rows), self.actor)

    def td_loss(self, q: Tensor, target: Tensor) -> Tensor:
        """Both critics' squared error on the logged actions, for q [2, B, 1] and target [B]."""
        self.record_q(q)
        return nn.functional.mse_loss(q, target.unsqueeze(1).expand_as(q))

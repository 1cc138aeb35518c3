"""The settings that the managers for continuous actions share."""

from dataclasses import dataclass, field
from typing import ClassVar

from assay.model_managers.sequential import (
    RLParameters,
    SequentialManager,
    SequentialTrainerParameters,
    TargetUpdateRate,
)
from assay.nets.networks import AnyNetBuilder, FullyConnected
from assay.nets.optimizers import AdamW, AnyOptimizer
from assay.policy.action_spaces.base import ActionKind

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

"""What the learners of continuous actions share: twin critics, and what they serve."""

import torch
from torch import Tensor, nn

from assay.data.problem import Problem
from assay.features.shape import InputShape
from assay.model_managers.actor_critic.base import ActorCriticManager
from assay.model_managers.learners.values import RestoredQ, ValueLearner
from assay.model_managers.value_scale import ValueScale
from assay.serving.kinds.continuous import continuous_policy
from assay.serving.kinds.critic import critic_module
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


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

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        return {
            "default_model": continuous_policy(self.actor, problem, options),
            "critic": critic_module(RestoredQ(self.critics, self.scale), problem),
        }

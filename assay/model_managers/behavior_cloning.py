"""Behaviour cloning: do what the log did, whatever it earned."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import torch.nn.functional as F
from torch import Tensor

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.actor_critic.base import deterministic_actor
from assay.model_managers.losses import forbid
from assay.model_managers.sequential import SequentialManager, SequentialTrainerParameters
from assay.nets.learner import Learner, replayable
from assay.nets.networks import AnyNetBuilder, FullyConnected
from assay.nets.optimizers import AdamW, AnyOptimizer
from assay.policy.action_spaces.base import ActionKind
from assay.serving.kinds.continuous import continuous_policy
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


@dataclass(frozen=True, kw_only=True)
class CloningParameters(SequentialTrainerParameters):
    """The settings of `BehaviorCloning`. The discount only says what value means when the policy is judged."""

    optimizer: AnyOptimizer = field(default_factory=AdamW)
    """The optimizer, with its learning rate and schedule."""


@dataclass(frozen=True, kw_only=True)
class BehaviorCloning(SequentialManager):
    """A baseline: serves the likeliest logged action, or the mean of continuous ones. Discrete scores are logits."""

    action_kinds: ClassVar[tuple[ActionKind, ...]] = ("discrete", "continuous")

    trainer_param: CloningParameters = field(default_factory=CloningParameters)
    """The algorithm's settings."""
    net_builder: AnyNetBuilder = field(default_factory=FullyConnected)
    """The policy's network."""
    action_kind: Literal["discrete", "continuous"] | None = None
    """How to read a column of numbers. By default integers are names, and floating-point numbers are amounts."""

    def fitting_kinds(self, possible: Sequence[ActionKind]) -> list[ActionKind]:
        return [kind for kind in super().fitting_kinds(possible) if self.action_kind in (None, kind)]

    def build_learner(self, problem: Problem) -> "CloningLearner":
        return CloningLearner(self, problem)

    def build_serving_modules(
        self, learner: "CloningLearner", problem: Problem, options: ServingOptions
    ) -> dict[str, ServingModule]:
        serve = discrete_policy if learner.is_discrete else continuous_policy
        return {"default_model": serve(learner.actor, problem, options)}


class CloningLearner(Learner):
    def __init__(self, manager: BehaviorCloning, problem: Problem) -> None:
        super().__init__()
        self.is_discrete = problem.schema.kind == "discrete"
        builder, state = manager.net_builder, problem.normalization["state"].shape
        if self.is_discrete:
            self.actor = builder.build_per_action(state, len(problem.schema.actions))
        else:
            self.actor = deterministic_actor(builder, problem)
        self.optimize(manager.trainer_param.optimizer.for_rows(problem.rows), self.actor)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        outputs = self.actor(batch.state)
        if self.is_discrete:
            return {"imitation": F.cross_entropy(forbid(outputs, batch.allowed), batch.action)}
        return {"imitation": F.mse_loss(outputs, batch.action)}

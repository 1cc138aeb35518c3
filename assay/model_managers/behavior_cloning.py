"""Behaviour cloning: do what the log did, whatever it earned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import torch.nn.functional as F
from torch import Tensor, nn

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.losses import forbid
from assay.model_managers.networks import deterministic_actor, per_action_network
from assay.model_managers.sequential import SequentialManager, SequentialTrainerParameters
from assay.nets.learner import Learner, replayable
from assay.nets.networks import AnyNetBuilder, FullyConnected, NetBuilder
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
    """How to read a column of numbers. By default integers are discrete, and floating-point numbers continuous."""

    def fitting_kinds(self, possible: Sequence[ActionKind]) -> list[ActionKind]:
        return [kind for kind in super().fitting_kinds(possible) if self.action_kind in (None, kind)]

    def build_learner(self, problem: Problem) -> "CloningLearner":
        return LEARNERS[problem.schema.kind](self, problem)

    def build_serving_modules(
        self, learner: "CloningLearner", problem: Problem, options: ServingOptions
    ) -> dict[str, ServingModule]:
        return {"default_model": learner.serve(learner.actor, problem, options)}


class CloningLearner(Learner):
    build_actor: Callable[[NetBuilder, Problem], nn.Module]
    serve: Callable[[nn.Module, Problem, ServingOptions], ServingModule]

    def __init__(self, manager: BehaviorCloning, problem: Problem) -> None:
        super().__init__()
        self.actor = self.build_actor(manager.net_builder, problem)
        self.optimize(manager.trainer_param.optimizer.for_rows(problem.rows), self.actor)


class DiscreteCloning(CloningLearner):
    build_actor = staticmethod(per_action_network)
    serve = staticmethod(discrete_policy)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"imitation": F.cross_entropy(forbid(self.actor(batch.state), batch.allowed), batch.action)}


class ContinuousCloning(CloningLearner):
    build_actor = staticmethod(deterministic_actor)
    serve = staticmethod(continuous_policy)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"imitation": F.mse_loss(self.actor(batch.state), batch.action)}


LEARNERS: dict[ActionKind, type[CloningLearner]] = {"discrete": DiscreteCloning, "continuous": ContinuousCloning}

"""The learners of `BehaviorCloning`, one for each kind of action."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor, nn

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.behavior_cloning import BehaviorCloning
from assay.model_managers.learners.base import ServedLearner
from assay.model_managers.learners.losses import forbid
from assay.model_managers.learners.networks import deterministic_actor, per_action_network
from assay.nets.learner import replayable
from assay.nets.networks import NetBuilder
from assay.policy.action_spaces.base import ActionKind
from assay.serving.kinds.continuous import continuous_policy
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


class CloningLearner(ServedLearner):
    build_actor: Callable[[NetBuilder, Problem], nn.Module]
    serve: Callable[[nn.Module, Problem, ServingOptions], ServingModule]

    def __init__(self, manager: BehaviorCloning, problem: Problem) -> None:
        super().__init__()
        self.actor = self.build_actor(manager.net_builder, problem)
        self.optimize(manager.trainer_param.optimizer.for_rows(problem.rows), self.actor)

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        return {"default_model": self.serve(self.actor, problem, options)}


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

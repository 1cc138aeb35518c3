"""Behaviour cloning: do what the log did, whatever it earned."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal

from assay.data.problem import Problem
from assay.model_managers.sequential import SequentialManager, SequentialTrainerParameters
from assay.nets.networks import AnyNetBuilder, FullyConnected
from assay.nets.optimizers import AdamW, AnyOptimizer
from assay.policy.action_spaces.base import ActionKind

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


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

    def build_learner(self, problem: Problem) -> "ServedLearner":
        from assay.model_managers.learners.behavior_cloning import LEARNERS

        return LEARNERS[problem.schema.kind](self, problem)

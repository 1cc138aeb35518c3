"""Critic-regularised regression (Wang et al., 2020): imitates the logged actions that a critic rates highly."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from assay.core.config.fields import Name, Positive, Tunable
from assay.data.problem import Problem
from assay.model_managers.sequential import RLParameters, SequentialManager, SequentialTrainerParameters
from assay.nets.networks import AnyNetBuilder, AnyQNetBuilder, Dueling, FullyConnected
from assay.nets.optimizers import AdamW, AnyOptimizer

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


@dataclass(frozen=True, kw_only=True)
class CRRParameters(SequentialTrainerParameters):
    """The settings of `DiscreteCRR`."""

    rl: RLParameters = field(default_factory=RLParameters)
    """The discount and the targets."""
    beta: Annotated[Positive, Tunable(loguniform=(0.03, 1.0))] = 0.15
    """Caution: a row is imitated with the weight exp(standardised advantage / beta). Higher stays nearer the log."""
    max_weight: Annotated[Positive, Field(ge=1), Tunable()] = 20.0
    """The cap on that weight."""
    q_network_optimizer: AnyOptimizer = field(default_factory=AdamW)
    """The critic's optimizer."""
    actor_network_optimizer: AnyOptimizer = field(default_factory=AdamW)
    """The actor's optimizer."""
    actions: tuple[Name, ...] = ()
    """Actions to serve besides those in the log."""


@dataclass(frozen=True, kw_only=True)
class DiscreteCRR(SequentialManager):
    """An actor-critic for named actions that takes only what the log has tried. `dqn` serves its critic."""

    trainer_param: CRRParameters = field(default_factory=CRRParameters)
    """The algorithm's settings."""
    actor_net_builder: AnyNetBuilder = field(default_factory=FullyConnected)
    """The policy's network."""
    critic_net_builder: AnyQNetBuilder = field(default_factory=Dueling)
    """The Q network."""

    @property
    def named_actions(self) -> tuple[str, ...]:
        return self.trainer_param.actions

    def build_learner(self, problem: Problem) -> "ServedLearner":
        from assay.model_managers.learners.discrete_crr import CRRLearner

        return CRRLearner(self, problem)

    def serving_module_names(self) -> list[str]:
        return ["default_model", "dqn"]

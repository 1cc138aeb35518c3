"""Critic-regularised regression (Wang et al., 2020): imitates the logged actions that a critic rates highly."""

from dataclasses import dataclass, field
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from assay.core.config.fields import Name, Positive, Tunable
from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.losses import advantage_weights, forbid, log_likelihood, pick
from assay.model_managers.networks import per_action_network
from assay.model_managers.sequential import RLParameters, SequentialManager, SequentialTrainerParameters
from assay.model_managers.value_scale import ValueLearner, ValueScale
from assay.nets.learner import replayable
from assay.nets.networks import AnyNetBuilder, AnyQNetBuilder, Dueling, FullyConnected
from assay.nets.optimizers import AdamW, AnyOptimizer
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions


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

    def build_learner(self, problem: Problem) -> "CRRLearner":
        return CRRLearner(self, problem)

    def serving_module_names(self) -> list[str]:
        return ["default_model", "dqn"]

    def build_serving_modules(
        self, learner: "CRRLearner", problem: Problem, options: ServingOptions
    ) -> dict[str, ServingModule]:
        return {
            "default_model": discrete_policy(learner.actor, problem, options),
            "dqn": discrete_policy(nn.Sequential(learner.q, learner.scale.restoring_layer()), problem, options),
        }


class CRRLearner(ValueLearner):
    def __init__(self, manager: DiscreteCRR, problem: Problem) -> None:
        super().__init__(ValueScale.of(problem, manager.trainer_param.rl))
        self.settings = settings = manager.trainer_param
        self.q = per_action_network(manager.critic_net_builder, problem)
        self.q_target = self.target_of(self.q, settings.rl.target_update_rate)
        self.actor = per_action_network(manager.actor_net_builder, problem)
        self.optimize(settings.q_network_optimizer.for_rows(problem.rows), self.q)
        self.optimize(settings.actor_network_optimizer.for_rows(problem.rows), self.actor)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        q = self.q(batch.state)  # [B, A]
        logged_q = pick(q, batch.action)
        logits = forbid(self.actor(batch.state), batch.allowed)
        with torch.no_grad():
            next_policy = forbid(self.actor(batch.next_state), batch.next_allowed).softmax(1)
            next_q = (next_policy * self.q_target(batch.next_state)).sum(1)
            target = self.scale.bellman_target(batch.reward, batch.discount, next_q)
            advantage = logged_q - (logits.softmax(1) * q).sum(1)
            weights = advantage_weights(advantage, self.settings.beta, self.settings.max_weight)

        self.record_q(logged_q)
        return {
            "td": F.mse_loss(logged_q, target),
            "actor": -(weights * log_likelihood(logits, batch.action)).mean(),
        }

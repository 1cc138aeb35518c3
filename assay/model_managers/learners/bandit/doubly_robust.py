"""The learner of `DoublyRobust` (Dudik et al., 2011)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.model_managers.bandit.doubly_robust import DoublyRobust
from assay.model_managers.learners.bandit.method import BanditLearner
from assay.model_managers.learners.losses import forbid, pick
from assay.model_managers.learners.networks import per_action_network
from assay.nets.learner import replayable
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer


class DoublyRobustLearner(BanditLearner):
    def __init__(self, settings: DoublyRobust, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer) -> None:
        super().__init__(problem)
        self.settings, self.is_priced = settings, problem.budget is not None
        self.q = per_action_network(net_builder, problem)
        self.actor = per_action_network(net_builder, problem)
        self.optimize(optimizer, self.q, self.actor)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        assert batch.propensity is not None
        reward = self.scale.standardize(batch.reward)
        q = self.q(batch.state)  # [B, A]
        logged_q = pick(q, batch.action)
        self.record_q(logged_q)
        with torch.no_grad():
            correction = (reward - logged_q) * batch.propensity.reciprocal().clamp_max(self.settings.max_weight)
            corrected = q.scatter_add(1, batch.action.unsqueeze(1), correction.unsqueeze(1).to(q.dtype))

        scores, entropy_coeff = self.actor(batch.state), self.settings.entropy_coeff
        logits = scores / (entropy_coeff or 1) if self.is_priced else scores
        log_policy = forbid(logits, batch.allowed).log_softmax(1)
        policy = log_policy.exp()
        entropy = -(policy * log_policy).sum(1)
        value = (policy * corrected).sum(1)
        losses = {"reward": F.mse_loss(logged_q, reward), "actor": -(value + entropy_coeff * entropy).mean()}
        if self.is_priced:
            # The best logits are the rewards over `entropy_coeff`, but a softmax stops telling large gains from larger
            # ones, and a price must. Squared error has the same optimum, and doesn't saturate (Kennedy, 2023).
            errors = scores - corrected
            losses["gain"] = (errors * batch.allowed).square().mean()
        return losses

    def scorer(self) -> nn.Module:
        return nn.Sequential(self.actor, self.scale.restoring_layer()) if self.is_priced else self.actor

"""The learner of `SlateRanker`: an item earns its appeal, times the attention that its place gets.

That is the position-based model (Craswell et al., 2008), in which attention may also fall after a reward higher up, as
in the dependent click model (Guo, Liu and Wang, 2009). Where a slate has one reward, its items' are summed.
"""

import math

import torch
from torch import Tensor, nn

from assay.data.batches.batch import Batch
from assay.data.problem import Problem
from assay.data.schema import MOST_PLACES
from assay.features.normalization import ACTION, STATE
from assay.model_managers.learners.base import ServedLearner
from assay.model_managers.learners.losses import sparsity_penalty
from assay.model_managers.slate_ranker import SlateRanker
from assay.nets.item_scorer import ItemScorer
from assay.nets.learner import replayable
from assay.serving.kinds.slates import SlatePolicy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions

_PACE = 3.0
"""Attention has few weights and far to go, so they move this many times as fast as the others."""
_WIDEST = 10.0
"""Of an appeal's logarithm, around that of the mean."""


class Appeal(nn.Module):
    """From a scorer's output, whose unit is about one standard deviation of a reward, to what an item earns at the top.

    Rewards that are never negative are taken to multiply, since clicks and sales do.
    """

    def __init__(self, mean: float, deviation: float, multiplies: bool) -> None:
        super().__init__()
        self.mean, self.deviation, self.multiplies, self.widest = mean, deviation, multiplies, _WIDEST

    def forward(self, output: Tensor) -> Tensor:
        if self.multiplies:
            return (output * (self.deviation / self.mean)).clamp(-self.widest, self.widest).exp() * self.mean
        return output * self.deviation + self.mean


class Attention(nn.Module):
    """Each place's, as a share of the top's."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        # Of a fixed length, so that a warm start fits a log of longer slates.
        self.fall = nn.Parameter(torch.zeros(MOST_PLACES))
        self.after_reward = nn.Parameter(torch.zeros(1))

    def forward(self, reward: Tensor) -> Tensor:
        """[B, K] from the items' rewards, or [K] from the slates' [B]."""
        logarithm = self.fall[: self.size].cumsum(0) - self.fall[0]
        if reward.dim() == 2:
            above = reward.abs().cumsum(1) > reward.abs()
            logarithm = logarithm + self.after_reward * above
        return (_PACE * logarithm).exp()


class SlateLearner(ServedLearner):
    def __init__(self, settings: SlateRanker, problem: Problem) -> None:
        super().__init__()
        slates = problem.schema.slates
        assert slates is not None
        length, deviation = slates.mean_length, problem.reward_deviation or 1.0
        self.settings, self.rows = settings.trainer_param, round(problem.rows * length)
        self.length, self.has_one_reward = length, slates.has_one_reward
        # Of one reward in the log: the problem's figures are those of whole slates.
        self.mean = problem.reward_mean / (1 if slates.has_one_reward else length)
        self.deviation = deviation / (1 if slates.has_one_reward else math.sqrt(length))
        multiplies = not slates.has_negative_rewards and problem.reward_mean > 0
        self.appeal = Appeal(problem.reward_mean / length, self.deviation, multiplies)
        self.q = ItemScorer(
            settings.net_builder, problem.normalization[STATE], problem.normalization[ACTION], self.rows
        )
        self.attention = Attention(slates.size)
        self.optimize(self.settings.optimizer.for_rows(problem.rows), self.q, self.attention)

    @replayable
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        assert batch.candidates is not None
        filled, reward = batch.action >= 0, batch.reward
        expected = self.appeal(self.q(batch.state, batch.candidates)) * self.attention(reward) * filled  # [B, K]
        if self.has_one_reward:
            expected = expected.sum(1)
        error = (expected - reward) / self.deviation
        if self.appeal.multiplies:
            # Poisson's deviance is a proper score for the mean of any such reward, and here it is as steep as `error`².
            ratio = reward / (expected + 1e-6 * self.mean)
            misfit = (expected - reward + torch.xlogy(reward, ratio + 1e-30)) * (2 * self.mean / self.deviation**2)
        else:
            misfit = error.square()
        losses = {"reward": misfit.sum() / (len(reward) * self.length)}
        if self.training:
            # With a mean square that leaves out the empty places.
            error = error.flatten() * (1 if self.has_one_reward else math.sqrt(filled.shape[1] / self.length))
            losses["prior"] = self.q.penalty(error)
            if weight := self.settings.sparsity_weight:
                losses["sparsity"] = weight * sparsity_penalty(self.q, error, self.rows)
        return losses

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        return {"default_model": SlatePolicy(self.q, self.appeal, problem, options)}

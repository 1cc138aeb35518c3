"""Episodes made ready for evaluation's models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from assay.core.arrays import Flags, Floats, Integers
from assay.core.weights import typical_weight
from assay.data.episodes import Episodes
from assay.evaluation.estimators.base import EstimatorInputs
from assay.evaluation.models.ensemble import gather
from assay.evaluation.samples.encoding import Encoder, Memory
from assay.evaluation.uncertainty.bounds import Bounds
from assay.evaluation.uncertainty.error_terms import ErrorTerms
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate
from assay.policy.states import States

_ROWS_A_BLOCK = 1024
_EXTREME_ROWS = 30


@dataclass(frozen=True)
class Sample:
    """N rows in S states."""

    episodes: Episodes
    held_out: Flags
    """[K, N]: the rows that each member may not learn from."""
    encoder: Encoder
    memory: Memory | None
    """None for a bandit, in which every row stands alone."""
    gamma: float

    @property
    def states(self) -> States:
        """Of the N rows, without next states that are no rows."""
        return self.episodes.states.take(slice(len(self.episodes)))

    @property
    def weight(self) -> Floats:
        """[N]: the sample weights, with a mean of 1. `estimate` applies them, so no estimator's terms may."""
        return self.episodes.row_weight

    @cached_property
    def extreme_weights(self) -> Floats:
        """[2]: the sample weight that one more row with a lowest, or a highest, reward would typically have.

        Where rare outcomes were all kept, theirs is small. One row of typical weight joins them, in case it is not.
        """
        if self.episodes.sample_weight is None:
            return np.ones(2)
        reward, ordered = self.episodes.reward, np.sort(self.episodes.reward)
        ends = reward <= ordered[:_EXTREME_ROWS][-1], reward >= ordered[-_EXTREME_ROWS:][0]
        return np.array([typical_weight(np.r_[self.weight[end], typical_weight(self.weight)]) for end in ends])

    @cached_property
    def codes(self) -> Tensor:
        """[N, F]: the logged actions."""
        return self.encoder.actions(self.states, self.episodes.action[:, None])[:, 0]

    @cached_property
    def past(self) -> Tensor:
        """[S, M]"""
        if self.memory is None:
            return torch.zeros(len(self.episodes.states), 0)
        return self.memory.of_log(self.episodes, self.codes)

    @cached_property
    def contexts(self) -> Tensor:
        """[S, W + M]"""
        return torch.cat([self.encoder.states(self.episodes.states), self.past], 1)

    def inputs(self, states: Integers, codes: Tensor) -> Tensor:
        """What a model reads: the contexts of `states` [...], each with an action's code [..., F]."""
        return torch.cat([gather(self.contexts, states), codes], -1)

    @property
    def logged_inputs(self) -> Tensor:
        return torch.cat([self.contexts[: len(self.episodes)], self.codes], 1)

    @cached_property
    def is_start(self) -> Flags:
        """[N]. This, `terminal` and `discount` are as in `EstimatorInputs`."""
        episodes = self.episodes
        return (episodes.is_start[episodes.episode] & (episodes.step == 0)) | (self.memory is None)

    @cached_property
    def terminal(self) -> Flags:
        return self.episodes.terminal | (self.memory is None)

    @cached_property
    def discount(self) -> Floats:
        episodes = self.episodes
        if self.memory is None:
            return np.ones(len(episodes))
        return episodes.is_start[episodes.episode] * episodes.discounts(self.gamma)

    @cached_property
    def onward(self) -> Floats:
        """[N]: what multiplies the value of the next state."""
        return np.where(self.terminal, 0, self.gamma**self.episodes.elapsed)

    @cached_property
    def cut_off(self) -> Flags:
        return (self.episodes.next_state < 0) & ~self.terminal

    @property
    def leaves_log(self) -> Flags:
        """[N]: the episode goes on, and the log has no next row."""
        return (self.cut_off | (self.episodes.next_state >= len(self.episodes))) & ~self.terminal

    @property
    def share_beyond_log(self) -> float:
        """The discounted chance that an episode outlasts its rows."""
        return float((self.weight * self.discount * self.onward)[self.leaves_log].sum() / self.starts)

    @property
    def decisions(self) -> float:
        """Their discounted number in a logged episode."""
        return float(self.weight @ self.discount / self.starts)

    @cached_property
    def starts(self) -> float:
        """Their number, by weight."""
        return float(self.weight @ self.is_start)

    def held_out_mean(self, by_member: Floats) -> Floats:
        """[N, ...] from [K, N, ...]: each row by the members that didn't learn from it."""
        among = self.held_out.reshape(*self.held_out.shape, *[1] * (by_member.ndim - 2))
        return np.asarray(by_member.mean(0, where=among))

    def cross_fitted(self, predict: Callable[[Integers], Floats]) -> Floats:
        """`held_out_mean` at half the work: `predict` gives [K, B, ...] for each member's own rows [K, B]."""
        # Members with fewer held-out rows are padded with others, which the mean leaves out.
        rows = np.argsort(~self.held_out, axis=1, kind="stable")[:, : self.held_out.sum(1).max()]
        blocks = np.array_split(rows, rows.shape[1] // _ROWS_A_BLOCK + 1, axis=1)
        found = np.concatenate([predict(block) for block in blocks], 1)
        by_member = np.zeros((*self.held_out.shape, *found.shape[2:]))
        by_member[np.arange(len(rows))[:, None], rows] = found
        return self.held_out_mean(by_member)

    def estimator_inputs(self, rewards: Bounds, weight: Floats, direct: Floats, residual: Floats) -> EstimatorInputs:
        return EstimatorInputs(
            sequential=self.memory is not None,
            reward=self.episodes.reward,
            reward_range=(rewards.low, rewards.high),
            weight=weight,
            direct=direct,
            residual=residual,
            discount=self.discount,
            episode=self.episodes.episode,
            step=self.episodes.step * (self.memory is not None),
            is_start=self.is_start,
            terminal=self.terminal,
            sample_weight=self.weight,
        )

    def estimate(self, terms: Floats, errors: ErrorTerms | None = None) -> PerEpisodeEstimate:
        """From an estimator's `terms` [N]. With sample weights this is the ratio estimator of Hájek (1971)."""
        episode = self.episodes.episode
        totals, starts = (np.bincount(episode, self.weight * each).astype(float) for each in (terms, self.is_start))
        return PerEpisodeEstimate(totals, starts, self.episodes.unit, errors or ErrorTerms())

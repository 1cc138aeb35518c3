"""What a reward adds up to in a log's episodes: what is possible, what was seen, and a model of it."""

from functools import cached_property

import numpy as np
from torch import Tensor

from assay.core.arrays import Floats
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.models.reward import RewardModel
from assay.evaluation.samples.sample import Sample
from assay.evaluation.samples.scans import sum_to_come
from assay.evaluation.uncertainty.bounds import Bounds
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate

_LEAST_FADING = 1e-4
_NEAR_DECAY = 0.7
_STANDARD_ERRORS = 4.0


class ReturnModel:
    def __init__(self, sample: Sample, rewards: Bounds, can_end: bool, seed: int, weight: Floats | float = 1.0) -> None:
        """The model counts each row by its `weight` [N], times the sample's."""
        self.sample, self.rewards, self.can_end = sample, rewards, can_end
        self._seed, self._weight = seed, weight * sample.weight

    @cached_property
    def possible(self) -> Bounds:
        """For a value."""
        onward, memory = float(self.sample.onward.max()), self.sample.memory
        horizon = 1 / max(1 - onward, _LEAST_FADING)
        if memory and memory.time_limit:
            horizon = float(np.power(onward, np.arange(memory.time_limit)).sum())
        ends = np.array([self.rewards.low, self.rewards.high])
        return Bounds.of(ends * horizon, ends * (1 if self.can_end else horizon))

    @cached_property
    def seen(self) -> Bounds:
        """The worst and the best future that followed a row. An end is a future too, worth 0."""
        if self.sample.memory is None:
            return self.rewards
        return Bounds.of(self._futures(self.sample.gamma), *[0.0] * self.can_end)

    @cached_property
    def scale(self) -> float:
        """The root mean square of logged returns."""
        sample = self.sample
        first = (sample.episodes.step == 0) | (sample.memory is None)
        return float(np.sqrt(np.average(np.square(self._futures(sample.gamma)), weights=sample.weight * first)))

    @cached_property
    def model(self) -> RewardModel:
        """It also predicts what follows the reward in the log, so that its hidden layers serve as features for a Q."""
        sample = self.sample
        targets = [sample.episodes.reward]
        if sample.memory:
            later = (self._futures(decay) for decay in (min(sample.gamma, _NEAR_DECAY), sample.gamma))
            targets += [sample.episodes.terminal.astype(float), *later]
        if self._reward_goes_with_the_end:
            targets += [np.where(sample.terminal == ends, targets[0], np.nan) for ends in (False, True)]
        return RewardModel.fit(
            sample.logged_inputs, np.stack(targets, 1), sample.held_out, self._seed, weight=self._weight
        )

    def step_rewards(self, inputs: Tensor, hazard: Floats) -> Floats:
        """[K * R] for rollouts' `inputs` [K, R, I], which end their episode with the chance `hazard`.

        A reward that comes with the end is tied to it. Otherwise a trace of it would be earned at every step.
        """
        outcomes = self.model.outcomes(inputs).reshape(len(hazard), -1)
        if not self._reward_goes_with_the_end:
            return outcomes[:, 0]
        return (1 - hazard) * outcomes[:, -2] + hazard * outcomes[:, -1]

    def room(self, value: float) -> Floats:
        """[2]: how far the worst future in the log lies below `value`, and the best above."""
        return Bounds.of(self.seen.low, self.seen.high, value).room(value)

    def with_unsupported(self, estimate: PerEpisodeEstimate, overlap: Overlap) -> PerEpisodeEstimate:
        """From an episode's first unsupported action on, its future may be the worst or the best."""
        if not overlap.unsupported:
            return estimate
        share = overlap.unsupported / (1 - self.sample.episodes.mean(self.sample.onward) * (1 - overlap.unsupported))
        return estimate.with_bias_bounds({"unsupported_actions": share * self.room(estimate.value)})

    @cached_property
    def _reward_goes_with_the_end(self) -> bool:
        """Whether rows that end an episode clearly earn more or less than the others."""
        reward, ends = self.sample.episodes.reward, self.sample.terminal
        if ends.all() or not ends.any():
            return False
        last, others = reward[ends], reward[~ends]
        error = np.sqrt(last.var() / len(last) + others.var() / len(others))
        return bool(abs(last.mean() - others.mean()) > _STANDARD_ERRORS * error)

    def _futures(self, decay: float) -> Floats:
        """[N]: the return from each row on. An episode that is cut off is taken to go on as an average one."""
        episodes = self.sample.episodes
        if self.sample.memory is None:
            return episodes.reward
        kept = decay * (1 - episodes.mean(episodes.terminal))
        rest = self.sample.leaves_log * episodes.mean(episodes.reward) * kept / max(1 - kept, _LEAST_FADING)
        return sum_to_come(episodes.reward + rest, episodes.episode, decay)

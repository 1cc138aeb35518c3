"""What a reward adds up to in a log's episodes: what is possible, what was seen, and a model of it."""

from functools import cached_property

import numpy as np
from torch import Tensor

from assay.core.arrays import Floats
from assay.evaluation.appraisal import Range
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.models.reward import RewardModel
from assay.evaluation.sample import Sample
from assay.evaluation.scans import sum_to_come
from assay.evaluation.uncertainty.intervals import Valuation

_LEAST_FADING = 1e-4
_NEAR_DECAY = 0.7
_STANDARD_ERRORS = 4.0


class Outcomes:
    def __init__(self, sample: Sample, rewards: Range, can_end: bool, seed: int, weight: Floats | None = None) -> None:
        """The model counts each row by its `weight` [N]."""
        self.sample, self.rewards, self.can_end = sample, rewards, can_end
        self._seed, self._weight = seed, weight

    @cached_property
    def possible(self) -> Range:
        """For a value."""
        onward, memory = float(self.sample.onward.max()), self.sample.memory
        horizon = 1 / max(1 - onward, _LEAST_FADING)
        if memory and memory.time_limit:
            horizon = float(np.power(onward, np.arange(memory.time_limit)).sum())
        ends = np.array([self.rewards.low, self.rewards.high])
        return Range.of(ends * horizon, ends * (1 if self.can_end else horizon))

    @cached_property
    def seen(self) -> Range:
        """The worst and the best future that followed a row. An end is a future too, worth 0."""
        if self.sample.memory is None:
            return self.rewards
        return Range.of(self._futures(self.sample.gamma), *[0.0] * self.can_end)

    @property
    def scale(self) -> float:
        """The root mean square of logged returns."""
        return float(np.sqrt(np.square(self._returns).mean()))

    @cached_property
    def model(self) -> RewardModel:
        """It also predicts what follows the reward in the log, so that its hidden layers serve as features for a Q."""
        sample = self.sample
        targets = [sample.episodes.reward]
        if sample.memory:
            later = (self._futures(decay) for decay in (min(sample.gamma, _NEAR_DECAY), sample.gamma))
            targets += [sample.episodes.terminal.astype(float), *later]
        if self._reward_goes_with_the_end:
            targets += [np.where(sample.time.terminal == ends, targets[0], np.nan) for ends in (False, True)]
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

    def with_untried(self, valuation: Valuation, overlap: Overlap) -> Valuation:
        """From an episode's first untried decision on, its future may be the worst or the best."""
        if not overlap.untried:
            return valuation
        share = overlap.untried / (1 - float(self.sample.onward.mean()) * (1 - overlap.untried))
        room = Range.of(self.seen.low, self.seen.high, valuation.value).room(valuation.value)
        return valuation.with_bias_bounds({"unsupported_actions": share * room})

    @cached_property
    def _reward_goes_with_the_end(self) -> bool:
        """Whether rows that end an episode clearly earn more or less than the others."""
        reward, ends = self.sample.episodes.reward, self.sample.time.terminal
        if ends.all() or not ends.any():
            return False
        last, others = reward[ends], reward[~ends]
        error = np.sqrt(last.var() / len(last) + others.var() / len(others))
        return bool(abs(last.mean() - others.mean()) > _STANDARD_ERRORS * error)

    @cached_property
    def _returns(self) -> Floats:
        return self._futures(self.sample.gamma)[self.sample.time.step == 0]

    def _futures(self, decay: float) -> Floats:
        """[N]: the return from each row on. An episode that is cut off is taken to go on as an average one."""
        episodes = self.sample.episodes
        if self.sample.memory is None:
            return episodes.reward
        kept = decay * (1 - episodes.terminal.mean())
        rest = self.sample.leaves_log * episodes.reward.mean() * kept / max(1 - kept, _LEAST_FADING)
        return sum_to_come(episodes.reward + rest, episodes.episode, decay)

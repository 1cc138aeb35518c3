"""A fitted stand-in for the logging policy."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from assay.core.arrays import Floats
from assay.evaluation.choices import Choices, blocks
from assay.evaluation.models.behaviour_networks import ChoiceModel, GaussianModel
from assay.evaluation.sample import Sample
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States

_LEAST_PROPENSITY = 1e-4
_PROBE_ROWS = 2000
_MOST_NEIGHBOURS = 30_000
_MOST_AXES = 6
_FAR_SPREADS = 4.0
_FAR_OUT_OF_RANGE = 1.1


class DiscreteBehaviour:
    """A `Policy` that chooses among actions or candidates as the logger seems to."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self._encoder, episodes = sample.encoder, sample.episodes
        states = episodes.states.take(slice(len(episodes)))
        allowed, action = torch.tensor(states.allowed), torch.tensor(episodes.action)
        rough = episodes.propensity is not None  # then no estimate rests on it
        self._model = ChoiceModel.fit(self._inputs(states), allowed, action, sample.held_out, seed, rough)

    def __call__(self, states: States) -> Decisions:
        return Decisions(probabilities=self._by_member(states).mean(0))

    def lookalike(self, states: States) -> Decisions:
        """As near to the logger as a policy can be made."""
        return self(states)

    def propensities(self, sample: Sample) -> Floats:
        """[N]: the chance of each logged action, by the members that didn't learn from its row."""
        episodes = sample.episodes
        states = episodes.states.take(slice(len(episodes)))
        chances = [
            np.take_along_axis(self._by_member(states.take(block)), episodes.action[None, block, None], 2)[:, :, 0]
            for block in blocks(states)
        ]
        return np.hstack(chances).mean(0, where=sample.held_out).clip(min=_LEAST_PROPENSITY)

    def _by_member(self, states: States) -> Floats:
        return self._model.probabilities(self._inputs(states), torch.tensor(states.allowed)).numpy()

    def _inputs(self, states: States) -> Tensor:
        rows = self._encoder.states(states)
        if states.candidates is None:
            return rows
        candidates = self._encoder.candidates(states.candidates)
        return torch.cat([rows[:, None].expand(-1, candidates.shape[1], -1), candidates], 2)


class ContinuousBehaviour:
    """A Gaussian `Policy` like the logger. Its `spread` is [S, D], since actions may differ in scale."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self._encoder = sample.encoder
        inputs = self._encoder.states(sample.episodes.states)
        self._model = GaussianModel.fit(inputs, sample.codes, sample.held_out, seed)
        usual_spread = self._model.mean_and_spread(inputs[:: max(len(inputs) // _PROBE_ROWS, 1)])[1].mean(0).numpy()
        # With more dimensions, fewer logged actions come near by chance.
        self._blur = usual_spread * 0.5 ** (1 / len(usual_spread))
        rows = np.arange(min(len(sample.episodes), _MOST_NEIGHBOURS))
        self._axes = torch.linalg.eigh(torch.atleast_2d(inputs[rows].T.cov(correction=0)))[1][:, -_MOST_AXES:]
        self._tree = KDTree((inputs[rows] @ self._axes).numpy())
        self._missed = sample.episodes.action[rows] - self._gaussian(sample.episodes.states.take(rows))[0]

    def __call__(self, states: States) -> Decisions:
        mean, spread = self._gaussian(states)
        return Decisions(action=mean, spread=spread)

    def lookalike(self, states: States) -> Decisions:
        """The mean, plus what it missed at the nearest logged row. That keeps the edges which a Gaussian blurs."""
        nearest = self._tree.query((self._encoder.states(states) @ self._axes).numpy(), eps=1)[1]
        return Decisions(action=self._gaussian(states)[0] + self._missed[nearest])

    def propensities(self, sample: Sample) -> Floats:
        """[N]: the density of each logged action's code."""
        states = sample.episodes.states.take(slice(len(sample.episodes)))
        mean, spread = map(np.vstack, zip(*(self._gaussian(states.take(rows)) for rows in blocks(states)), strict=True))
        return _density(sample.episodes.action - mean, spread, self._encoder.action_radius)

    def nearness(self, choices: Choices, sample: Sample) -> Floats:
        """[N]: that density under a policy's `choices`, blurred so that logged actions come near them."""
        apart = (choices.codes[: len(sample.episodes)] - sample.codes[:, None]).numpy()
        return _density(apart, self._blur, 1.0).mean(1)

    def share_out_of_reach(self, policy: Policy, states: States) -> float:
        """The share of `states` in which the policy acts as the logger all but never would."""
        far = 0
        for block in blocks(states):
            action, (mean, spread) = policy(states.take(block)).action, self._gaussian(states.take(block))
            assert action is not None
            outside = np.abs(action - self._encoder.action_centre) > _FAR_OUT_OF_RANGE * self._encoder.action_radius
            far += (outside | (np.abs(action - mean) > _FAR_SPREADS * spread)).any(1).sum()
        return far / len(states)

    def _gaussian(self, states: States) -> tuple[Floats, Floats]:
        mean, spread = self._model.mean_and_spread(self._encoder.states(states))
        radius = self._encoder.action_radius
        return self._encoder.action_centre + radius * mean.numpy(), radius * spread.numpy()


def _density(apart: Floats, spread: Floats, unit: Floats | float) -> Floats:
    """Of independent Gaussians along the last axis, measured in `unit`s. Never 0."""
    logarithm = -np.square(apart / spread) / 2 - np.log(spread / unit * np.sqrt(2 * np.pi))
    return np.exp(logarithm.sum(-1, dtype=float).clip(-200, 200))

"""A logger of continuous actions, as independent Gaussians. Its ratios are kernel-smoothed (Kallus and Zhou, 2018)."""

from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from assay.core.arrays import Floats
from assay.core.weights import in_proportion
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.estimators.base import Uses
from assay.evaluation.models.behaviour.base import BehaviourModel
from assay.evaluation.models.ensemble import MEMBERS, Ensemble, fit_ensemble, gather
from assay.evaluation.samples.encoding import centre_and_radius
from assay.evaluation.samples.quadrature import Quadrature
from assay.evaluation.samples.sample import Sample
from assay.policy.blocks import blocks
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States

_UPDATES = 150
_LEAST_LOG_SPREAD = -5.0
_PROBE_ROWS = 2000
_MOST_NEIGHBOURS = 30_000
_MOST_AXES = 6
_FAR_DEVIATIONS = 4.0
_FAR_OUT_OF_RANGE = 1.1
_NEARLY_UNIFORM = 0.5
"""A uniform draw from [-1, 1] has a standard deviation of 0.58."""


class GaussianBehaviour(BehaviourModel):
    """Its `spread` is [S, D], since actions may differ in scale. Densities are of actions scaled to [-1, 1]."""

    offers: ClassVar[tuple[Uses, ...]] = ("model", "balancing_weights")
    no_weights: ClassVar[str | None] = "Continuous actions with no usable density are judged without propensities"

    def __call__(self, states: States) -> Decisions:
        mean, spread = self._gaussian(states)
        return Decisions(action=mean, spread=spread)

    def imitation(self, states: States) -> Decisions:
        """The mean, plus its residual at the nearest logged row. That keeps the edges which a Gaussian blurs."""
        axes, tree, residuals = self._neighbours
        nearest = tree.query((self._encoder.states(states) @ axes).numpy(), eps=1)[1]
        return Decisions(action=self._gaussian(states)[0] + residuals[nearest])

    def likelihoods(self, actions: Quadrature, sample: Sample) -> Floats:
        apart = (actions.codes[: len(sample.episodes)] - sample.codes[:, None]).numpy()
        return _density(apart, self._bandwidth, 1.0).mean(1)

    def importance_weights(self, ratio: Floats) -> Floats:
        return np.zeros_like(ratio)

    def overlap(self, policy: Policy, weight: Floats, ratio: Floats) -> Overlap:
        """An action is unsupported where it lies far from the logger's, or outside the logged range."""
        states, (centre, radius), far = self._judged.episodes.representative_states(), centre_and_radius(self._space), 0
        for part in map(states.take, blocks(states)):
            action, (mean, spread) = self._space.expected_values(policy(part), part), self._gaussian(part)
            outside = np.abs(action - centre) > _FAR_OUT_OF_RANGE * radius
            far += (outside | (np.abs(action - mean) > _FAR_DEVIATIONS * spread)).any(1).sum()
        return Overlap.from_weights(self._judged, weight, far / len(states))

    def has_favourites(self) -> bool:
        return bool((self._usual_spread < _NEARLY_UNIFORM).any())

    def _fitted_propensities(self, sample: Sample) -> Floats:
        states = sample.states
        mean, spread = map(np.vstack, zip(*(self._gaussian(states.take(rows)) for rows in blocks(states)), strict=True))
        return _density(sample.episodes.action - mean, spread, centre_and_radius(self._space)[1])

    def _gaussian(self, states: States) -> tuple[Floats, Floats]:
        """[S, D] each, in the log's units."""
        (mean, spread), (centre, radius) = self._scaled(self._encoder.states(states)), centre_and_radius(self._space)
        return centre + radius * mean.numpy(), radius * spread.numpy()

    def _scaled(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = _mean_and_spread(self._network, inputs.expand(MEMBERS, *inputs.shape))
        return mean.mean(0), spread.mean(0)

    @cached_property
    def _network(self) -> Ensemble:
        sample, inputs = self._fitted_on, self._encoder.states(self._fitted_on.episodes.states)

        def loss(network: Ensemble, rows: Tensor) -> Tensor:
            mean, spread = _mean_and_spread(network, gather(inputs, rows))
            return (((gather(sample.codes, rows) - mean) / spread).square() / 2 + spread.log()).sum(2).mean()

        network = Ensemble(inputs.shape[1], 2 * sample.codes.shape[1], self._seed)
        return fit_ensemble(network, loss, sample.held_out, _UPDATES, self._seed, weight=sample.weight)

    @cached_property
    def _bandwidth(self) -> Floats:
        """[D]. With more dimensions, fewer logged actions come near by chance."""
        return self._usual_spread * 0.5 ** (1 / len(self._usual_spread))

    @cached_property
    def _usual_spread(self) -> Floats:
        """[D], scaled."""
        inputs = self._encoder.states(self._fitted_on.episodes.states)
        return self._scaled(inputs[:: max(len(inputs) // _PROBE_ROWS, 1)])[1].mean(0).numpy()

    @cached_property
    def _neighbours(self) -> tuple[Tensor, KDTree, Floats]:
        """The states' principal axes, logged rows along them, and those rows' residuals."""
        episodes = self._fitted_on.episodes
        rows = in_proportion(episodes.row_weight, len(episodes))[:_MOST_NEIGHBOURS]
        inputs = self._encoder.states(episodes.states)[rows]
        axes = torch.linalg.eigh(torch.atleast_2d(inputs.T.cov(correction=0)))[1][:, -_MOST_AXES:]
        residuals = episodes.action[rows] - self._gaussian(episodes.states.take(rows))[0]
        return axes, KDTree((inputs @ axes).numpy()), residuals


def _mean_and_spread(network: Ensemble, inputs: Tensor) -> tuple[Tensor, Tensor]:
    mean, log_spread = network(inputs).chunk(2, 2)
    return mean, log_spread.clamp(min=_LEAST_LOG_SPREAD).exp()


def _density(apart: Floats, spread: Floats, unit: Floats | float) -> Floats:
    """Of independent Gaussians along the last axis, measured in `unit`s. Never 0."""
    logarithm = -np.square(apart / spread) / 2 - np.log(spread / unit * np.sqrt(2 * np.pi))
    return np.exp(logarithm.sum(-1, dtype=float).clip(-200, 200))

"""A logger of continuous actions that logged its density.

A row's ratio is the policy's density over that. A policy with too little noise of its own is smoothed by a kernel, as
in Kallus and Zhou (2018) and, for the doubly robust form, Colangelo and Lee (2020). The fitted logger only sets the
bandwidth and finds the support, so its errors bias no estimate.
"""

from dataclasses import replace
from functools import cached_property
from typing import get_args

import numpy as np

from assay.audit.action_noise import Interior
from assay.audit.log import FALSE_ALARM, codes, features_of
from assay.audit.residuals import Scan, bins_of, least_score
from assay.core.arrays import Flags, Floats, Integers, Rows
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.estimators.base import Uses
from assay.evaluation.models.behaviour.gaussian import GaussianBehaviour
from assay.evaluation.models.behaviour.kernel import Kernel
from assay.evaluation.models.support import SupportModel
from assay.evaluation.samples.nested import NestedSamples
from assay.evaluation.samples.quadrature import Quadrature, quadrature_of
from assay.evaluation.samples.sample import Sample
from assay.evaluation.samples.scans import cumulative_weights
from assay.evaluation.uncertainty.smoothing import WIDENINGS
from assay.policy.blocks import by_block
from assay.policy.policy import Policy
from assay.policy.states import States

_BANDWIDTH = 1.5
"""Times the logger's standard deviation, times n^(-1 / (4 + D)): the usual rate for n draws of D numbers."""
_RAREST = 0.001
"""The share of the logger's draws that lie beyond each side of its support."""
_RANGE_MARGIN = 0.005
"""Of the logged range: the highest of many draws falls just short of a round limit."""
_LEAST_NOTED = 1e-4
_SCANNED_ROWS, _SCANNED_CELLS = 30_000, 1_000_000
_FEATURE_BINS, _RADIUS_BINS = 12, 24


class DensityBehaviour(GaussianBehaviour):
    offers = get_args(Uses)
    no_weights = None
    vouches_for_models = False

    def __init__(self, samples: NestedSamples, support: SupportModel, seed: int) -> None:
        super().__init__(samples, support, seed)
        self._fitted_on = samples.everything
        self._interior = Interior.of(samples.everything.episodes.action)

    def propensities(self, sample: Sample) -> Floats:
        """Infinite outside the `Interior`, where a row stands for no other action than its own."""
        return self._densities[: len(sample.episodes)]

    @property
    def widenings(self) -> list[float]:
        """A narrower kernel would fall between rounded actions."""
        return [each for each in WIDENINGS if (each * self._kernel.bandwidth >= self._interior.step).all()]

    def fit(self) -> object:
        return self._kernel

    def ratios(self, policy: Policy, sample: Sample, widening: float | None = None) -> tuple[Floats, Quadrature]:
        rows, actions = slice(len(sample.episodes)), quadrature_of(policy, sample, self._seed)
        ratio = self._ratios(policy, rows, widening or 1.0)[0]
        return ratio, actions if widening is None else self._smoothed(policy, actions, sample, widening)

    def importance_weights(self, ratio: Floats) -> Floats:
        return cumulative_weights(ratio, self._judged.episodes.step)

    def overlap(self, policy: Policy, weight: Floats, ratio: Floats) -> Overlap:
        """Beyond the fitted support, and wherever else the whole log shows that the ratios fall short."""
        judged = self._judged
        mass = self._ratios(policy, slice(len(judged.episodes)))[1]
        found = Overlap.from_ratios(judged, weight, ratio, mass, replace(self._support, episodes=judged.episodes))
        unsupported = min(max(found.unsupported, judged.episodes.mean(mass) + self._shortfall(policy)), 1.0)
        return replace(found, unsupported=unsupported if unsupported > _LEAST_NOTED else 0.0)

    @cached_property
    def stabilized_weights(self) -> Floats:
        """The fitted density is the harmonic mean of the logged ones at a like distance from the logger's mean.

        So noise that isn't Gaussian is not taken for something that the logger saw.
        """
        rows = slice(len(self._unseen.episodes))
        noise, spread = (each[rows] for each in self._noise)
        inverse = 1 / (self._densities[rows] * spread.prod(1))
        ring, read = bins_of(np.square(noise).sum(1), _RADIUS_BINS), inverse > 0
        usual = np.bincount(ring, inverse) / np.bincount(ring, read).clip(min=1)
        return np.asarray(np.divide(inverse, usual[ring], out=np.ones_like(inverse), where=read))

    def _ratios(self, policy: Policy, rows: Rows, widening: float = 1.0) -> tuple[Floats, Floats]:
        """For some `rows` of the whole log: the ratios, and the policy's chance of an action beyond the support."""
        (mean, spread), varies, kernel = self._decisions(policy, rows), self._interior.varies, self._kernel.take(rows)
        action, in_range = self._fitted_on.episodes.action[rows][:, varies], self._in_range(mean)
        density = in_range * kernel.density(action, mean[:, varies], spread[:, varies], widening)
        return density / self._densities[rows], 1 - in_range * kernel.inside(mean[:, varies], spread[:, varies])

    def _smoothed(self, policy: Policy, own: Quadrature, sample: Sample, widening: float) -> Quadrature:
        """Antithetic draws from the kernel's density. Next states that are no rows keep the policy's `own` actions."""
        rows, varies = slice(len(sample.episodes)), self._interior.varies
        (mean, spread), kernel = self._decisions(policy, rows), self._kernel.take(rows)
        noise = np.random.default_rng(self._seed).standard_normal((2, len(mean), varies.sum()))
        action = np.stack([mean, mean], 1)
        for node, sign in enumerate((1, -1)):
            action[:, node, varies] = kernel.draw(mean[:, varies], spread[:, varies], sign * noise, widening)
        action = np.where(self._in_range(mean)[:, None, None], action, mean[:, None]).clip(*self._range)
        codes = own.codes.expand(-1, 2, -1).clone()
        codes[rows] = self._encoder.actions(sample.states, action)
        return Quadrature(codes, np.full(codes.shape[:2], 0.5))

    def _decisions(self, policy: Policy, rows: Rows) -> tuple[Floats, Floats]:
        """[N, D] each: the policy's mean and spread."""

        def read(_: Rows, states: States) -> Floats:
            decisions = policy(states)
            spread = 0 if decisions.spread is None else decisions.spread.reshape(len(states), -1)
            return np.stack(np.broadcast_arrays(np.asarray(decisions.action, float), spread), 1)

        both = by_block(read, self._fitted_on.episodes.states.take(rows))
        return both[:, 0], both[:, 1]

    def _in_range(self, action: Floats) -> Flags:
        low, high = self._range
        margin = _RANGE_MARGIN * (high - low) + 1e-6 * np.abs(high)
        return np.asarray(((low - margin <= action) & (action <= high + margin)).all(1))

    def _shortfall(self, policy: Policy) -> float:
        """The largest share of the policy's decisions that the ratios are proven to miss, in a range of a feature."""
        rows, partitions = self._scanned
        episodes, (ratio, mass) = self._fitted_on.episodes, self._ratios(policy, rows)
        weight, unit = episodes.row_weight[rows], codes(episodes.unit[episodes.episode[rows]])
        scan, shares = Scan((weight * (1 - mass - ratio))[:, None], unit), [0.0]
        for bins in partitions:
            run = scan.excess(bins)
            if run.score > least_score(bins, 1, FALSE_ALARM / len(partitions)):
                shares.append(scan.values[(run.first <= bins) & (bins <= run.last)].sum() / weight.sum())
        return float(max(shares))

    @cached_property
    def _scanned(self) -> tuple[Integers, list[Integers]]:
        """R rows of the whole log, and their bins [R]: one for all, and then by each feature."""
        episodes = self._fitted_on.episodes
        features = features_of(episodes).values()
        most = min(_SCANNED_ROWS, _SCANNED_CELLS // max(len(features), 1))
        rows = np.arange(len(episodes))[:: len(episodes) // most + 1]
        return rows, [np.zeros(len(rows), int), *(bins_of(values[rows], _FEATURE_BINS) for values in features)]

    @cached_property
    def _range(self) -> tuple[Floats, Floats]:
        action = self._fitted_on.episodes.action
        return np.minimum(self._space.low, action.min(0)), np.maximum(self._space.high, action.max(0))

    @cached_property
    def _densities(self) -> Floats:
        episodes = self._fitted_on.episodes
        return np.where(self._interior.holds(episodes.action), np.asarray(episodes.propensity), np.inf)

    @cached_property
    def _noise(self) -> tuple[Floats, Floats]:
        """[N, D] each: the logged actions' standard scores under the fitted logger, and its deviations."""
        sample, varies = self._fitted_on, self._interior.varies
        mean, spread = by_block(lambda _, some: np.stack(self._gaussian(some), 1), sample.states).transpose(1, 0, 2)
        return ((sample.episodes.action - mean) / spread)[:, varies], spread[:, varies]

    @cached_property
    def _kernel(self) -> Kernel:
        (noise, spread), interior, judged = self._noise, self._interior, self._judged
        draws = judged.episodes.count if judged.memory else len(judged.episodes)
        bandwidth = _BANDWIDTH * np.median(spread, 0) * draws ** (-1 / (4 + noise.shape[1]))
        bandwidth = np.maximum(bandwidth, interior.step)
        action = self._fitted_on.episodes.action[:, interior.varies]
        low, high = (action + spread * (end - noise) for end in np.quantile(noise, [_RAREST, 1 - _RAREST], axis=0))
        # A fit blurs an edge, so one that is near an end of the range is taken for that end.
        at_low, at_high = low < interior.low + bandwidth, high > interior.high - bandwidth
        low = np.where(at_low, interior.low, low).clip(max=interior.high)
        high = np.where(at_high, interior.high, high).clip(min=low)
        return Kernel(low, high, np.where(at_low, -np.inf, low), np.where(at_high, np.inf, high), bandwidth)

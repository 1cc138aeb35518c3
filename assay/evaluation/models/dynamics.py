"""A learned model of how episodes go on: whether they end, and the next raw state."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from assay.core.arrays import Flags, Floats, Integers
from assay.core.weights import in_proportion
from assay.evaluation.models.ensemble import MEMBERS, Ensemble, fit_ensemble, gather
from assay.evaluation.models.state_columns import MovingColumn, SupportBounds, moving_columns
from assay.evaluation.samples.sample import Sample
from assay.policy.action_spaces.finite import inverse_cdf
from assay.policy.states import States

_UPDATES = 550
_MOST_OUTPUTS = 400
_LEAST_TRANSITIONS = 200
_NOISE_ROWS = 2048
_CALIBRATION_ROWS = 20_000
_LEAST_ENDS = 10
_MOST_SHARPENING = 3.0
_LEAST_LOG_SPREAD = -6.0


@dataclass(frozen=True)
class SimulatedStep:
    """One step of K times R rollouts."""

    states: States
    hazard: Floats
    """The chance that the episode ended instead."""
    out_of_support: Flags


class Dynamics:
    """Columns that never change are copied. Those with few values get a softmax, and the rest a Gaussian."""

    def __init__(self, sample: Sample, rows: Integers, columns: list[MovingColumn], seed: int, weight: Floats) -> None:
        """`rows` are those with a next state. Each of the sample's rows counts by its `weight` [N]."""
        self._numbers = [column for column in columns if column.classes is None]
        self._classed = [column for column in columns if column.classes is not None]
        self._drifting = [column for column in columns if column.drifts]
        sizes = torch.tensor([len(column.classes) for column in self._classed if column.classes is not None])
        self._padding = torch.where(torch.arange(max(sizes, default=1)) < sizes[:, None], 0, -torch.inf)  # [C, L]
        levels = self._levels(sample.episodes.states)
        self._support = SupportBounds.of(self._drifting, levels)
        self._level_mean, self._level_scale = levels.mean(0), levels.std(0)
        numbers = _stacked([column.targets for column in self._numbers], len(rows))
        self._mean, self._scale = np.nanmean(numbers, 0), np.nanstd(numbers, 0) + 1e-12
        self._number_range = np.nanmin(numbers, 0), np.nanmax(numbers, 0)
        inputs = torch.cat([sample.logged_inputs, self._scaled(levels[: len(sample.episodes)])], 1)
        targets = torch.from_numpy((numbers - self._mean) / self._scale).float()  # NaN where missing
        self._network = self._fit(sample, rows, inputs, targets, seed, weight)
        self._noise = self._held_out_noise(inputs[rows], targets, sample.held_out[:, rows], sample.weight[rows])
        self.persistent_error = self._persistent_error(sample, rows, inputs, targets)
        """The largest share of a drifting column's change that the model misses at one step and again at the next."""

    def advance(self, states: States, inputs: Tensor, rng: np.random.Generator) -> SimulatedStep:
        """From K times R `states` and their `inputs` [K, R, I]. The members share common random numbers."""
        rollouts, levels = inputs.shape[1], self._levels(states)
        outputs = self._network(torch.cat([inputs, self._scaled(levels).view(MEMBERS, rollouts, -1)], 2))
        end, mean, spread, logits = self._split(outputs)
        noise = self._noise[rng.integers(len(self._noise), size=rollouts)]
        numbers = self._mean + self._scale * (mean + spread * noise).flatten(0, 1).numpy()
        chances = logits.movedim(1, 3).softmax(2).movedim(3, 1)  # not along the last axis, as in the loss
        classes = inverse_cdf(chances.numpy(), rng.random((rollouts, len(self._classed)), np.float32))
        following = self._targets_by_key(numbers.clip(*self._number_range), classes.reshape(len(states), -1))
        changes = _stacked([following[column.key] for column in self._drifting], len(states))
        levels, out_of_support = self._support.contain(levels + changes)
        following |= {column.key: levels[:, i] for i, column in enumerate(self._drifting)}
        moved = states.take(np.arange(len(states)))
        for key, values in following.items():
            key.read(moved)[:] = values
        return SimulatedStep(moved, end.sigmoid().flatten().double().numpy(), out_of_support)

    def hazards(self, sample: Sample, rows: Integers) -> Floats:
        """[K, B]: each member's chance of an end at its own logged `rows` [K, B]."""
        levels = self._levels(sample.episodes.states, rows.ravel())
        inputs = [sample.inputs(rows, gather(sample.codes, rows)), self._scaled(levels).unflatten(0, rows.shape)]
        return self._network(torch.cat(inputs, 2))[..., 0].sigmoid().double().numpy()

    def _fit(
        self, sample: Sample, rows: Integers, inputs: Tensor, targets: Tensor, seed: int, weight: Floats
    ) -> Ensemble:
        known = np.flatnonzero(~sample.cut_off)
        transition = torch.from_numpy(np.searchsorted(rows, known).clip(max=len(rows) - 1))
        inputs, ended = inputs[known], torch.tensor(sample.episodes.terminal[known]).float()
        goes_on = 1 - ended[:, None]
        numbers, present = targets.nan_to_num()[transition], goes_on * targets.isfinite()[transition]
        classes = torch.from_numpy(_stacked([column.targets for column in self._classed], len(rows))).long()[transition]

        def loss(network: Ensemble, batch: Tensor) -> Tensor:
            end, mean, spread, logits = self._split(network(gather(inputs, batch)))
            total = binary_cross_entropy_with_logits(end, gather(ended, batch))
            if self._classed:
                # A softmax along a short last axis is several times slower than along another.
                by_class = logits.permute(0, 3, 2, 1).contiguous()  # [K, L, C, B]
                log_losses = cross_entropy(by_class, gather(classes, batch).mT, reduction="none")
                total = total + (log_losses * gather(goes_on, batch).mT).sum(1).mean()
            if self._numbers:
                error = gather(numbers, batch) - mean
                total = total + _gaussian_loss(error, spread, gather(present, batch), network.training)
            return total

        network = Ensemble(inputs.shape[1], 1 + 2 * len(self._numbers) + self._padding.numel(), seed)
        # Start from the logged rate of ends. Where there are none, the model then invents none.
        network.last_bias.data[:, 0] = torch.tensor(np.average(ended.numpy(), weights=weight[known])).logit(1e-9)
        network = fit_ensemble(network, loss, sample.held_out[:, known], _UPDATES, seed, weight=weight[known])
        _sharpen_ends(network, inputs, ended, sample.held_out[:, known], weight[known])
        return network

    def _split(self, outputs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The log-odds of an end [K, B], the numbers' means and spreads [K, B, G], the classes' logits [K, B, C, L]."""
        end, mean, log_spread, logits = outputs.split([1, *[len(self._numbers)] * 2, self._padding.numel()], 2)
        spread = log_spread.clamp(_LEAST_LOG_SPREAD, 2).exp()
        return end[..., 0], mean, spread, logits.unflatten(2, self._padding.shape) + self._padding

    def _held_out_noise(self, inputs: Tensor, targets: Tensor, held_out: Flags, weight: Floats) -> Tensor:
        """[rows, G]: real errors in spreads. Drawing whole rows keeps their shape, correlations and missing values."""
        rows = in_proportion(weight, len(inputs))[:: max(len(inputs) // _NOISE_ROWS, 1)]
        _, mean, spread, _ = self._split(self._network(inputs[rows].expand(MEMBERS, -1, -1)))
        noise = ((targets[rows] - mean) / spread)[torch.tensor(held_out[:, rows])]
        return noise - noise.nanmean(0)

    def _persistent_error(self, sample: Sample, rows: Integers, inputs: Tensor, targets: Tensor) -> float:
        """Noise is new at each step. An error that lasts is the mark of state that the features hide."""
        pairs = np.flatnonzero(sample.episodes.next_state[rows[:-1]] == rows[1:])
        pairs = pairs[:: max(len(pairs) // _NOISE_ROWS, 1)]
        drifts = torch.tensor([column.drifts for column in self._numbers], dtype=torch.bool)
        if not (len(pairs) and drifts.any()):
            return 0.0
        now, later = (
            targets[at] - self._split(self._network(inputs[rows[at]].expand(MEMBERS, -1, -1)))[1].mean(0)
            for at in (pairs, pairs + 1)
        )
        return float((now * later).mean(0)[drifts].max())

    def _targets_by_key(self, numbers: Floats, classes: Integers) -> dict[Any, NDArray[Any]]:
        targets = {column.key: numbers[:, i] for i, column in enumerate(self._numbers)}
        for i, column in enumerate(self._classed):
            assert column.classes is not None
            targets[column.key] = column.classes[classes[:, i]]
        return targets

    def _levels(self, states: States, rows: Integers | slice = slice(None)) -> Floats:
        """The drifting columns, which the model also reads raw: preprocessing may bend or clip them."""
        return _stacked([column.key.read(states)[rows] for column in self._drifting], len(states.allowed[rows]))

    def _scaled(self, levels: Floats) -> Tensor:
        return torch.from_numpy((levels - self._level_mean) / self._level_scale).float()


def fit_dynamics(sample: Sample, seed: int, weight: Floats) -> Dynamics | None:
    """None for a log that this model can't describe: too small or wide, or with uneven steps."""
    episodes = sample.episodes
    rows = np.flatnonzero((episodes.next_state >= 0) & ~episodes.terminal)
    if len(rows) < _LEAST_TRANSITIONS or (episodes.elapsed[rows] != 1).any():
        return None
    columns = moving_columns(episodes, rows)
    if columns is None:
        return None
    sizes = [2 if column.classes is None else len(column.classes) for column in columns]
    fits = len(sizes) * max(sizes, default=0) <= _MOST_OUTPUTS
    return Dynamics(sample, rows, columns, seed, weight * sample.weight) if fits else None


def _sharpen_ends(network: Ensemble, inputs: Tensor, ended: Tensor, held_out: Flags, weight: Floats) -> None:
    """Rescale the log-odds of an end as suits held-out rows best.

    Training leaves a small chance of ending where there is none, and over a long rollout that adds up.
    """
    rows = slice(None, None, max(len(inputs) // _CALIBRATION_ROWS, 1))
    among = torch.from_numpy(held_out[:, rows])
    odds = network(inputs[rows].expand(MEMBERS, -1, -1))[..., 0][among].double().numpy()
    ends = ended[rows].expand(MEMBERS, -1)[among].double().numpy()
    counts = np.broadcast_to(weight[rows], among.shape)[among.numpy()]
    if ends.sum() < _LEAST_ENDS * MEMBERS / 2:
        return

    def log_loss(line: Floats) -> tuple[float, Floats]:
        moved = line[0] * odds + line[1]
        errors = counts * (expit(moved) - ends)
        return counts @ (np.logaddexp(0, moved) - ends * moved), np.array([errors @ odds, errors.sum()])

    slope, shift = minimize(log_loss, [1.0, 0.0], jac=True, bounds=[(1, _MOST_SHARPENING), (None, None)]).x
    network.last[:, 0].mul_(slope)
    network.last_bias[:, 0].mul_(slope).add_(shift)


def _gaussian_loss(error: Tensor, spread: Tensor, present: Tensor, training: bool) -> Tensor:
    if training:
        # Weighting by the spread keeps the model from giving up on the rows that it finds hard.
        return (((error / spread).square() / 2 + spread.log()) * spread.detach() * present).sum(2).mean()
    return ((error.square() * present).mean((0, 1)) + 1e-6).log().sum() / 2


def _stacked(columns: list[NDArray[Any]], rows: int) -> NDArray[Any]:
    return np.stack(columns, 1) if columns else np.zeros((rows, 0))

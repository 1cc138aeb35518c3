"""The runs of actions that a log holds, and whether they have effects that the features don't show."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.special import ndtri

from assay.core.arrays import Flags, Floats, Integers
from assay.core.weights import typical_weight
from assay.evaluation.models.ensemble import gather
from assay.evaluation.models.reward import RewardModel
from assay.evaluation.samples.encoding import fading_average, shortened
from assay.evaluation.samples.sample import Sample

_ROWS_AT_THE_EDGE = 10
_EDGE_SHARE = 0.01
_SCORES = 5
"""For each tail: the reward and the end, either way, and the count of ends."""
_TAILS = (0.001, 0.005, 0.02, 0.1, 0.3)
_FALSE_ALARM = 0.01
_LEAST_EFFECT, _LEAST_HAZARD_RATIO = 0.05, 1.25
"""The first is in standard deviations. A large log proves smaller ones, which the fit's own errors may explain."""


@dataclass(frozen=True)
class HistorySupport:
    """[M] each, for the fading averages of past actions that a `Memory` keeps."""

    low: Floats
    high: Floats
    matters: Flags
    """The average predicts the reward or the end beyond the features and the action: they hide part of the state."""
    selection_matters: bool
    """So does the part of past actions' chances that the features don't explain."""
    edge_means: Floats
    """[2M, 2]: the mean residuals of the reward and the end, in standard deviations, in the rows where an average is
    lowest; then in those where it is highest."""
    edge_errors: Floats
    """[2]: their standard errors, if history has no effect."""

    @classmethod
    def fit(cls, sample: Sample, seed: int, stabilized: Floats) -> Self:
        """The `stabilized` weights are those of the sample's first rows."""
        assert sample.memory is not None
        episodes, width = sample.episodes, sample.memory.blank(sample.codes[:1]).shape[1]
        averages = sample.past[: len(episodes), :width].numpy()
        ordered, edge = np.sort(averages, 0), min(_ROWS_AT_THE_EDGE, len(episodes) // 100)
        outcomes = np.stack([episodes.reward, episodes.terminal], 1)
        expected, unit = _without_history(sample, outcomes, width, seed), episodes.unit[episodes.episode]
        weight = sample.weight
        evidence = weight / typical_weight(weight)
        residuals = weight[:, None] * (outcomes - expected) / np.where(outcomes.std(0), outcomes.std(0), 1)
        hazard = np.maximum(expected[:, 1], np.median(expected[:, 1]).clip(min=1 / len(episodes)))

        def score(rows: Flags) -> float:
            more_ends = _count_score(evidence[rows] * outcomes[rows, 1], evidence[rows] * hazard[rows])
            return max(_mean_score(residuals[rows], unit[rows]), more_ends)

        least_score = -ndtri(_FALSE_ALARM / (_SCORES * 2 * len(_TAILS) * width))
        matters = [max(map(score, _tails(*column))) > least_score for column in zip(averages.T, ordered.T, strict=True)]
        order, count = np.argsort(averages, 0).T, max(int(_EDGE_SHARE * len(episodes)), _ROWS_AT_THE_EDGE)
        edges = np.vstack([order[:, :count], order[:, -count:]])
        edge_means = residuals[edges].sum(1) / weight[edges].sum(1, keepdims=True)
        # Every episode starts from 0, so that is never new. Nor is what an average lacks of its limit when they stop.
        filled = 1 - np.repeat(sample.memory.decays, width // 2) ** max(episodes.step.max(), 1)
        low, high = np.minimum(ordered[edge], 0) / filled, np.maximum(ordered[-1 - edge], 0) / filled
        selects = _selection_matters(sample, stabilized, residuals, unit)
        return cls(low, high, np.array(matters), selects, edge_means, residuals.std(0) / np.sqrt(count))

    def is_unseen(self, averages: Floats) -> Flags:
        """[S, 2M]: below all but a few of the logged rows; then above."""
        margin = 0.02 * (self.high - self.low)  # an average nears its limit without reaching it
        return np.hstack([averages < self.low - margin, averages > self.high + margin])

    def edge_effects(self, sample: Sample, future: float) -> Floats:
        """[2, 2M]: the most that a step at each edge may lose and gain unseen, where an end loses that `future`.

        These are one-sided 95% limits, so a log that is too small to show an effect can't rule one out.
        """
        units = np.array([sample.episodes.reward.std(), -future * sample.episodes.terminal.std()])
        mean, margin = self.edge_means @ units, ndtri(0.95) * np.linalg.norm(self.edge_errors * units)
        return np.stack([margin - mean, margin + mean])


def _without_history(sample: Sample, outcomes: Floats, width: int, seed: int) -> Floats:
    """[N, T]: the `outcomes` that a model expects which knows no past action, each by members that didn't see it."""
    inputs = sample.logged_inputs
    start = inputs.shape[1] - sample.codes.shape[1] - sample.past.shape[1]
    inputs = torch.cat([inputs[:, :start], inputs[:, start + width :]], 1)
    model = RewardModel.fit(inputs, outcomes, sample.held_out, seed, rough=True, weight=sample.weight)
    return sample.cross_fitted(lambda rows: model.outcomes(gather(inputs, rows)))


def _selection_matters(sample: Sample, stabilized: Floats, residuals: Floats, unit: Integers) -> bool:
    """Whether the `residuals` [N, T] after some action would move if its stabilized weight were carried on to them."""
    assert sample.memory is not None
    rows, codes, decay = slice(len(stabilized)), shortened(sample.codes).numpy(), sample.memory.decays[1]
    excess = np.pad(stabilized - 1, (0, len(codes) - len(stabilized)))[:, None]
    past, size = (fading_average(sample.episodes, each, decay)[rows] for each in (excess * codes, np.abs(codes)))
    shifts = (past / size.mean(0).clip(min=1e-9)).T[:, :, None] * residuals[rows]
    least_score = -ndtri(_FALSE_ALARM / (2 * residuals.shape[1] * len(shifts)))
    return any(_mean_score(shift, unit[rows], least_variance=0) > least_score for shift in shifts)


def _tails(values: Floats, ordered: Floats) -> list[Flags]:
    """Each holds at least the rows at its end, since in short episodes an average is just the last action."""
    edges = [int(share * len(values)) for share in _TAILS]
    lows = ((values < ordered[edge]) | (values == ordered[0]) for edge in edges)
    return [*lows, *((values > ordered[-1 - edge]) | (values == ordered[-1]) for edge in edges)]


def _mean_score(residuals: Floats, unit: Integers, least_variance: float = 1.0) -> float:
    """Of the mean's distance from 0, less the least effect, with errors by unit. A rare outcome may be absent."""
    if len(residuals) < _ROWS_AT_THE_EDGE:
        return 0.0
    least = max(least_variance * len(unit), 1)
    variance = [max(np.square(np.bincount(unit, column - column.mean())).sum(), least) for column in residuals.T]
    return float(((np.abs(residuals.sum(0)) - _LEAST_EFFECT * len(unit)) / np.sqrt(variance)).max())


def _count_score(ended: Floats, hazard: Floats) -> float:
    """Of more ends than expected, by the root of the Poisson deviance, which has power where they are rare."""
    seen, due = ended.sum(), _LEAST_HAZARD_RATIO * hazard.sum()
    return float(np.sqrt(2 * (seen * np.log(seen / due) - seen + due))) if seen > due else 0.0

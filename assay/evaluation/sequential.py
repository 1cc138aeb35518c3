"""Estimators for episodes. Each returns one term a row [N], whose sum over the number of starts is the estimate.

`weight` is the product of importance ratios up to and including a row. `direct` is the fitted value of an episode's
first state, and 0 at other rows; its own sum is FQE. `residual` is the fitted Q function's error over one step.
"""

from dataclasses import dataclass

import numpy as np

from assay.core.arrays import Flags, Floats, Integers
from assay.evaluation.scans import sum_so_far

_LARGEST_LOG_WEIGHT = 80.0
_MAGIC_LENGTHS = 8
_MAGIC_ROUNDS = 200


@dataclass(frozen=True)
class Timeline:
    """Where each of N rows stands."""

    episode: Integers
    step: Integers
    is_start: Flags
    """The row begins a return: the first of an episode that the log holds from its beginning; any row of a bandit."""
    terminal: Flags
    discount: Floats
    """The weight of the row's reward in that return; 0 in an episode without a start."""


def cumulative_weights(ratio: Floats, step: Integers) -> Floats:
    with np.errstate(divide="ignore"):
        logarithm = sum_so_far(np.log(ratio), step)
    return np.where(logarithm > -_LARGEST_LOG_WEIGHT, np.exp(logarithm.clip(max=_LARGEST_LOG_WEIGHT)), 0)


def per_decision_ips(time: Timeline, weight: Floats, reward: Floats) -> Floats:
    return time.discount * weight * reward


def weighted_per_decision_ips(time: Timeline, weight: Floats, reward: Floats) -> Floats:
    """Normalises the weights at each step, among episodes that are running or have ended. Linearised, as SNIPS is."""
    weight, discounted = np.where(time.discount > 0, weight, 0), time.discount * reward
    ended = np.bincount(time.step, weight * time.terminal)
    total = np.bincount(time.step, weight) + np.r_[0, np.cumsum(ended)[:-1]]
    inverse = np.divide(1, total, out=np.zeros_like(total), where=total > 0)
    step_means = np.bincount(time.step, weight * discounted) * inverse
    # An episode that has ended earns 0 at every later step, and so pulls on each of those means.
    later_pull = np.r_[np.cumsum((step_means * inverse)[:0:-1])[::-1], 0]
    pull = (discounted - step_means[time.step]) * inverse[time.step] - time.terminal * later_pull[time.step]
    return time.is_start * step_means.sum() + time.is_start.sum() * weight * pull


def sequential_doubly_robust(time: Timeline, weight: Floats, direct: Floats, residual: Floats) -> Floats:
    return direct + per_decision_ips(time, weight, residual)


def weighted_doubly_robust(time: Timeline, weight: Floats, direct: Floats, residual: Floats) -> Floats:
    return direct + weighted_per_decision_ips(time, weight, residual)


def magic(time: Timeline, weight: Floats, direct: Floats, residual: Floats) -> Floats:
    """The blend with the least estimated squared error of weighted doubly robust estimates that stop at some step."""
    lengths = np.r_[0, np.unique(np.geomspace(1, time.step.max() + 1, _MAGIC_LENGTHS).round())]
    terms = np.stack([weighted_doubly_robust(time, weight, direct, residual * (time.step < j)) for j in lengths])
    starts = np.bincount(time.episode, time.is_start)
    totals = np.stack([np.bincount(time.episode, row) for row in terms])  # [J, E]
    values = totals.sum(1) / starts.sum()
    errors = (totals - values[:, None] * starts) / starts.sum()
    covariance = errors @ errors.T
    # Bias is the distance from a 90% interval of the full estimate.
    margin = 1.645 * np.sqrt(covariance[-1, -1])
    bias = values - values.clip(values[-1] - margin, values[-1] + margin)
    return _least_on_simplex(covariance + np.outer(bias, bias)) @ terms


def _least_on_simplex(matrix: Floats) -> Floats:
    """The shares x that minimise x' M x, by Frank-Wolfe steps with exact line search."""
    corners = np.eye(len(matrix))
    shares = corners[matrix.diagonal().argmin()]
    for _ in range(_MAGIC_ROUNDS):
        slope = matrix @ shares
        direction = corners[slope.argmin()] - shares
        curvature = direction @ matrix @ direction
        if curvature <= 0:
            break
        shares = shares + direction * np.clip(-(slope @ direction) / curvature, 0, 1)
    return shares

"""Estimators for single decisions. Each returns one term a row [N], whose mean is the estimate.

`weight` is the policy's probability of the logged action over the logger's. `direct` is the reward that a model
expects under the policy, and its mean is the direct method. `residual` is the logged reward less the model's.
"""

import numpy as np

from assay.core.arrays import Floats


def ips(weight: Floats, reward: Floats) -> Floats:
    return weight * reward


def snips(weight: Floats, reward: Floats) -> Floats:
    """Self-normalised IPS, linearised about its value so that the terms' scatter gives its error. 0 with no weight."""
    if not weight.any():
        return np.zeros_like(reward)
    value = (weight * reward).sum() / weight.sum()
    return value + weight / weight.mean() * (reward - value)


def doubly_robust(weight: Floats, direct: Floats, residual: Floats) -> Floats:
    return direct + weight * residual


def switch_doubly_robust(weight: Floats, direct: Floats, residual: Floats) -> Floats:
    """Leaves rows above a threshold of weight to the model. It minimises variance plus the worst bias squared."""

    def terms(threshold: float) -> Floats:
        return doubly_robust(np.where(weight <= threshold, weight, 0), direct, residual)

    def risk(threshold: float) -> float:
        bias = min(weight[weight > threshold].sum() / len(weight), 1) * np.abs(residual).max()
        return float(terms(threshold).var() / len(weight) + bias**2)

    return terms(min(np.geomspace(max(weight.max(), 1), 1, 12), key=risk))


def logarithmic_smoothing(weight: Floats, reward: Floats, low: float, high: float) -> Floats:
    """IPS with large terms damped. It errs low by design. `low` and `high` bound the reward."""
    scale = (high - low) * np.sqrt(len(weight)) or 1.0
    return low + scale * np.log1p(weight * (reward - low) / scale)


def effective_sample_size(weight: Floats) -> float:
    """How many equally weighted rows would be as precise."""
    return float(weight.sum() ** 2 / np.square(weight).sum()) if weight.any() else 0.0

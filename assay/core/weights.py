"""Rows that stand for different numbers of decisions."""

import numpy as np

from assay.core.arrays import Floats, Integers


def in_proportion(weight: Floats, count: int, offset: float = 0.5) -> Integers:
    """[count] rows in order, each as often as its share of the `weight`, give or take one (Madow, 1949).

    That is systematic sampling, which is unbiased where `offset` is uniform from 0 to 1.
    """
    edges = np.cumsum(weight)
    return np.searchsorted(edges[:-1], (np.arange(count) + offset) * (edges[-1] / count), side="right")


def typical_weight(weight: Floats) -> float:
    """That of the row of a random decision. Divided by it, weights add up to the effective sample size."""
    return float(np.square(weight).sum() / weight.sum())

"""A model's errors on the steps that a policy would take, as far as importance weights can show them.

A model misses a policy's value by its mean one-step error along that policy, times the discounted number of decisions
(the simulation lemma of Kearns and Singh, 2002). Weighting each held-out row by the ratios of its last k steps gives
that mean for a policy that has acted for k steps (Hu and Wager, 2023), whatever else the logger saw.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from assay.core.arrays import Floats
from assay.evaluation.diagnostics.overlap import effective_sample_size
from assay.evaluation.samples.sample import Sample

_MOST_STEPS = 6
_LEAST_EFFECTIVE_ROWS = 50
_STANDARD_ERRORS = 2.5
"""About Bonferroni's correction at 5% for so many steps."""


@dataclass(frozen=True)
class ResidualTest:
    """By how much the model overstates the policy's value, and the standard error of that, for k = 1, 2 and on."""

    biases: Floats
    errors: Floats

    @classmethod
    def of(cls, sample: Sample, ratio: Floats, residual: Floats, decisions: float) -> "ResidualTest":
        """`residual` [N] is what happened less what the model expected. `ratio` [N] is for single steps."""
        episodes = sample.episodes
        unit, weight = episodes.unit[episodes.episode], ratio
        deviation = np.sqrt(episodes.mean(np.square(residual - episodes.mean(residual))))
        found: list[tuple[float, float]] = []
        while len(found) < _MOST_STEPS and effective_sample_size(weight * sample.weight) >= _LEAST_EFFECTIVE_ROWS:
            share = weight * sample.weight / (weight @ sample.weight)
            mean = share @ residual
            # The heavy rows may happen to lack a rare outcome, so the error is no less than all rows suggest.
            error = max(np.linalg.norm(np.bincount(unit, share * (residual - mean))), deviation * np.linalg.norm(share))
            found.append((-float(mean), float(error)))
            weight = ratio * np.where(episodes.step > 0, np.roll(weight, 1), 1)
        return cls(*(decisions * np.reshape(found, (-1, 2)).T))

    @property
    def error(self) -> float:
        return float(self.errors[0]) if len(self.errors) else 0.0

    @property
    def proven_bias(self) -> Floats:
        """[2]: how far down and up the value must move, at the least, by some number of steps."""
        margin = _STANDARD_ERRORS * self.errors
        return np.array([(self.biases - margin).max(initial=0), (-self.biases - margin).max(initial=0)])

    @property
    def bias_bound(self) -> Floats:
        """[2]: that or, where it is more, the bias as one step measures it."""
        return np.maximum(self.proven_bias, np.array([1, -1]) * self.biases[:1].sum())

    def is_within(self, margin: float) -> bool:
        """Two one-sided tests at 5% (Schuirmann, 1987). Too few rows fail it, where they would pass a test of 0."""
        return bool(len(self.errors) and self.bias_bound.max() + ndtri(0.95) * self.error <= margin)

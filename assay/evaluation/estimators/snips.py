"""Self-normalised IPS (Swaminathan and Joachims, 2015), per decision (Precup, Sutton and Singh, 2000).

The sum over steps of sum(d w r) / sum(w), among the episodes that are running or have ended.
"""

import numpy as np

from assay.core.arrays import Floats
from assay.evaluation.estimators.base import Estimator, EstimatorInputs


class SNIPS(Estimator):
    name = "snips"
    uses = "weights"

    def terms(self, inputs: EstimatorInputs) -> Floats:
        return self_normalized(inputs, inputs.reward)


def self_normalized(inputs: EstimatorInputs, values: Floats) -> Floats:
    """That sum for any `values` [N], linearised so that the terms' scatter gives its error. 0 with no weight."""
    weight, discounted = np.where(inputs.discount > 0, inputs.weight, 0), inputs.discount * values
    counted, starts = weight * inputs.sample_weight, np.sum(inputs.is_start * inputs.sample_weight)
    ended = np.bincount(inputs.step, counted * inputs.terminal)
    total = np.bincount(inputs.step, counted) + np.r_[0, np.cumsum(ended)[:-1]]
    inverse = np.divide(1, total, out=np.zeros_like(total), where=total > 0)
    step_means = np.bincount(inputs.step, counted * discounted) * inverse
    # An episode that has ended earns 0 at every later step, and so pulls on each of those means.
    later_pull = np.r_[np.cumsum((step_means * inverse)[:0:-1])[::-1], 0]
    pull = (discounted - step_means[inputs.step]) * inverse[inputs.step] - inputs.terminal * later_pull[inputs.step]
    return inputs.is_start * step_means.sum() + starts * weight * pull

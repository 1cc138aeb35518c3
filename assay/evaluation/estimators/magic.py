"""MAGIC (Thomas and Brunskill, 2016): sum(x_j g_j), where g_j is the weighted doubly robust estimate cut at step j.

The shares x minimise the estimated squared error x' (covariance + bias bias') x.
"""

import numpy as np

from assay.core.arrays import Floats
from assay.evaluation.estimators.base import Estimator, EstimatorInputs
from assay.evaluation.estimators.snips import self_normalized

_LENGTHS = 8
_ROUNDS = 200


class MAGIC(Estimator):
    name = "magic"

    def terms(self, inputs: EstimatorInputs) -> Floats | None:
        if not inputs.sequential:
            return None
        lengths = np.r_[0, np.unique(np.geomspace(1, inputs.step.max() + 1, _LENGTHS).round())]
        terms = np.stack(
            [inputs.direct + self_normalized(inputs, inputs.residual * (inputs.step < j)) for j in lengths]
        )
        starts = np.bincount(inputs.episode, inputs.is_start * inputs.sample_weight)
        totals = np.stack([np.bincount(inputs.episode, row * inputs.sample_weight) for row in terms])  # [J, E]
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
    for _ in range(_ROUNDS):
        slope = matrix @ shares
        direction = corners[slope.argmin()] - shares
        curvature = direction @ matrix @ direction
        if curvature <= 0:
            break
        shares = shares + direction * np.clip(-(slope @ direction) / curvature, 0, 1)
    return shares

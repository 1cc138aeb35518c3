"""SWITCH (Wang, Agarwal and Dudík, 2017): V + w e where w is at most a threshold, and V elsewhere.

The threshold minimises the variance plus the worst bias squared.
"""

import numpy as np

from assay.core.arrays import Floats
from assay.evaluation.estimators.base import Estimator, EstimatorInputs


class SwitchDoublyRobust(Estimator):
    name = "switch_doubly_robust"

    def terms(self, inputs: EstimatorInputs) -> Floats | None:
        if inputs.sequential:
            return None
        weight, residual, counted = inputs.weight, inputs.residual, inputs.sample_weight

        def switched(threshold: float) -> Floats:
            return inputs.direct + np.where(weight <= threshold, weight, 0) * residual

        def risk(threshold: float) -> float:
            bias, terms = min(np.mean(counted * weight * (weight > threshold)), 1), switched(threshold)
            variance = np.square(counted * (terms - np.mean(counted * terms))).mean() / len(weight)
            return float(variance + (bias * np.abs(residual).max()) ** 2)

        return switched(min(np.geomspace(max(weight.max(), 1), 1, 12), key=risk))

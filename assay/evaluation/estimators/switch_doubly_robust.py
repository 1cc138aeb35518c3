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
        weight, residual = inputs.weight, inputs.residual

        def switched(threshold: float) -> Floats:
            return inputs.direct + np.where(weight <= threshold, weight, 0) * residual

        def risk(threshold: float) -> float:
            bias = min(weight[weight > threshold].sum() / len(weight), 1) * np.abs(residual).max()
            return float(switched(threshold).var() / len(weight) + bias**2)

        return switched(min(np.geomspace(max(weight.max(), 1), 1, 12), key=risk))

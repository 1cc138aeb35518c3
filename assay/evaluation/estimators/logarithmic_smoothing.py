"""Logarithmic smoothing (Sakhi et al., 2024): IPS with large terms damped, which errs low by design.

low + s log(1 + w (r - low) / s), where s is the width of the rewards' range times the root of N.
"""

import numpy as np

from assay.core.arrays import Floats
from assay.evaluation.estimators.base import Estimator, EstimatorInputs


class LogarithmicSmoothing(Estimator):
    name = "logarithmic_smoothing"
    uses = "weights"

    def terms(self, inputs: EstimatorInputs) -> Floats | None:
        low, high = inputs.reward_range
        scale = (high - low) * np.sqrt(len(inputs.reward)) or 1.0
        return None if inputs.sequential else low + scale * np.log1p(inputs.weight * (inputs.reward - low) / scale)

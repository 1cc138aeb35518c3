"""An estimator."""

import numpy as np

from assay.evaluation import Estimator, EstimatorInputs


class TruncatedIPS(Estimator):
    """IPS with each weight capped at the square root of the number of starts (Ionides, 2008)."""

    name = "truncated_ips"
    uses = "weights"

    def terms(self, inputs: EstimatorInputs) -> np.ndarray:
        cap = np.sqrt(inputs.is_start.sum())
        return inputs.discount * np.minimum(inputs.weight, cap) * inputs.reward

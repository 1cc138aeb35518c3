"""Inverse propensity scoring (Horvitz and Thompson, 1952), per decision (Precup, Sutton and Singh, 2000): d w r."""

from assay.core.arrays import Floats
from assay.evaluation.estimators.base import Estimator, EstimatorInputs


class IPS(Estimator):
    name = "ips"
    uses = "weights"

    def terms(self, inputs: EstimatorInputs) -> Floats:
        return inputs.discount * inputs.weight * inputs.reward

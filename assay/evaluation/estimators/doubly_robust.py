"""The doubly robust estimator for single decisions (Dudík, Langford and Li, 2011): V + w e."""

from assay.core.arrays import Floats
from assay.evaluation.estimators.base import Estimator, EstimatorInputs


class DoublyRobustEstimator(Estimator):
    name = "doubly_robust"

    def terms(self, inputs: EstimatorInputs) -> Floats | None:
        return None if inputs.sequential else inputs.direct + inputs.weight * inputs.residual

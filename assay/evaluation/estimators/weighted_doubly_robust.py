"""Weighted doubly robust (Thomas and Brunskill, 2016): V + d w e, with w normalised at each step as in SNIPS."""

from assay.core.arrays import Floats
from assay.evaluation.estimators.base import Estimator, EstimatorInputs
from assay.evaluation.estimators.snips import self_normalized


class WeightedDoublyRobust(Estimator):
    name = "weighted_doubly_robust"

    def terms(self, inputs: EstimatorInputs) -> Floats | None:
        return inputs.direct + self_normalized(inputs, inputs.residual) if inputs.sequential else None

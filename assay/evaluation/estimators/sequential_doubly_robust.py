"""The doubly robust estimator for episodes (Jiang and Li, 2016), with its recursion unrolled: V + d w e."""

from assay.core.arrays import Floats
from assay.evaluation.estimators.base import Estimator, EstimatorInputs


class SequentialDoublyRobust(Estimator):
    name = "sequential_doubly_robust"

    def terms(self, inputs: EstimatorInputs) -> Floats | None:
        return inputs.direct + inputs.discount * inputs.weight * inputs.residual if inputs.sequential else None

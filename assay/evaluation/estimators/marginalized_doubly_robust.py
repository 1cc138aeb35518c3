"""The marginalized doubly robust estimator (Kallus and Uehara, 2020): V + b e.

The balancing weight b stands for the ratio of the policy's discounted visits to the log's. It is d w up to a cap, plus
what makes the log's transitions add up to the policy's in every feature of Q (Uehara, Huang and Jiang, 2020).
"""

from assay.core.arrays import Floats
from assay.evaluation.estimators.base import Estimator, EstimatorInputs


class MarginalizedDoublyRobust(Estimator):
    name = "doubly_robust"
    uses = "balancing_weights"

    def terms(self, inputs: EstimatorInputs) -> Floats | None:
        return None if inputs.correction is None else inputs.direct + inputs.correction

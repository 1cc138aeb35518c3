"""LSTD-Q (Lagoudakis and Parr, 2003) on learned features: V. `models/lstd.py` solves it.

It is named for fitted Q evaluation (Le, Voloshin and Yue, 2019), which converges to this where Q is linear.
"""

from assay.core.arrays import Floats
from assay.evaluation.estimators.base import Estimator, EstimatorInputs


class FQE(Estimator):
    name = "fqe"
    uses = "model"

    def terms(self, inputs: EstimatorInputs) -> Floats | None:
        return inputs.direct if inputs.sequential else None

"""The direct method for single decisions (Dudík, Langford and Li, 2011): V, the reward model's word alone."""

from assay.core.arrays import Floats
from assay.evaluation.estimators.base import Estimator, EstimatorInputs


class DirectMethod(Estimator):
    name = "direct_method"
    uses = "model"

    def terms(self, inputs: EstimatorInputs) -> Floats | None:
        if inputs.sequential:
            return None
        return inputs.direct if inputs.independent_direct is None else inputs.independent_direct

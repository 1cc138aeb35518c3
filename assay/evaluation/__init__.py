"""Off-policy estimates with their intervals and diagnostics."""

from assay.evaluation.estimators.base import Estimator as Estimator
from assay.evaluation.estimators.base import EstimatorInputs as EstimatorInputs

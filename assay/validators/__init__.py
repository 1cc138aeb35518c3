"""The conditions that a policy must meet to be published."""

from assay.core.results.validation import Check as Check
from assay.validators.action_shift import ActionShift as ActionShift
from assay.validators.base import ValidationContext as ValidationContext
from assay.validators.base import Validator as Validator
from assay.validators.beats_live import BeatsLive as BeatsLive
from assay.validators.feature_drift import FeatureDrift as FeatureDrift
from assay.validators.guardrail import Guardrail as Guardrail
from assay.validators.no_validation import NoValidation as NoValidation
from assay.validators.policy_improvement import PolicyImprovement as PolicyImprovement
from assay.validators.segment_check import SegmentCheck as SegmentCheck
from assay.validators.serving_check import ServingCheck as ServingCheck

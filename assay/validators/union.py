"""The validators that a config can name."""

from collections.abc import Collection
from typing import Annotated

from assay.core.config.union import OpenUnion
from assay.validators.action_shift import ActionShift
from assay.validators.base import Validator
from assay.validators.beats_live import BeatsLive
from assay.validators.feature_drift import FeatureDrift
from assay.validators.guardrail import Guardrail
from assay.validators.no_validation import NoValidation
from assay.validators.policy_improvement import PolicyImprovement
from assay.validators.segment_check import SegmentCheck
from assay.validators.serving_check import ServingCheck

VALIDATORS = OpenUnion(
    Validator,
    (ServingCheck, PolicyImprovement, Guardrail, SegmentCheck, ActionShift, BeatsLive, FeatureDrift, NoValidation),
    "assay.validators",
)
AnyValidator = Annotated[Validator, VALIDATORS]

DEFAULT_VALIDATORS: tuple[Validator, ...] = (ServingCheck(), PolicyImprovement())


def missing_defaults(listed_tags: Collection[str]) -> tuple[Validator, ...]:
    """What runs beside the listed validators. Listing a default changes its settings, and a subclass is one more."""
    if NoValidation.__name__ in listed_tags:
        return ()
    return tuple(default for default in DEFAULT_VALIDATORS if default.tag not in listed_tags)

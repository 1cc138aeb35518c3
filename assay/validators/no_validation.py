"""Opting out of the verdict."""

from dataclasses import dataclass

from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.validators.base import ValidationContext, Validator

NOTHING_CHECKED = Check("NoValidation", True, "Nothing was checked, as the config asks.")


@dataclass(frozen=True, kw_only=True)
class NoValidation(Validator):
    """Passes every policy, whatever the log shows."""

    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        return NOTHING_CHECKED

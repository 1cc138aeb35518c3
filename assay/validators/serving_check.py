"""The file that ships must work where it will be served."""

from dataclasses import dataclass

from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.validators.base import ValidationContext, Validator


@dataclass(frozen=True, kw_only=True)
class ServingCheck(Validator):
    """The file loads with torch alone, equals the trained model, gives finite outputs and respects masks."""

    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        from assay.serving.parity import check_serving  # a config is read without torch

        if context.policy_path is None:
            return Check(self.tag, True, "The policy is no file, so there is none to check.")
        findings = check_serving(context.policy_path, context.episodes.states)
        if findings.faults:
            return Check(self.tag, False, " ".join(findings.faults))
        found = f"The file loads with {findings.library} alone and keeps the serving contract."
        if findings.compared:
            return Check(self.tag, True, f"{found} Its outputs equal the trained model's.")
        return Check(self.tag, True, f"{found} No trained model's outputs lie beside it to compare with.")

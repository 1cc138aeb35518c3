"""From a list of validators to one verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from assay.core.errors import AssayError
from assay.core.redaction import redact
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check, ValidationResult
from assay.validators.base import ValidationContext, Validator


def required_columns(validators: Sequence[Validator]) -> tuple[str, ...]:
    return tuple(sorted({name for validator in validators for name in validator.required_columns()}))


def reach_verdict(
    validators: Sequence[Validator], output: PolicyOutput, context: ValidationContext
) -> ValidationResult:
    """Run every validator, even after a no. The policy may be published only if there is one and all pass."""
    checks = [_ask(validator, output, context) for validator in validators]
    rival = None if context.live is None else context.live.workflow_id
    return ValidationResult(bool(checks) and all(check.passed for check in checks), checks, rival)


def _ask(validator: Validator, output: PolicyOutput, context: ValidationContext) -> Check:
    try:
        check = validator.do_validate(output, context)
        if not isinstance(check, Check) or not isinstance(check.passed, bool | np.bool_):
            raise TypeError(f"do_validate must return a Check whose `passed` is True or False, not {check!r:.200}")
        return replace(check, passed=bool(check.passed))  # JSON has no place for NumPy's booleans
    except AssayError as error:
        return Check(validator.tag, False, f"It could not judge, which counts as a no. {error}")
    except (Exception, SystemExit) as error:
        return Check(validator.tag, False, redact(f"It crashed, which counts as a no. {type(error).__name__}: {error}"))

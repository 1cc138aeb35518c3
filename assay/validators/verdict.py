"""From a list of validators to one verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from assay.core.errors import AssayError
from assay.core.redaction import redact
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check, ValidationResult
from assay.validators.base import LogContext, ValidationContext, Validator


def required_columns(validators: Sequence[Validator]) -> tuple[str, ...]:
    return tuple(sorted({name for validator in validators for name in validator.required_columns()}))


def sure_refusals(validators: Sequence[Validator], context: LogContext) -> list[Check | None]:
    """For each validator, its no, if that is sure whatever the policy."""

    def foresee(validator: Validator) -> Check:
        reason = validator.sure_refusal(context)
        return Check(validator.tag, reason is None, reason or "")

    checks = [_ask(validator.tag, partial(foresee, validator)) for validator in validators]
    return [None if check.passed else check for check in checks]


def reach_verdict(
    validators: Sequence[Validator],
    output: PolicyOutput,
    context: ValidationContext,
    foreseen: Sequence[Check | None] = (),
) -> ValidationResult:
    """Run every validator, even after a no. The policy may be published only if there is one and all pass.

    What was `foreseen` by `sure_refusals` stands, since no attempt is counted for it.
    """
    checks = [_ask(validator.tag, partial(validator.do_validate, output, context)) for validator in validators]
    for place, (check, refusal) in enumerate(zip(checks, foreseen, strict=False)):
        if refusal and (check.passed or refusal.reason not in str(check.reason)):
            checks[place] = replace(refusal, figures=check.figures)
    rival = None if context.live is None else context.live.workflow_id
    passed = bool(checks) and all(check.passed for check in checks)
    return ValidationResult(passed, checks, rival, is_attempt=not any(foreseen))


def _ask(tag: str, answer: Callable[[], Check]) -> Check:
    try:
        check = answer()
        if not isinstance(check, Check) or not isinstance(check.passed, bool | np.bool_):
            raise TypeError(f"do_validate must return a Check whose `passed` is True or False, not {check!r:.200}")
        return replace(check, passed=bool(check.passed))  # JSON has no place for NumPy's booleans
    except AssayError as error:
        return Check(tag, False, f"It could not judge, which counts as a no. {error}")
    except (Exception, SystemExit) as error:
        return Check(tag, False, redact(f"It crashed, which counts as a no. {type(error).__name__}: {error}"))

"""What ties a verdict to its policy: the files that were judged, by which validators, and over which refusals."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from assay.core.config.base import dump_redacted
from assay.core.errors import DataError
from assay.core.files.run_files import RESULT_FILE
from assay.core.redaction import redact
from assay.core.results.output import RLTrainingOutput
from assay.core.results.validation import Check, ValidationResult
from assay.publishers.base import NoPublishing, Publisher
from assay.publishers.publish import has_work_left
from assay.registry.version import checksum
from assay.validators.base import Validator
from assay.validators.beats_live import BeatsLive
from assay.validators.no_comeback import NoComeback
from assay.validators.union import missing_defaults


def exported_checksums(output: RLTrainingOutput) -> dict[str, str]:
    paths = {name: Path(path) for name, path in output.output_paths.items()}
    for path in paths.values():
        if not path.is_file():
            raise DataError(
                f"The exported file {path} is missing. Restore it from a copy, or train again with --reset."
            )
    return {name: checksum(path) for name, path in paths.items()}


def with_provenance(
    output: RLTrainingOutput,
    verdict: ValidationResult | None,
    validators: Sequence[Validator],
    checksums: dict[str, str],
    earlier_attempts: int = 0,
) -> RLTrainingOutput:
    """The output with its verdict. `checksums` are the `exported_checksums` from before the policy was read."""
    if verdict:
        settings = dump_redacted([validator for validator in validators if not isinstance(validator, NoComeback)])
        checks = [replace(check, reason=redact(str(check.reason))) for check in verdict.checks]
        refusals = _earlier_refusals(output)
        verdict = replace(
            verdict,
            checks=checks,
            validators=settings,
            checksums=checksums,
            earlier_refusals=refusals,
            earlier_attempts=earlier_attempts,
        )
    return replace(output, validation_result=verdict)


def needs_new_verdict(output: RLTrainingOutput, publishers: Sequence[Publisher]) -> bool:
    """Whether a stored pass can't be acted on: it lacks a default validator, or doesn't say which files it judged."""
    verdict = output.validation_result
    if verdict is None or not verdict.should_publish or verdict.checksums:
        return False
    lacks_gate = bool(missing_defaults([check.name for check in verdict.checks]))
    return lacks_gate or has_work_left(publishers, output.publishing_result)


def without_idle_publishing(output: RLTrainingOutput) -> RLTrainingOutput:
    """For a new verdict. What the earlier one led to stays on record only if the policy went somewhere."""
    tried = output.publishing_result.publications if output.publishing_result else ()
    went_out = any(each.success and each.name != NoPublishing.__name__ for each in tried)
    return output if went_out else replace(output, publishing_result=None)


def attempts_before(output: RLTrainingOutput, validators: Sequence[Validator]) -> int:
    """Those that this very policy has made. Asking the same validators again is no further one."""
    if (verdict := _stored_verdict(output)) is None:
        return 0
    if verdict.validators:  # a live version adds one
        is_repeat = verdict.validators in dump_redacted([validators, [*validators, BeatsLive()]])
    else:  # of the first release, whose passes are judged again unasked
        is_repeat = verdict.should_publish
    return verdict.earlier_attempts + (verdict.is_attempt and not is_repeat)


def _earlier_refusals(output: RLTrainingOutput) -> list[Check]:
    verdict = _stored_verdict(output)
    return [*verdict.earlier_refusals, *(check for check in verdict.checks if not check.passed)] if verdict else []


def _stored_verdict(output: RLTrainingOutput) -> ValidationResult | None:
    path = output.run_folder / RESULT_FILE
    stored = RLTrainingOutput.load(path) if path.exists() else None
    return stored.validation_result if stored and stored.workflow_id == output.workflow_id else None

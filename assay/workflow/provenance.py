"""What ties a verdict to its policy: the files that were judged, by which validators, and over which refusals."""

from collections.abc import Sequence
from dataclasses import replace

from assay.core.config import dump
from assay.core.results.validation import Check, ValidationResult
from assay.core.run_files import RESULT_FILE
from assay.publishers.base import Publisher
from assay.registry.version import checksum
from assay.training.output import RLTrainingOutput
from assay.validators.base import Validator
from assay.validators.no_comeback import NoComeback
from assay.validators.union import missing_defaults


def exported_checksums(output: RLTrainingOutput) -> dict[str, str]:
    return {name: checksum(output.run_folder / path) for name, path in output.output_paths.items()}


def with_provenance(
    verdict: ValidationResult, output: RLTrainingOutput, validators: Sequence[Validator], checksums: dict[str, str]
) -> ValidationResult:
    """`checksums` are the `exported_checksums` from before the policy was read."""
    settings = dump([validator for validator in validators if not isinstance(validator, NoComeback)])
    return replace(verdict, validators=settings, checksums=checksums, earlier_refusals=_earlier_refusals(output))


def needs_new_verdict(output: RLTrainingOutput, publishers: Sequence[Publisher]) -> bool:
    """Whether a stored pass lacks a default validator."""
    verdict = output.validation_result
    if verdict is None or not verdict.should_publish:
        return False
    return bool(missing_defaults([check.name for check in verdict.checks]))


def _earlier_refusals(output: RLTrainingOutput) -> list[Check]:
    path = output.run_folder / RESULT_FILE
    stored = RLTrainingOutput.load(path) if path.exists() else None
    if stored is None or stored.workflow_id != output.workflow_id or stored.validation_result is None:
        return []
    verdict = stored.validation_result
    return [*verdict.earlier_refusals, *(check for check in verdict.checks if not check.passed)]

"""Everything that a run produced, and its stored form, `result.json`."""

import os
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from dataclasses_json import config

from assay.core.files.run_files import DEFAULT_MODEL
from assay.core.records import Record
from assay.core.results.audit import Finding
from assay.core.results.cross_validation import CrossValidation
from assay.core.results.evaluation import Evaluation
from assay.core.results.explanation import Explanation
from assay.core.results.outcomes import OutcomeCounts
from assay.core.results.publishing import PublishingResult
from assay.core.results.training import TrainingReport
from assay.core.results.tuning import TuningResult
from assay.core.results.validation import ValidationResult

_NOT_STORED = config(exclude=lambda _: True, encoder=lambda _: None)  # without an encoder it would be copied first


@dataclass(frozen=True, kw_only=True)
class PolicyOutput(Record):
    """What is known of a policy, whether or not a run trained it. Validators are given this much at least."""

    output_paths: dict[str, str]
    """Each of its files by name; none for a rule. Absolute here, and relative to the run folder where stored."""
    evaluation: Evaluation | None = None
    """None where there was no test split."""
    audit: list[Finding] = field(default_factory=list)
    """What the audit of the log found. Empty for a sound log."""
    outcomes: OutcomeCounts | None = None
    """What became of the events, where the rewards were joined from a second table."""
    validation_result: ValidationResult | None = None
    tuning_result: TuningResult | None = None
    training_report: TrainingReport | None = None
    cross_validation: CrossValidation | None = None
    setup_data: Any = field(default=None, metadata=_NOT_STORED, repr=False)
    """The `SetupData`, or None. It is stored apart, by a package that this one can't import."""

    @property
    def policy_path(self) -> Path:
        return Path(self.output_paths[DEFAULT_MODEL])


@dataclass(frozen=True, kw_only=True)
class Judgement(PolicyOutput):
    """What `evaluate` found of a policy that no run trained. It keeps the table and the policy, for `compare`."""

    evaluation: Evaluation
    """The estimates."""
    validation_result: ValidationResult
    """The verdict."""
    split: str = field(default="test", metadata=_NOT_STORED)
    """The rows that judged: `test` or `all`."""
    explanation: Explanation | None = field(default=None, metadata=_NOT_STORED)
    # The `RunConfig` as the table was prepared, and the `GivenPolicy`, of packages that this one can't import.
    config: Any = field(default=None, metadata=_NOT_STORED, compare=False)
    given: Any = field(default=None, metadata=_NOT_STORED, compare=False)

    @property
    def log(self) -> Any:
        """The `PreparedLog`, whose rows are gone."""
        return self.setup_data.log

    def to_document(self) -> dict[str, Any]:
        document = Record.to_document(self)
        return {
            key: document[key] for key in ("format_version", "evaluation", "validation_result", "audit", "outcomes")
        }


@dataclass(frozen=True, kw_only=True)
class RLTrainingOutput(PolicyOutput):
    workflow_id: str
    named_model_ids: dict[str, str]
    publishing_result: PublishingResult | None = None
    recurring_period: str | None = None
    """In ISO 8601."""
    run_folder: Path = field(default=Path(), metadata=_NOT_STORED)

    @property
    def period(self) -> datetime | None:
        return datetime.fromisoformat(self.recurring_period) if self.recurring_period else None

    def to_document(self) -> dict[str, Any]:
        paths = {name: os.path.relpath(path, self.run_folder) for name, path in self.output_paths.items()}
        return Record.to_document(replace(self, output_paths=paths))

    @classmethod
    def load(cls, path: Path) -> Self:
        output = super().load(path)
        folder = path.absolute().parent
        paths = {name: str(folder / relative) for name, relative in output.output_paths.items()}
        return replace(output, output_paths=paths, run_folder=folder)

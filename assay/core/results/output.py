"""Everything that a run produced, and its stored form, `result.json`."""

import os
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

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
from assay.core.wording import counted

if TYPE_CHECKING:
    import pandas

    from assay.reporting.notebook import Display

_NOT_STORED = config(exclude=lambda _: True, encoder=lambda _: None)  # without an encoder it would be copied first


@dataclass(frozen=True, kw_only=True)
class PolicyOutput(Record):
    """What is known of a policy, whether or not a run trained it. Validators are given this much at least.

    A notebook shows it as the head of the report.
    """

    output_paths: dict[str, str]
    """Each of its files by name; none for a rule. Absolute here, and relative to the run folder where stored."""
    evaluation: Evaluation | None = None
    """None where there was no test split."""
    audit: list[Finding] = field(default_factory=list)
    """What the audit of the log found. Empty for a sound log."""
    outcomes: OutcomeCounts | None = None
    """What became of the events, where the rewards were joined from a second table."""
    validation_result: ValidationResult | None = None
    """The verdict. None where there was no test split, or nothing has been judged yet."""
    tuning_result: TuningResult | None = None
    """None without a sweep."""
    training_report: TrainingReport | None = None
    """None for a policy that was not trained here."""
    cross_validation: CrossValidation | None = None
    """With `cross_fit` or `folds`."""
    setup_data: Any = field(default=None, metadata=_NOT_STORED, repr=False)
    """The `SetupData`, or None. It is stored apart."""

    @property
    def policy_path(self) -> Path:
        """The policy's file."""
        return Path(self.output_paths[DEFAULT_MODEL])

    def to_frame(
        self, part: Literal["estimates", "lifts", "checks", "segments", "audit", "trials"] = "estimates"
    ) -> "pandas.DataFrame":
        """One row for each of the `estimates`, `lifts`, `checks`, `segments`, `audit` findings or `trials`, if any.

        A segment has its `rows`, the share that is `changed`, each action's share under `logged/` and `policy/`, and
        its lift where a `SegmentCheck` names it.
        """
        from assay.reporting import notebook

        return notebook.frame(self, part)

    def charts(self) -> dict[str, "Display"]:
        """The report's charts by name. A notebook draws each, and its `html` goes in any page.

        As far as they apply: `actions`, `tree`, `value`, `budget`, `ranking`, `segments`, `lift_by_segment`,
        `features`, `folds`, and learning curves such as `loss`.
        """
        from assay.reporting import notebook

        return notebook.charts(self)

    def _repr_html_(self) -> str:
        from assay.reporting import notebook

        return notebook.head(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {'; '.join(self._facts())}>"

    def _facts(self) -> list[str]:
        verdict, evaluation = self.validation_result, self.evaluation
        counts = {"audit finding": len(self.audit), "warning": len(evaluation.warnings) if evaluation else 0}
        return [
            verdict.in_short if verdict else "no verdict",
            *([evaluation.lift_in_short] if evaluation else []),
            *(counted(count, noun) for noun, count in counts.items() if count),
        ]


@dataclass(frozen=True, kw_only=True, repr=False)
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
        return self.setup_data.log  # its rows are gone

    @property
    def is_opaque(self) -> bool:
        """The policy is a function or an estimator, so nothing says whether it has seen the rows that judged it."""
        return bool(self.given and self.given.is_opaque)

    def _facts(self) -> list[str]:
        return super()._facts() + ["holds only if the model never saw those rows"] * self.is_opaque

    def to_document(self) -> dict[str, Any]:
        document = Record.to_document(self)
        return {
            key: document[key] for key in ("format_version", "evaluation", "validation_result", "audit", "outcomes")
        }


@dataclass(frozen=True, kw_only=True, repr=False)
class RLTrainingOutput(PolicyOutput):
    """A run's result, which `result.json` stores."""

    workflow_id: str
    """The run's unique id."""
    named_model_ids: dict[str, str]
    """An id for each exported module, by its name."""
    publishing_result: PublishingResult | None = None
    """None where nothing was published."""
    recurring_period: str | None = None
    """Of a scheduled run, in ISO 8601."""
    run_folder: Path = field(default=Path(), metadata=_NOT_STORED)
    """Where its files are, `report.html` among them."""

    @property
    def period(self) -> datetime | None:
        return datetime.fromisoformat(self.recurring_period) if self.recurring_period else None

    def _facts(self) -> list[str]:
        return [*super()._facts(), f"in {self.run_folder}"]

    def to_document(self) -> dict[str, Any]:
        paths = {name: os.path.relpath(path, self.run_folder) for name, path in self.output_paths.items()}
        return Record.to_document(replace(self, output_paths=paths))

    @classmethod
    def load(cls, path: Path) -> Self:
        output = super().load(path)
        folder = path.absolute().parent
        paths = {name: str(folder / relative) for name, relative in output.output_paths.items()}
        return replace(output, output_paths=paths, run_folder=folder)

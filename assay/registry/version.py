"""One published version: a folder that holds all that is needed to serve, judge and retrain a policy."""

import hashlib
import shutil
import stat
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from dataclasses_json import config

from assay.core.errors import DataError
from assay.core.files.atomic import atomic
from assay.core.files.run_files import (
    BEST_CONFIG_FILE,
    BEST_WEIGHTS_FILE,
    CONFIG_FILE,
    DEFAULT_MODEL,
    FOLDS,
    REPORT_FILE,
    RESULT_FILE,
    SETUP_FILE,
    VERSION_FILE,
    fold_name,
)
from assay.core.records import Record
from assay.core.results.evaluation import Interval
from assay.core.results.output import RLTrainingOutput
from assay.core.results.tuning import SWEEP_RESULT_FILE
from assay.core.results.validation import Check, ValidationResult
from assay.registry.clock import now
from assay.registry.damage import read_record
from assay.registry.lineage import LINEAGE_FILE, Lineage

_KEPT_OF_A_RUN = (CONFIG_FILE, BEST_CONFIG_FILE, SETUP_FILE, REPORT_FILE, BEST_WEIGHTS_FILE)
_KEPT_OF_A_FOLD = (BEST_CONFIG_FILE, SETUP_FILE, BEST_WEIGHTS_FILE, SWEEP_RESULT_FILE)
_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


@dataclass(frozen=True, kw_only=True)
class Version(Record):
    version: int
    created: str
    workflow_id: str
    parent: int | None
    """The version that was live when this one was published."""
    period: str | None
    data_fingerprint: str | None
    modules: dict[str, str]
    """Each exported file's name in the folder."""
    checksums: dict[str, str]
    """The SHA-256 of every other file in the folder."""
    checks: list[Check]
    validators: list[dict[str, Any]] = field(default_factory=list)
    """Those that gave `checks`, with their settings."""
    earlier_refusals: list[Check] = field(default_factory=list)
    """The checks that said no in earlier verdicts on this very policy."""
    value: Interval | None
    """The primary estimate that it was published with."""
    lift: Interval | None
    """Over the logging policy."""
    baseline_lift: Interval | None = None
    """Over the config's baseline, where it names one."""
    folder: Path = field(default=Path(), metadata=config(exclude=lambda _: True))

    @classmethod
    def load(cls, path: Path) -> Self:
        return replace(read_record(cls, path), folder=path.parent)

    @property
    def policy_path(self) -> Path:
        return self.folder / self.modules[DEFAULT_MODEL]

    @property
    def publication_key(self) -> str:
        return publication_key(self.workflow_id, self.checksums[self.modules[DEFAULT_MODEL]])

    def lineage(self) -> Lineage | None:
        """None where the release that trained it kept none."""
        return read_record(Lineage, self.folder / LINEAGE_FILE) if LINEAGE_FILE in self.checksums else None

    def records(self, verdict: ValidationResult | None) -> bool:
        """Whether this is the verdict that it was stored with."""
        stored = self.validators, [check.reason for check in self.checks]
        return verdict is None or stored == (verdict.validators, [check.reason for check in verdict.checks])

    def foreign_files(self) -> list[str]:
        """What somebody else has put into its folder."""
        own = {part for name in (*self.checksums, VERSION_FILE) for part in (Path(name), *Path(name).parents)}
        found = (path.relative_to(self.folder) for path in self.folder.rglob("*"))
        return sorted(str(path) for path in found if path not in own)

    def damaged_files(self) -> list[str]:
        """The files that are missing, or differ from what was published."""
        return [
            name
            for name, published in self.checksums.items()
            if not (self.folder / name).is_file() or checksum(self.folder / name) != published
        ]

    def copy_files(self, folder: Path) -> None:
        """All but its record, which holds a number that is only this registry's."""
        for name in self.checksums:
            with atomic(folder / name) as copy:
                shutil.copyfile(self.folder / name, copy)

    def has_recipe_of(self, other: "Version") -> bool:
        """Whether one config made both, from the same rows."""
        recipes = {(version.data_fingerprint, version.checksums.get(CONFIG_FILE)) for version in (self, other)}
        return len(recipes) == 1 and self.data_fingerprint is not None


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def publication_key(workflow_id: str, policy_checksum: str) -> str:
    """What makes publishing twice one publication. A run that was given more epochs has a new policy, and a new key."""
    return hashlib.sha256(f"{workflow_id} {policy_checksum}".encode()).hexdigest()


def check_as_judged(output: RLTrainingOutput) -> None:
    """Raise unless the exported files are, byte for byte, those that the verdict was reached on."""
    judged = output.validation_result.checksums if output.validation_result else {}
    for name in sorted({*judged, *output.output_paths}):
        path = Path(output.output_paths.get(name, name))
        if not path.is_file() or checksum(path) != judged.get(name):
            raise DataError(
                f"{path} is not the file that was judged: its checksum fails, so it is not published. "
                "Restore it from a copy, or train again with --reset."
            )


def copy_results(output: RLTrainingOutput, folder: Path) -> list[str]:
    """Copy what is published of a run to `folder`, and return the files' names."""
    kept = [*_KEPT_OF_A_RUN]
    if output.training_report:  # a warm start goes from fold to fold
        folds = range(len(output.training_report.best_epoch_by_fold))
        kept += [f"{FOLDS}/{fold_name(fold)}/{name}" for fold in folds for name in _KEPT_OF_A_FOLD]
    sources = {name: output.run_folder / name for name in kept if (output.run_folder / name).exists()}
    sources |= {path.name: path for path in map(Path, output.output_paths.values())}
    for name, source in sources.items():
        with atomic(folder / name) as copy:
            shutil.copyfile(source, copy)
    copied_paths = {name: str(folder / Path(path).name) for name, path in output.output_paths.items()}
    copied = replace(output, output_paths=copied_paths, run_folder=folder)
    check_as_judged(copied)
    copied.save(folder / RESULT_FILE)
    if lineage := Lineage.of_run(output.run_folder):
        lineage.save(folder / LINEAGE_FILE)
    return [*sources, RESULT_FILE, *([LINEAGE_FILE] if lineage else [])]


def write_version(folder: Path, number: int, parent: int | None, output: RLTrainingOutput) -> None:
    """The folder appears whole or not at all."""
    evaluation, verdict = output.evaluation, output.validation_result
    with atomic(folder) as partial:
        files = copy_results(output, partial)
        version = Version(
            version=number,
            created=now().isoformat(),
            workflow_id=output.workflow_id,
            parent=parent,
            period=output.recurring_period,
            data_fingerprint=output.setup_data.log.fingerprint if output.setup_data else None,
            modules={name: Path(path).name for name, path in output.output_paths.items()},
            checksums={name: checksum(partial / name) for name in files},
            checks=verdict.checks if verdict else [],
            validators=verdict.validators if verdict else [],
            earlier_refusals=verdict.earlier_refusals if verdict else [],
            value=evaluation.estimates[evaluation.primary] if evaluation else None,
            lift=evaluation.lift if evaluation else None,
            baseline_lift=evaluation.lifts.get("baseline") if evaluation else None,
        )
        _seal(version, partial)


def copy_version(version: Version, folder: Path, number: int, parent: int | None) -> None:
    """From another registry, whose numbers are its own."""
    with atomic(folder) as partial:
        version.copy_files(partial)
        _seal(replace(version, version=number, parent=parent), partial)


def _seal(version: Version, folder: Path) -> None:
    version.save(folder / VERSION_FILE)
    for path in (folder / name for name in (*version.checksums, VERSION_FILE)):
        path.chmod(path.stat().st_mode & ~_WRITABLE)

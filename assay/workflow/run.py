"""A run, as its stages see it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from assay.core.errors import ConfigError, DataError
from assay.core.files.run_files import EXPORTED_FILE, RESULT_FILE, RUN_FILE, SETUP_FILE
from assay.core.results.output import RLTrainingOutput
from assay.data.prepare.request import Window
from assay.data.setup import PreparedLog, SetupData
from assay.features.normalization import NormalizationData
from assay.workflow.config import RunConfig
from assay.workflow.run_folder.run_record import RunRecord


@dataclass(frozen=True, kw_only=True)
class RunInputs:
    """What a caller hands a run beside its config."""

    setup_data: SetupData | None = None
    saved_setup_data: SetupData | None = None
    normalization_data_map: Mapping[str, NormalizationData] | None = None
    named_model_ids: Mapping[str, object] | None = None
    window: Window | None = None
    recurring_period: datetime | None = None
    fold_log: PreparedLog | None = None
    """For a fold: its splits of the rows that were prepared for all."""
    repeats: Path | None = None
    """The folder of a version that is trained again. It stands for the live one, and names a sweep's winner."""

    def __post_init__(self) -> None:
        if self.setup_data and self.normalization_data_map is not None:
            raise ConfigError("setup_data and normalization_data_map each give the features. Pass one of them.")

    def window_of(self, log: PreparedLog) -> Window | None:
        """What prepares `log` again: its outcomes are those that had come by then, though the tables have grown."""
        if self.window or log.summary.outcomes is None:
            return self.window
        return Window(None, datetime.fromisoformat(log.summary.outcomes.until))

    @property
    def features(self) -> Mapping[str, NormalizationData] | None:
        """Saved features replace those of `setup_data`, and given ones replace saved ones, key by key."""
        saved = self.saved_setup_data or self.setup_data
        if saved is None:
            return self.normalization_data_map
        return {**saved.normalization_data_map, **(self.normalization_data_map or {})}


@dataclass(frozen=True)
class Run:
    config: RunConfig
    inputs: RunInputs
    folder: Path
    record: RunRecord

    def has(self, file: str | Path) -> bool:
        return (self.folder / file).exists()


def load_run(folder: str | os.PathLike[str]) -> RLTrainingOutput:
    """The output of the run in a folder, wherever that has been moved. A published version's folder opens too.

    A policy that was exported and never judged has no `evaluation` and no `validation_result`.
    """
    path = Path(folder).expanduser().resolve()  # once, since a registry's `live` link can move at any time
    for name in (RESULT_FILE, EXPORTED_FILE):
        if (path / name).is_file():
            return load_output(path / name)
    if (path / RUN_FILE).is_file():
        raise DataError(f"The run in {folder} has no policy yet. Finish it with --out {folder} --resume.")
    if not path.exists():
        raise DataError(f"There is no folder {folder}.")
    near = [
        file.parent for file in (path.parent / RESULT_FILE, *sorted(path.glob(f"*/{RESULT_FILE}"))) if file.exists()
    ]
    example = f", such as {near[-1]}" if near else ""
    raise DataError(f"{folder} is no run's folder. Name one that holds a {RESULT_FILE}{example}.")


def load_output(path: Path) -> RLTrainingOutput:
    return with_setup(RLTrainingOutput.load(path))


def with_setup(output: RLTrainingOutput) -> RLTrainingOutput:
    """An output that was loaded from its file has none."""
    return replace(output, setup_data=output.setup_data or SetupData.load(output.run_folder / SETUP_FILE))

"""A config with a schedule, and where its history and run folders are."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from assay.core.errors import AssayError, ConfigError
from assay.publishers.file_system import first_registry
from assay.registry.history import PERIOD_NAMES, History, period_name
from assay.registry.registry import Registry
from assay.workflow import folder as folders
from assay.workflow.config import RunConfig, load_run_config
from assay.workflow.recurring.timetable import Timetable
from assay.workflow.recurring_options import RecurringOptions


@dataclass(frozen=True)
class Job:
    config: RunConfig
    options: RecurringOptions
    runs: Path
    registry: Registry | None

    @classmethod
    def load(cls, path: Path, settings: Iterable[str] = ()) -> Self:
        config = load_run_config(path, settings)
        options, registry = config.recurring, first_registry(config.publisher)
        if options is None:
            raise ConfigError(f'{path} has no schedule. Add recurring: {{schedule: "0 3 * * *", reward_delay: 24h}}.')
        if options.warm_start and registry is None:
            raise ConfigError("recurring.warm_start starts from the live version, so it needs a FileSystemPublisher.")
        if options.window and config.input_table_spec.split_by_time:
            raise ConfigError(
                "input_table_spec.split_by_time has fixed dates, which recurring.window would slide past. Remove one."
            )
        runs = Path(options.path) if options.path else path.absolute().parent / "runs" / path.stem
        return cls(config, options, runs, registry)

    @property
    def timetable(self) -> Timetable:
        return Timetable(self.options.schedule, self.options.timezone)

    @property
    def history(self) -> History:
        """It is in the registry, which is the one folder that all machines running the job must share."""
        return History((self.registry.folder if self.registry else self.runs) / "periods")

    def run_folder(self, period: datetime) -> Path:
        return self.runs / period_name(period)

    def remove_old_runs(self, current: datetime) -> None:
        for folder in sorted(self.runs.glob(PERIOD_NAMES))[: -self.options.keep_runs]:
            if folder != self.run_folder(current):
                with suppress(AssayError):  # one that is in use, or whose record is damaged, stays
                    folders.discard(folder)

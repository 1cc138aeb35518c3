"""A config with a schedule, and where its history and run folders are."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Self

from assay.core.config.base import dump_redacted, parse
from assay.core.config.fields import Location
from assay.core.config.yaml_file import read_config_file
from assay.core.errors import AssayError, ConfigError
from assay.core.files.run_files import RUN_FILE
from assay.data.prepare.request import Window
from assay.publishers.base import Publisher
from assay.publishers.file_system import FileSystemPublisher, first_registry, registry_publishers
from assay.publishers.switching import restore
from assay.publishers.union import publishers_of
from assay.registry.damage import Damaged, read_record, reading
from assay.registry.history import PERIOD_NAMES, History, period_name
from assay.registry.owner import OWNER_FILE, Owner
from assay.registry.ownership import check_owner, claim_name
from assay.registry.registry import Registry
from assay.workflow.config import RunConfig, load_run_config
from assay.workflow.recurring.options import RecurringOptions
from assay.workflow.recurring.timetable import Timetable
from assay.workflow.run_folder import folder as folders


@dataclass(frozen=True)
class RecurringJob:
    config: RunConfig
    options: RecurringOptions
    runs: Path
    registry: Registry | None
    config_file: Path

    @classmethod
    def load(cls, path: Path, settings: Iterable[str] = ()) -> Self:
        config = load_run_config(path, settings)
        options, registry = config.recurring, first_registry(config.publisher)
        if options is None:
            raise _no_schedule(path)
        if options.warm_start and registry is None:
            raise ConfigError(
                "recurring.warm_start starts from the live version, so it needs a FileSystemPublisher or MLflow."
            )
        if options.on_harm == "rollback" and registry is None:
            raise ConfigError("recurring.on_harm: rollback withdraws a version, so it needs a registry to publish to.")
        if options.window and config.input_table_spec.split_by_time:
            raise ConfigError(
                "input_table_spec.split_by_time has fixed dates, which recurring.window would slide past. Remove one."
            )
        return cls(config, options, _runs_folder(path, options.path), registry, Path(os.path.abspath(path)))

    @property
    def name(self) -> str:
        return self.registry.name if self.registry else self.runs.name

    @property
    def timetable(self) -> Timetable:
        return Timetable(self.options.schedule, self.options.timezone)

    @property
    def history(self) -> History:
        return _history(self.config.publisher, self.runs)

    def window_of(self, period: datetime) -> Window | None:
        return self.options.window_of(period, self.config.input_table_spec.outcomes)

    def claim_folders(self) -> None:
        """Refuse a model name or a runs folder that is another job's, whose periods would pass for this one's."""
        restore(self.config.publisher)
        config, record = dump_redacted(self.config), self.runs / OWNER_FILE
        publisher = next(iter(registry_publishers(self.config.publisher)), None)
        user = Owner.of(config, str(self.config_file), self.runs, None)
        if publisher:
            claimant = Owner.of(config, publisher.job, publisher.registry.folder, None)
            user = replace(user, id=check_owner(publisher.registry, claimant).id)
        with suppress(Damaged):
            last = read_record(Owner, record)
            if last.id != user.id and not last.has_config_of(user) and os.path.exists(last.config_file or ""):
                raise ConfigError(
                    f"{self.runs} holds the runs of another job, {last.config_file}. Give this one a recurring.path "
                    f"of its own or, if that job no longer uses the folder, remove {record}."
                )
        if publisher:
            claim_name(publisher.registry, replace(claimant, id=user.id))
        user.save(record)

    def run_folder(self, period: datetime) -> Path:
        return self.runs / period_name(period)

    def remove_old_runs(self, current: datetime) -> None:
        """Only a folder that holds a run counts, and the one that `warmstart_path` names stays."""
        held = sorted(record.parent for record in self.runs.glob(f"{PERIOD_NAMES}/{RUN_FILE}"))
        warm_start = Path(self.config.warmstart_path or self.runs).resolve()
        for folder in held[: -self.options.keep_runs]:
            if not (
                folder == self.run_folder(current) or folder.is_symlink() or warm_start.is_relative_to(folder.resolve())
            ):
                with suppress(AssayError, OSError), reading(folder):  # one that is in use, or damaged, stays
                    folders.discard(folder)


def history_of_config(path: Path, settings: Iterable[str] = ()) -> History:
    """Only the keys that say where it is are checked, so that it can be read whatever state the rest is in."""
    values = read_config_file(path, settings)
    if not isinstance(recurring := values.get("recurring"), dict):
        raise _no_schedule(path)
    runs = parse(Location | None, recurring.get("path"), key="recurring.path", folder=path.absolute().parent)
    return _history(publishers_of(values, path), _runs_folder(path, runs))


def _history(publishers: Sequence[Publisher], runs: Path) -> History:
    """It is in the registry, which is the one folder that all machines running the job must share."""
    registry = first_registry([each for each in publishers if isinstance(each, FileSystemPublisher)])
    return History((registry.folder if registry else runs) / "periods")


def _runs_folder(config_file: Path, stated: str | None) -> Path:
    return Path(stated) if stated else config_file.absolute().parent / "runs" / config_file.stem


def _no_schedule(path: Path) -> ConfigError:
    return ConfigError(f'{path} has no schedule. Add recurring: {{schedule: "0 3 * * *", reward_delay: 24h}}.')

"""Starting a run in a folder, or taking up the one that is there."""

import json
import reprlib
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from assay.core.config import Config, Member, default_of, dump
from assay.core.config_file import read_config_file, write_config_file
from assay.core.errors import ConfigError
from assay.core.run_files import CONFIG_FILE, RUN_FILE, SETUP_FILE
from assay.data.setup import SetupData
from assay.workflow import folder as folders
from assay.workflow.config import RunConfig
from assay.workflow.preparation import Given, table_fingerprint
from assay.workflow.run_record import RunRecord

# A table is known by its fingerprint, so it may move. The rest change neither the policy nor its estimates.
_MAY_CHANGE = (
    "num_epochs",
    "input_table_spec.table_name",
    "input_table_spec.eval_table",
    "input_table_spec.test_table",
    "resource_options.memory",
    "publisher",
    "recurring",
)


class CannotResume(ConfigError):
    """The run in a folder began with another config or table."""


def begin(config: RunConfig, given: Given, folder: Path, *, resume: bool, reset: bool) -> RunRecord:
    """The record of the run that goes on in `folder`, which the caller holds."""
    if resume and reset:
        raise ConfigError("--resume keeps a run and --reset removes it. Give one of them.")
    if not (resume or reset) and ((folder / RUN_FILE).exists() or folders.fold_folders(folder)):
        raise ConfigError(
            f"{folder} holds a run already. Go on with --resume, start over with --reset, or give another --out."
        )
    record = RunRecord.new(config, given.named_model_ids)
    if resume and (folder / RUN_FILE).exists() and (folder / CONFIG_FILE).exists():
        return _take_up(config, given, folder, record)
    if config.warmstart_path and Path(config.warmstart_path).resolve().is_relative_to(folder.resolve()):
        raise ConfigError(f"warmstart_path is in {folder}, where this run would replace it. Give another --out.")
    if reset:
        folders.clear_folds(folder)
    folders.clear(folder)
    folders.refuse_foreign_files(folder, record)
    _write(config, record, folder)
    return record


def _take_up(config: RunConfig, given: Given, folder: Path, fresh: RunRecord) -> RunRecord:
    record = RunRecord.load(folder / RUN_FILE)
    earlier = json.loads(record.config_json) if record.config_json else read_config_file(folder / CONFIG_FILE)
    remedy = f"Start over with --reset, or warm start from this run in another --out: --set warmstart_path={folder}"
    changes = list(_changes(_with_newer_keys(earlier, config), dump(config)))
    epochs, earlier_epochs = (
        count or config.model.default_epochs for count in (config.num_epochs, earlier["num_epochs"])
    )
    if epochs < earlier_epochs:
        changes.append(f"  num_epochs: was {earlier_epochs}, is {epochs}; it may only grow")
    if changes:
        headline = f"The run in {folder} can't resume, since its config changed:"
        raise CannotResume("\n".join([headline, *changes, remedy]))
    if (folder / SETUP_FILE).exists():
        log = SetupData.load(folder / SETUP_FILE).log
        if log.fingerprint != table_fingerprint(config, given):
            raise CannotResume(
                f"The run in {folder} can't resume, since the table changed: "
                f"it no longer holds just the {log.summary.rows:,} rows that the run began with.\n{remedy}"
            )
    if epochs == earlier_epochs:
        write_config_file(folder / CONFIG_FILE, dump(config))
        return record
    # More epochs make another policy, with ids and a verdict of its own.
    folders.clear_policy(folder, record)
    _write(config, fresh, folder)
    return fresh


def _write(config: RunConfig, record: RunRecord, folder: Path) -> None:
    record.save(folder / RUN_FILE)
    write_config_file(folder / CONFIG_FILE, dump(config))


def _with_newer_keys(earlier: Any, now: object) -> Any:
    """A key that was added since the run began counts as having had its default."""
    if isinstance(now, tuple) and isinstance(earlier, list) and len(now) == len(earlier):
        return list(map(_with_newer_keys, earlier, now))
    if not (isinstance(now, Config) and isinstance(earlier, Mapping)):
        return earlier
    stored = earlier.get(now.tag) if isinstance(now, Member) else earlier
    if stored is None:
        return earlier
    defaults = {field.name: dump(default_of(field)) for field in fields(now)}
    filled = defaults | {key: _with_newer_keys(value, getattr(now, key, None)) for key, value in stored.items()}
    return {now.tag: filled} if isinstance(now, Member) else filled


def _changes(earlier: Any, now: Any, path: str = "") -> Iterator[str]:
    if path in _MAY_CHANGE:
        return
    if isinstance(earlier, Mapping) and isinstance(now, Mapping) and earlier.keys() == now.keys():
        for key in earlier:
            yield from _changes(earlier[key], now[key], f"{path}.{key}" if path else key)
    elif earlier != now:
        yield f"  {path}: was {reprlib.repr(earlier)}, is {reprlib.repr(now)}"

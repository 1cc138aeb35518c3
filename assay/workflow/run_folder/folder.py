"""The run folder: who may write to it, and what Assay keeps there."""

import errno
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from assay.core.errors import AssayError, ConfigError
from assay.core.files.atomic import PARTIAL_PREFIX, remove
from assay.core.files.layout import Layout, layout_of, obstacles, own_files, remove_own
from assay.core.files.locations import refuse_address
from assay.core.files.locks import LEASE_FILE, LOCK_FILE, FolderLock
from assay.core.files.run_files import (
    CONFIG_FILE,
    EXPLANATION_FILE,
    EXPORTED_FILE,
    FOLDS,
    REPORT_FILE,
    RESULT_FILE,
    RUN_FILE,
    SETUP_FILE,
    SPLITS,
    STORED_ITEMS,
)
from assay.training.layout import TRAINING
from assay.tuning.layout import SWEEP_STATE, sweep_layout
from assay.workflow.run_folder.run_record import RunRecord

REPLACED = ".replaced-run"
"""Holds the run that `--reset` replaces, until the new one is known to be valid."""
MOVING = f"{REPLACED}.moving"
"""Its name while the run is partly here and partly there. After a kill, that is moved back."""
DOOMED = f"{REPLACED}.doomed"
ROWS = "rows"
_PART = r"part-\d+(-[\da-f-]{36}[-.]c\d+)?(\.[a-z\d]+)?\.parquet|_SUCCESS"
STORED_ROWS: Layout = {SPLITS: {ROWS: {rf"{STORED_ITEMS}|{_PART}|\.({_PART})\.crc": None}}}

_FROM_THE_POLICY = (RESULT_FILE, EXPORTED_FILE, REPORT_FILE, EXPLANATION_FILE)
_FOLD_NAME = r"outer\d+_inner\d+"
_MOST_NAMED = 5

Folder = str | os.PathLike[str] | None


def choose(out: Folder, resume: bool) -> Path:
    if out is None and resume:
        raise ConfigError("--resume needs --out, the folder of the run to go on with.")
    refuse_address(Path(out or ""))
    return new_name() if out is None else Path(out).expanduser().absolute()


def new_name(label: str = "") -> Path:
    """A folder under `runs/` that no other run has."""
    return Path("runs", f"{label}{datetime.now():%Y-%m-%d_%H%M%S}_{secrets.token_hex(2)}").absolute()


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Keep other processes out of the folder."""
    if folder.exists() and not folder.is_dir():
        raise ConfigError(f"{folder} is a file. Give --out a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / LOCK_FILE
    if path.is_symlink() or path.is_dir() or (path.exists() and path.stat().st_size):  # locking empties the file
        raise _in_the_way([path], folder)
    with FolderLock(folder).held(wait=False) as is_ours:
        if not is_ours:
            raise ConfigError(f"Another process is running in {folder}. Wait for it, or give another --out.")
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise AssayError(
                f"The disk is full ({error.strerror}). Make room, then go on with --out {folder} --resume."
            ) from None


def run_layout(record: RunRecord) -> Layout:
    """All that the run writes, but for its record and its folds."""
    sweep = sweep_layout(record.experiment_name) if record.experiment_name else {}
    return {**layout_of(CONFIG_FILE, SETUP_FILE), **STORED_ROWS, **TRAINING, **sweep, **_policy_layout(record)}


def stored_layout(folder: Path) -> Layout:
    """Of the run that is in the folder, with its folds."""
    folds = {re.escape(fold.name): {**stored_layout(fold), **layout_of(LOCK_FILE)} for fold in fold_folders(folder)}
    own = {**run_layout(RunRecord.load(folder / RUN_FILE)), **layout_of(RUN_FILE)} if has_record(folder) else {}
    return {**own, FOLDS: folds} if folds else own


def has_record(folder: Path) -> bool:
    return (folder / RUN_FILE).exists()


def refuse_foreign_files(folder: Path, record: RunRecord) -> None:
    """A folder without a run may hold anything but what a run would overwrite, write through or take for its own."""
    layout = {**run_layout(record), **layout_of(RUN_FILE)}
    if record.experiment_name:
        layout |= SWEEP_STATE  # an experiment whose name is taken gets another
    taken = [*own_files(folder, layout), *obstacles(folder, layout), *(folder / SPLITS / ROWS).glob("*.parquet")]
    if taken := [path for path in dict.fromkeys(taken) if not path.name.startswith(PARTIAL_PREFIX)]:
        raise _in_the_way(taken, folder)


def remove_partial_files(folder: Path, record: RunRecord) -> None:
    """What a kill left half written."""
    for path in list(own_files(folder, {**run_layout(record), **layout_of(RUN_FILE)})):
        if path.name.startswith(PARTIAL_PREFIX):
            remove(path)


def clear_policy(folder: Path, record: RunRecord) -> None:
    """Remove the exported policy and all that was concluded from it. The conclusions go first."""
    remove_own(folder, layout_of(*_FROM_THE_POLICY))
    remove_own(folder, _policy_layout(record))


def clear(folder: Path) -> None:
    """Remove what the run wrote, but for its folds. The record goes last, so that this can be done again."""
    if has_record(folder):
        record = RunRecord.load(folder / RUN_FILE)
        clear_policy(folder, record)
        remove_own(folder, run_layout(record))
        remove(folder / RUN_FILE)


def fold_folders(folder: Path) -> list[Path]:
    found = [] if (folder / FOLDS).is_symlink() else sorted((folder / FOLDS).glob("*"))
    return [
        fold for fold in found if re.fullmatch(_FOLD_NAME, fold.name) and has_record(fold) and not fold.is_symlink()
    ]


def refuse_linked_folds(folder: Path) -> None:
    """A new run would take up whatever they lead to."""
    if links := list(obstacles(folder, {FOLDS: {_FOLD_NAME: {}}})):
        raise _in_the_way(links, folder)


def clear_folds(folder: Path) -> None:
    for fold in fold_folders(folder):
        discard(fold)
    _remove_if_empty(folder / FOLDS)


def discard(folder: Path) -> None:
    """Remove a run with its folds, and its folder unless something else is in there."""
    if folder.is_symlink() or not (has_record(folder) or fold_folders(folder) or is_unused(folder)):
        return
    with hold(folder):
        for earlier in (REPLACED, MOVING, DOOMED):
            remove(folder / earlier)
        clear_folds(folder)
        clear(folder)
    remove(folder / LOCK_FILE)
    _remove_if_empty(folder)


def is_unused(folder: Path) -> bool:
    return folder.is_dir() and all(path.name in (LOCK_FILE, LEASE_FILE) for path in folder.iterdir())


def _policy_layout(record: RunRecord) -> Layout:
    return layout_of(*_FROM_THE_POLICY, *record.policy_files)


def _in_the_way(paths: list[Path], folder: Path) -> ConfigError:
    names = ", ".join(str(path.relative_to(folder)) for path in paths[:_MOST_NAMED])
    return ConfigError(
        f"A run would overwrite {names} in {folder}, which no run wrote. Move that away, or give another --out."
    )


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()

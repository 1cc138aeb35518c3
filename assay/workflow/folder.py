"""The run folder: who may write to it, and what Assay keeps there."""

import errno
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from assay.core.errors import AssayError, ConfigError
from assay.core.files import PARTIAL_PREFIX, remove
from assay.core.run_files import (
    CONFIG_FILE,
    EXPLANATION_FILE,
    EXPORTED_FILE,
    FOLDS,
    METRICS_FILE,
    PREDICTIONS,
    REPORT_FILE,
    RESULT_FILE,
    RUN_FILE,
    SETUP_FILE,
    SPLITS,
)
from assay.workflow.run_record import RunRecord

_LOCK_FILE = ".lock"
_FROM_THE_POLICY = (RESULT_FILE, EXPORTED_FILE, REPORT_FILE, EXPLANATION_FILE)
_UP_TO_THE_POLICY = (CONFIG_FILE, SETUP_FILE, SPLITS, METRICS_FILE, "training", "tensorboard", "sweep")


def new_name(label: str = "") -> Path:
    """A folder under `runs/` that no other run has."""
    return Path("runs", f"{label}{datetime.now():%Y-%m-%d_%H%M%S}_{secrets.token_hex(2)}").absolute()


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Keep other processes out of the folder. The system lets go of the lock if this one dies."""
    if folder.exists() and not folder.is_dir():
        raise ConfigError(f"{folder} is a file. Give --out a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_FILE, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise ConfigError(f"Another process is running in {folder}. Wait for it, or give another --out.") from None
    try:
        for partial in list(folder.glob(f"{PARTIAL_PREFIX}*")):
            remove(partial)
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise AssayError(
            f"The disk is full ({error.strerror}). Make room, then go on with --out {folder} --resume."
        ) from None
    finally:
        lock.release()


def refuse_foreign_files(folder: Path, record: RunRecord) -> None:
    """A folder without a run may hold anything but a file that a run would overwrite."""
    names = (*_UP_TO_THE_POLICY, *_FROM_THE_POLICY, *record.policy_files)
    taken = [name for name in names if (folder / name).exists()]
    if taken:
        raise ConfigError(
            f"A run would overwrite {', '.join(taken)} in {folder}, which no run wrote. Give another --out."
        )


def clear_policy(folder: Path, record: RunRecord) -> None:
    """Remove the exported policy and all that was concluded from it."""
    for name in (*_FROM_THE_POLICY, *record.policy_files):
        remove(folder / name)


def clear(folder: Path) -> None:
    """Remove what Assay wrote, and nothing else. The record goes last, so that this can be done again."""
    if (folder / RUN_FILE).exists():
        clear_policy(folder, RunRecord.load(folder / RUN_FILE))
        for name in (*_UP_TO_THE_POLICY, RUN_FILE):
            remove(folder / name)
        _remove_if_empty(folder / PREDICTIONS)


def remove_if_unused(folder: Path) -> None:
    """For a folder that no other process knows the name of."""
    if all(path.name == _LOCK_FILE for path in folder.glob("*")):
        remove(folder)


def fold_folders(folder: Path) -> list[Path]:
    return sorted(record.parent for record in (folder / FOLDS).glob(f"*/{RUN_FILE}"))


def clear_folds(folder: Path) -> None:
    for fold in fold_folders(folder):
        discard(fold)
    _remove_if_empty(folder / FOLDS)


def discard(folder: Path) -> None:
    """Remove a run with its folds, and its folder unless something else is in there."""
    with hold(folder):
        clear_folds(folder)
        clear(folder)
    remove(folder / _LOCK_FILE)
    _remove_if_empty(folder)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()

"""Whether a run's weights can start a manager, which is known without loading them, and so without torch."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

from assay.core.errors import ConfigError, DataError
from assay.core.files.run_files import BEST_WEIGHTS_FILE
from assay.core.records import check_format_version

COLD_START = "or remove warmstart_path to train from scratch."


class _WithoutTensors(pickle.Unpickler):
    """Reads the plain values of a file of `torch.save`, and None for each tensor. It imports and calls nothing."""

    def find_class(self, module: str, name: str) -> Any:
        return lambda *_: None

    def persistent_load(self, pid: object) -> None:
        return None


def require_same_manager(source: Path, manager: str) -> None:
    path = source / BEST_WEIGHTS_FILE
    try:
        with zipfile.ZipFile(path) as archive:
            [index] = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            stored = _WithoutTensors(archive.open(index)).load()
    except Exception as error:
        raise unreadable(path, error) from None
    check_format_version(stored, str(path))
    if stored["manager"] != manager:
        raise ConfigError(f"The run in {source} trained {stored['manager']}, not {manager}. Use that one, {COLD_START}")


def unreadable(checkpoint: Path, error: Exception) -> DataError:
    """Stray bytes can make an unpickler raise anything."""
    cause = error.strerror if isinstance(error, FileNotFoundError | PermissionError) else "it is damaged"
    return DataError(f"The checkpoint {checkpoint} can't be read ({cause}). Restore it, or train again.")

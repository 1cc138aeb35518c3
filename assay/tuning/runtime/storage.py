"""The folder or URI that Ray writes its own files to, which others may share."""

from pathlib import Path, PurePosixPath

from pyarrow import fs

from assay.core.errors import ConfigError
from assay.core.files.layout import Layout, holds, remove_own
from assay.core.files.locations import below
from assay.tuning.layout import RAYS_EXPERIMENT
from assay.tuning.options import TuningOptions
from assay.tuning.state import SweepState


def fresh_storage(options: TuningOptions, state: SweepState) -> tuple[str, str]:
    """Ray's `storage_path`, and the name of a folder in it. An earlier attempt's files go, since this one replays."""
    if not options.storage_path:
        remove_own(state.home / "ray", RAYS_EXPERIMENT)
        return str(state.home.absolute()), "ray"
    name = f"{state.home.name}-{state.sweep_id}"
    try:
        system, root = _file_system(options.storage_path)
        storage_path = root if isinstance(system, fs.LocalFileSystem) else options.storage_path
        system.create_dir(f"{root.rstrip('/')}/{name}")
        remove_stored(below(storage_path, name), RAYS_EXPERIMENT)
    except (OSError, ValueError) as error:
        raise ConfigError(f"tuning.storage_path can't be written to ({error}). Name another place.") from None
    return storage_path, name


def remove_stored(location: str, layout: Layout) -> None:
    system, folder = _file_system(location)
    if isinstance(system, fs.LocalFileSystem):  # Arrow would follow links
        remove_own(Path(folder), layout)
        return
    for found in system.get_file_info(fs.FileSelector(folder, recursive=True)):
        if found.is_file and holds(layout, PurePosixPath(found.path).relative_to(folder).parts):
            system.delete_file(found.path)


def _file_system(location: str) -> tuple[fs.FileSystem, str]:
    return fs.FileSystem.from_uri(location) if "://" in location else (fs.LocalFileSystem(), location)

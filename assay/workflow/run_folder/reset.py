"""`--reset`: the earlier run steps aside, and comes back whole if the new one is refused."""

import shutil
from contextlib import ExitStack
from pathlib import Path

from assay.core.files.atomic import remove
from assay.core.files.layout import own_files, remove_empty_folders
from assay.core.files.run_files import SETUP_FILE
from assay.workflow.run_folder import folder as folders
from assay.workflow.run_folder.folder import DOOMED, MOVING, REPLACED


def set_aside(folder: Path) -> None:
    layout = folders.stored_layout(folder)
    with ExitStack() as stack:
        for fold in folders.fold_folders(folder):
            stack.enter_context(folders.hold(fold))
            drop_earlier(fold)
        drop_earlier(folder)
        _move(list(own_files(folder, layout)), folder, folder / MOVING)
    remove_empty_folders(folder, layout)
    if (folder / MOVING).exists():
        (folder / MOVING).rename(folder / REPLACED)


def is_set_aside(folder: Path) -> bool:
    return (folder / REPLACED).is_dir()


def bring_back(folder: Path) -> None:
    """Remove the new run, and put the earlier one where it was."""
    if is_set_aside(folder):
        folders.clear_folds(folder)
        folders.clear(folder)
        (folder / REPLACED).rename(folder / MOVING)
    moving = folder / MOVING
    _move([path for path in sorted(moving.rglob("*")) if path.is_file()], moving, folder)
    remove(moving)


def drop_earlier(folder: Path) -> None:
    if is_set_aside(folder):
        (folder / REPLACED).rename(folder / DOOMED)
    remove(folder / DOOMED)


def recover(folder: Path) -> None:
    """After any accident: a new run that hasn't got its rows yet gives way to the earlier one."""
    remove(folder / DOOMED)
    has_rows = any((run / SETUP_FILE).exists() for run in (folder, *folders.fold_folders(folder)))
    if not (is_set_aside(folder) and has_rows):
        bring_back(folder)


def _move(paths: list[Path], source: Path, target: Path) -> None:
    for path in paths:
        relative = path.relative_to(source)
        for parent in reversed(relative.parents):
            if not (target / parent).exists():
                (target / parent).mkdir()
                shutil.copymode(source / parent, target / parent)
        path.rename(target / relative)

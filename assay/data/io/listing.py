"""The files that a table's name stands for, and the columns that their folders give."""

import glob
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from assay.core.errors import DataError
from assay.core.files.atomic import PARTIAL_PREFIX
from assay.data.io.files import FORMATS, plain_suffix

_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json*"}
"""What marks the folder of a table whose own log says which of its files are current."""
_EXPORT = (
    "Export its current rows as Parquet to another folder, or read it in Spark and give the data frame or the "
    "catalog's name as table_name."
)
_OF_WRITERS = ("_temporary", "_delta_log", "_change_data")
_NULL_PARTITIONS = ("", "NULL", "__HIVE_DEFAULT_PARTITION__")


@dataclass(frozen=True)
class File:
    name: str
    """A path or a URI; empty for a table that is no file."""
    partitions: dict[str, str | None] = field(default_factory=dict)


def list_files(name: str) -> list[Path]:
    """The data files at a path, below a folder, or matching a glob. One that links lead to twice counts once."""
    matches = [Path(name)] if Path(name).exists() else list(_matching(name))
    found = [file for match in matches for file in (_below(match, set()) if match.is_dir() else [match])]
    if not found:
        raise DataError(f"There is no table at {name}. Name a file, such as Parquet or CSV, a folder or a glob.")
    targets = {file: Path(os.path.realpath(file)) for file in found}
    for file, target in targets.items():
        if not target.exists():
            raise DataError(f"{file} is a link to {target}, which is not there. Mend the link, or remove it.")
    refuse_table_formats(map(str, [*found, *targets.values()]), lambda folder, log: any(Path(folder).glob(log)))
    # Of a file's names, one with partitions is kept, and then one without links.
    ranked = sorted(found, key=lambda file: (str(file).count("="), _is_direct(file, name), file))
    if filled := sorted(file for file in {targets[file]: file for file in ranked}.values() if file.stat().st_size):
        return filled
    raise DataError(f"{name} is empty. A table needs named columns and a row for each decision.")


def skipped_files(name: str, read: Sequence[File]) -> list[Path]:
    """Those below a folder that were left out for their names, and have the format of those that were `read`."""
    formats = {FORMATS.get(plain_suffix(Path(file.name))) for file in read} - {None}
    found = []
    for folder, below, names in os.walk(name):
        below[:] = [each for each in below if not (each.startswith(".") or each in _OF_WRITERS)]
        for file in (Path(folder, each) for each in names if not each.startswith(("._", "~$", PARTIAL_PREFIX))):
            is_skipped = any(map(is_bookkeeping, file.relative_to(name).parts))
            with suppress(FileNotFoundError):  # a writer's hidden file may have got its final name since
                if is_skipped and FORMATS.get(plain_suffix(file)) in formats and file.is_file() and file.stat().st_size:
                    found.append(file)
    return sorted(found)


def refuse_table_formats(files: Iterable[str], holds: Callable[[str, str], bool]) -> None:
    """`holds` says whether a folder has something that matches a glob."""
    folders = {file.rpartition("/")[0] for file in files if FORMATS.get(plain_suffix(Path(file))) != "csv"}
    above = {folder[: end.start()] for folder in folders for end in re.finditer(r"(?<=[^/:])(/|$)", folder)}
    for folder, (kind, log) in itertools.product(sorted(above), _LOGS.items()):
        if holds(folder, log):
            remedy = "Name that folder itself, and choose rows with row_filter." if kind == "Delta" else _EXPORT
            raise DataError(
                f"{folder} is a table in {kind} format, whose files also hold rows that were deleted or replaced. "
                f"{remedy}"
            )


def with_partitions(name: str, files: Sequence[str]) -> list[File]:
    """Folders such as `day=3` count below the table's own, and above it as far as each is of that form."""
    named = name.rstrip("/")
    is_literal = any(file == named or file.startswith(f"{named}/") for file in files)
    fixed = named if is_literal else re.split(r"/[^/]*[*?[{]", named)[0]
    root = fixed.split("/")[:-1] if fixed in files else fixed.split("/")
    depth = len(list(itertools.dropwhile(lambda folder: "=" in folder, reversed(root))))
    return [File(file, _partitions(file.split("/")[depth:-1])) for file in files]


def stamp(file: Path) -> tuple[int, ...] | None:
    """It changes when the file is replaced, written to or removed."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _partitions(folders: Iterable[str]) -> dict[str, str | None]:
    pairs = [folder.split("=", 1) for folder in folders if "=" in folder[1:]]
    return {unquote(key): None if value in _NULL_PARTITIONS else unquote(value) for key, value in pairs}


def _matching(pattern: str) -> Iterator[Path]:
    """A wildcard takes in no folder of a writer's bookkeeping, such as `_temporary`."""
    for match in map(Path, glob.glob(pattern, recursive=True)):
        folders = match.parts if match.is_dir() else match.parts[:-1]
        if not any(map(is_bookkeeping, set(folders) - set(Path(pattern).parts))):
            yield match


def _below(folder: Path, outer: set[Path]) -> Iterator[Path]:
    """`outer` holds the folders that this one was reached through, to which a link may lead back."""
    if (real := folder.resolve()) in outer:
        return
    try:
        paths = [path for path in folder.iterdir() if not is_bookkeeping(path.name)]
    except PermissionError:
        raise DataError(f"{folder} is part of the table, and can't be read. Change its permissions.") from None
    for path in paths:
        if path.is_dir():
            yield from _below(path, outer | {real})
        elif path.is_file() or path.is_symlink():
            yield path


def is_bookkeeping(name: str) -> bool:
    """Such as `_SUCCESS`, or Excel's lock. A partition's name can start alike."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _is_direct(file: Path, name: str) -> bool:
    return not any(path.is_symlink() for path in (file, *file.parents) if not Path(name).is_relative_to(path))

"""The files of a table in an object store, fetched once, since preparation reads a table many times."""

import glob
import re
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from pyarrow import fs

from assay.core.errors import DataError
from assay.core.files.object_store import Bucket
from assay.data.engines.session import changed_error
from assay.data.io.listing import list_files, refuse_table_formats
from assay.data.io.segments import LAYOUT_FILE


def download_table(bucket: Bucket, folder: Path) -> None:
    """Fetch what the bucket's address stands for to `folder`, each file under its key.

    Stand-ins are laid out first, so that the rules for folders and globs on a disk choose the files.
    """
    listed = _candidates(bucket)
    if not listed:
        bucket.require()
        raise DataError(f"There is no table at {bucket.uri}/{bucket.key}. Name a file, a folder or a glob.")
    refuse_table_formats([f"{bucket.uri}/{_fixed_part(bucket.key, listed)}"], partial(_holds, bucket))
    for key, file in bucket.places(listed, folder).items():
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("xb") as stand_in:
                stand_in.write(b"\n")
        except (FileExistsError, NotADirectoryError):
            raise DataError(f"{bucket.uri}/{key} and another key are one name on a disk. Rename one.") from None
    chosen = [file.relative_to(folder).as_posix() for file in list_files(str(folder / bucket.key))]
    chosen += [key for key in listed if key == f"{bucket.key}/{LAYOUT_FILE}".lstrip("/")]
    bucket.download(chosen, folder)
    today = _candidates(bucket)
    for key in chosen:
        if today.get(key) != listed[key]:
            raise changed_error(f"{bucket.uri}/{key}")


def _candidates(bucket: Bucket) -> dict[str, tuple[int, int | None]]:
    """By key, the size and time of each file that may be the table's. Empty ones mark folders, or hold no rows."""
    if not (found := bucket.files(bucket.key)) and glob.has_magic(bucket.key):
        found = _matches(bucket, "", bucket.key.split("/"))
    return {key: (file.size, file.mtime_ns) for key, file in found.items() if file.is_file and file.size}


def _matches(bucket: Bucket, folder: str, pattern: list[str]) -> dict[str, fs.FileInfo]:
    """All below what the first wildcard matches, so that `s3://lake/2025-*` doesn't list the whole lake."""
    first, *rest = pattern
    if not glob.has_magic(first):
        return _matches(bucket, f"{folder}/{first}".lstrip("/"), rest)
    if first == "**":
        return bucket.files(folder)
    found = {key: entry for key, entry in bucket.entries(folder).items() if fnmatchcase(entry.base_name, first)}
    for key in [key for key, entry in found.items() if not entry.is_file]:
        found |= bucket.files(key)
    return found


def _fixed_part(key: str, listed: Collection[str]) -> str:
    """A file's name in the deepest folder that holds all the table. The stand-ins show what lies below that."""
    if key in listed:
        return key
    return re.split(r"[^/]*[*?[]", f"{key}/")[0].lstrip("/") + next(iter(listed)).rpartition("/")[2]


def _holds(bucket: Bucket, folder: str, pattern: str) -> bool:
    inner, _, name = pattern.partition("/")
    key = f"{folder}/{inner}".removeprefix(f"{bucket.uri}/")
    with suppress(DataError):  # it lies above what may be read
        if name:
            return any(fnmatchcase(entry.base_name, name) for entry in bucket.entries(key).values())
        return bucket.is_folder(key)
    return False

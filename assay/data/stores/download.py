"""The files of a table in an object store, fetched once, since preparation reads a table many times."""

import fnmatch
import glob
import posixpath
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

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
    # The stand-ins show what marks a folder below the one that all the files share. From there up, the store is asked.
    shared = posixpath.commonpath([posixpath.dirname(key) for key in listed])
    sample = posixpath.join(bucket.uri, shared, posixpath.basename(min(listed)))
    refuse_table_formats([sample], partial(_holds, bucket))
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
        # In one listing, since that of a single level can lack the folders that no object marks.
        fixed = re.split(r"[*?[]", bucket.key)[0]
        found = {key: file for key, file in bucket.files(fixed.rpartition("/")[0]).items() if key.startswith(fixed)}
    return {key: (file.size, file.mtime_ns) for key, file in found.items() if file.size}


def _holds(bucket: Bucket, folder: str, pattern: str) -> bool:
    inner, _, name = pattern.partition("/")
    key = f"{folder}/{inner}".removeprefix(f"{bucket.uri}/")
    with suppress(DataError):  # it lies above what may be read
        return bucket.is_folder(key) and (not name or bool(fnmatch.filter(bucket.files(key), f"*/{name}")))
    return False

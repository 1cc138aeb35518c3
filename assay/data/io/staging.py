"""The folders that hold copies of a log's rows. Only their owner can read them, and nothing else is ever removed."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from assay.core.errors import ConfigError, DataError
from assay.core.files.atomic import atomic
from assay.core.redaction import redact_setting
from assay.data.io.stored_rows import open_location

_STAGED = re.compile(r".*/assay-[0-9a-f]{32}")
_KEY = "input_table_spec.staging_path"
_READ_BY_BOTH = ("file", "s3a", "s3", "gs", "abfss", "abfs", "hdfs", "viewfs")
"""The schemes that Hadoop writes to, and Arrow reads from."""


def check_staging_path(staging_path: str | None, *, on_spark: bool) -> None:
    """Before any work: the trainer reads without Spark what the engine writes there."""
    if staging_path is None or "://" not in staging_path:
        return
    if re.search("[?#]", staging_path) or redact_setting(staging_path) != staging_path:
        raise ConfigError(
            f"{_KEY} must be a plain URI, with no ?query, #fragment or password, which Spark and "
            "the trainer would read differently. Give credentials in the environment, and in the engine's conf."
        )
    if not on_spark:
        raise ConfigError(f"DuckDB can't write to {staging_path}. Make {_KEY} a folder, or set engine: Spark.")
    if (scheme := staging_path.partition("://")[0]) not in _READ_BY_BOTH:
        raise ConfigError(
            f"{_KEY}: the trainer reads the splits without Spark, and can't read {scheme}:// addresses. Give s3a://, "
            "gs://, abfss:// or hdfs://, or a folder that every node mounts, as /Volumes/... is on Databricks."
        )
    try:
        system, path = open_location(staging_path)
        system.get_file_info(path)
    except (OSError, pa.ArrowException) as error:
        raise ConfigError(
            f"{_KEY}: the trainer can't reach {staging_path} ({error}). It doesn't see the engine's conf, so give it "
            "the server's address and credentials in the environment."
        ) from None


@contextmanager
def new_rows_folder(folder: Path, staging_path: str | None) -> Iterator[tuple[str, str]]:
    """Where to write the rows, and where they lie afterwards. After a failure nothing of them is left."""
    if staging_path is None:
        if (final := folder.absolute() / "rows").exists():
            raise DataError(f"{final} is in the way of the prepared rows. Move it, or choose another folder.")
        with atomic(final) as partial, _private(partial):
            yield str(partial), str(final)
        return
    # Runs can share a staging path, and none may replace another's rows.
    location = f"{staging_path.rstrip('/')}/assay-{uuid.uuid4().hex}"
    try:
        if "://" in (path := location.removeprefix("file://")):
            yield location, location
        else:
            with _private(Path(path)):
                yield location, location
    except BaseException:
        with suppress(OSError, pa.ArrowException):
            remove_staged(location)
        raise


def remove_staged(location: str) -> None:
    """Remove rows that were written below a staging path. Any other folder is left."""
    is_local = "://" not in (path := location.removeprefix("file://"))
    system, path = (fs.LocalFileSystem(), path) if is_local else open_location(location)
    if _STAGED.fullmatch(path):
        system.delete_dir(path)


@contextmanager
def _private(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True)
    yield
    for file in folder.iterdir():
        with suppress(PermissionError):  # a cluster's executors, or a file system without modes
            file.chmod(0o600)

"""A Delta table, or a table in an object store, as files on this machine."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from assay.core.errors import ConfigError, DataError
from assay.core.files.locations import is_in_store
from assay.core.files.object_store import Bucket
from assay.data.stores.delta import DeltaVersion, is_delta
from assay.data.stores.download import download_table


@dataclass(frozen=True)
class LocalCopy:
    name: str
    """The file, folder or glob to read."""
    root: str
    origin: str
    """What the user knows `root` as."""

    def retold(self, text: str) -> str:
        return text.replace(self.root, self.origin)


def needs_copy(table: str) -> bool:
    return is_in_store(table) or is_delta(table)


@contextmanager
def copied(table: str, folder: Path) -> Iterator[LocalCopy]:
    """The copy stays in `folder`. Errors within name the table itself."""
    if is_delta(table):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            version = DeltaVersion(table, Path(scratch))
            version.write_rows(file := folder / "rows.parquet")
        copy, bucket = LocalCopy(str(file), str(file), version.name), None
    else:
        bucket = Bucket(table)
        copy = LocalCopy(str(folder / bucket.key), str(folder), bucket.uri)
    try:
        if bucket:
            download_table(bucket, folder)
        yield copy
    except (ConfigError, DataError) as error:
        raise type(error)(copy.retold(str(error))) from None


@contextmanager
def on_disk(table: str) -> Iterator[str]:
    """The name of a table's files on this machine, until the context ends."""
    if not needs_copy(table):
        yield table
        return
    with tempfile.TemporaryDirectory(prefix="assay-") as folder, copied(table, Path(folder)) as copy:
        yield copy.name

"""Delta tables, through the `deltalake` library. `PATH@v12` names a version, as it does in Spark.

The library sees only this machine's disk. Of a table in a store it is given a copy, so that one client, with one set
of credentials, does all the talking.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from assay.core.errors import AssayError, ConfigError, DataError, needs_extra
from assay.core.files.locations import is_in_store
from assay.core.files.object_store import Bucket
from assay.data.io.frames import check_names
from assay.data.io.listing import File

_LOG = "_delta_log"
_PLAIN_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "deletionVectors", "columnMapping"}
"""Those that change nothing of what a data file means, the last two as long as they are unused."""
_BYTES_IN_A_GROUP = 2**26


def split_version(name: str) -> tuple[str, int | None]:
    found = re.fullmatch(r"(.+?)/?@v([0-9]{1,18})", name, re.DOTALL)
    return (found[1], int(found[2])) if found else (name.rstrip("/"), None)


def is_delta(name: str) -> bool:
    folder = split_version(name)[0]
    if is_in_store(folder):
        bucket = Bucket(folder)
        return bucket.is_folder(bucket.key) and bucket.is_folder(f"{bucket.key}/{_LOG}".lstrip("/"))
    return os.path.isdir(os.path.join(folder.removeprefix("file://"), _LOG))


class DeltaVersion:
    def __init__(self, name: str, scratch: Path) -> None:
        """The version that `name` states, or else the latest. What a store holds of it is copied below `scratch`."""
        self._location, wanted = split_version(name)
        if find_spec("deltalake") is None:
            raise ConfigError(needs_extra(f"The Delta table {self._location}", "delta"))
        from deltalake import DeltaTable

        self._bucket = Bucket(self._location) if is_in_store(self._location) else None
        self._folder = (scratch if self._bucket else Path(self._location.removeprefix("file://"))).resolve()
        self.name = name
        """With the version's number."""
        with self._plain_errors():
            if self._bucket:
                self._fetch(self._bucket, self._log_files(self._bucket, wanted))
            self._table = DeltaTable(self._folder, wanted)
            self.name = f"{self._location}@v{self._table.version()}"
            self._added = pa.table(self._table.get_add_actions(flatten=True))
        self._paths = [unquote(path) for path in self._added["path"].to_pylist()]
        if foreign := [path for path in self._paths if re.match(r"/|\w+:/", path)]:
            raise DataError(
                f"{self.name} is a shallow clone, whose files lie elsewhere, as {foreign[0]} does. Name the table that "
                "it was cloned from, or make a deep clone."
            )

    def write_rows(self, file: Path) -> None:
        """As one Parquet file, in the same order each time."""
        from deltalake import QueryBuilder

        if self._bucket:
            self._fetch(self._bucket, [*self._paths, *self._deletion_vector_files(self._bucket)])
        if gone := [path for path in self._paths if not (self._folder / path).is_file()]:
            raise DataError(
                f"{self.name} lacks its file {gone[0]}. VACUUM removes those of old versions: name a later one."
            )
        with self._plain_errors():
            schema = pa.schema(self._table.schema().to_arrow())
            check_names(schema.names)
            query = QueryBuilder({"datafusion.execution.target_partitions": "1"}).register("t", self._table)
            batches = pa.RecordBatchReader.from_stream(query.execute("SELECT * FROM t"))
            texts = [field.name for field in schema if pa.types.is_string(field.type)]
            with pq.ParquetWriter(file, schema, use_dictionary=texts, store_schema=False) as writer:
                for rows in _gathered(batches):
                    writer.write_table(rows.cast(schema))

    def plain_files(self) -> list[File]:
        """For a reader that knows only Parquet. Refused where those files alone would be misread."""
        needed = sorted(set(self._table.protocol().reader_features or ()) - _PLAIN_FEATURES)
        needed += ["deletion vectors"] * self._has_deletion_vectors
        if self._table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            needed.append("column mapping")
        if needed:
            raise DataError(
                f"{self.name} uses {' and '.join(needed)}, which a Spark cluster reads only with Delta's own jars. "
                "Give its catalog's name or a data frame as table_name, or use the default engine."
            )
        names = self._table.metadata().partition_columns
        values = {name: self._added[f"partition.{name}"].cast(pa.string()).to_pylist() for name in names}
        files = [
            File(f"{self._location}/{path}", {name: values[name][number] for name in names})
            for number, path in enumerate(self._paths)
        ]
        # Oldest first, since only later files may add a column.
        return [files[number] for number in self._added["modification_time"].to_numpy().argsort(kind="stable")]

    @property
    def _has_deletion_vectors(self) -> bool:
        column = "deletion_vector.cardinality"
        return column in self._added.column_names and self._added[column].null_count < len(self._added)

    def _log_files(self, bucket: Bucket, wanted: int | None) -> list[str]:
        """A log may hold a month of commits, of which those before its last checkpoint aren't needed."""
        names, first, hint = self._listed(bucket, _LOG), 0, f"{_LOG}/_last_checkpoint"
        if hint in names:
            self._fetch(bucket, [hint])
            checkpoint = json.loads((self._folder / hint).read_bytes())["version"]
            first = checkpoint if wanted is None or wanted >= checkpoint else 0
        numbers = {name: re.match(rf"{_LOG}/([0-9]{{20}})\.", name) for name in names}
        return [name for name, found in numbers.items() if (int(found[1]) >= first if found else "/_sidecars/" in name)]

    def _deletion_vector_files(self, bucket: Bucket) -> list[str]:
        names = self._listed(bucket, "") if self._has_deletion_vectors else []
        return [name for name in names if re.search(r"(^|/)deletion_vector_[^/]+\.bin$", name)]

    def _listed(self, bucket: Bucket, folder: str) -> list[str]:
        return [key.removeprefix(f"{bucket.key}/") for key in bucket.files(f"{bucket.key}/{folder}".strip("/"))]

    def _fetch(self, bucket: Bucket, names: list[str]) -> None:
        bucket.download([f"{bucket.key}/{name}".lstrip("/") for name in names], self._folder, below=bucket.key)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the library raises plain `Exception` too
            if isinstance(error, AssayError) or (isinstance(error, OSError) and error.errno):
                raise
            cause = " ".join(re.sub(r"\x1b\[[0-9;]*m", "", str(error)).split())[:500].rstrip(".")
            raise DataError(
                f"{self.name} can't be read as a Delta table: {cause.replace(str(self._folder), self._location)}. "
                "Check that this version exists and is whole, or export its rows as Parquet to another folder."
            ) from None


def _gathered(batches: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Each becomes a row group, and a table of many small files would otherwise have as many."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes) >= _BYTES_IN_A_GROUP:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    yield pa.Table.from_batches(held, batches.schema)

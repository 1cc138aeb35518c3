"""Spark as the engine. Only small results reach the driver."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql.pandas.types import to_arrow_schema

from assay.core.errors import ConfigError, DataError
from assay.data.files import FileOptions, Format, format_of, list_files, plain_suffix
from assay.data.frames import check_names, is_spark_frame, to_arrow
from assay.data.session import ROW, Session, Source, new_view_name
from assay.data.spark_dialect import to_spark

BYTES_IN_A_GROUP = 2**23
"""The trainer reads a row group at a time."""


class SparkSQLSession(Session):
    def __init__(self, spark: Any) -> None:
        self._spark = spark
        self._views: list[str] = []
        self.is_local = spark.conf.get("spark.master", "").startswith("local")

    def read(self, table: object, options: FileOptions) -> Source:
        format = None
        frame: Any
        with self.blaming("Spark can't read the table", "Check its name, and input_table_spec.file_options."):
            if not isinstance(table, str):
                frame = table if is_spark_frame(table) else self._spark.createDataFrame(to_arrow(table))
            elif "://" not in table and not Path(table).is_absolute():
                frame = self._spark.read.table(table)
            else:
                files = self._list(table)
                format = format_of([PurePosixPath(file) for file in files], options)
                frame = self._read_files(table, files, format, options)
            options.check_fits(format)
            check_names(frame.columns)
            is_text = format in ("csv", "json")
            # Dropping a view uncaches its plan, so a frame that the caller may have cached gets a plan of its own.
            numbered = frame.selectExpr("*", f"CAST(NULL AS BIGINT) AS {ROW}")
            view = self._register(numbered.persist() if is_text else numbered)
        return Source(view, frame.columns, is_text)

    def fetch(self, query: str) -> list[dict[str, Any]]:
        return [row.asDict() for row in self._sql(query).collect()]

    def define(self, query: str, *, store: bool = False) -> str:
        frame = self._sql(query)
        return self._register(frame.persist() if store else frame)

    def schema(self, view: str) -> pa.Schema:
        return to_arrow_schema(self._spark.table(view).schema, timezone="UTC")

    def digest(self, query: str) -> str:
        # Through JSON, because xxhash64 refuses maps and skips nulls.
        total = "sum(CAST(xxhash64(to_json(struct(*))) AS DECIMAL(38, 0)))"
        return str(self._sql(query).selectExpr(total).collect()[0][0])

    def write(self, query: str, location: str) -> None:
        self._sql(query).write.option("parquet.block.size", BYTES_IN_A_GROUP).parquet(_as_uri(location))

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (PySparkException, Py4JJavaError) as error:
            if "No space left" in str(error):
                raise OSError(errno.ENOSPC, "No space left on device") from None
            lines = str(error).splitlines()
            causes = [line for line in lines if line.startswith("Caused by")] or lines[
                isinstance(error, Py4JJavaError) :
            ]
            raise DataError(f"Spark says: {causes[0][:600]}") from None

    def close(self) -> None:
        """Leave nothing of ours in a session that may be the caller's."""
        for view in reversed(self._views):
            self._spark.catalog.dropTempView(view)

    def _sql(self, query: str) -> Any:
        return self._spark.sql(to_spark(query))

    def _register(self, frame: Any) -> str:
        view = new_view_name()
        frame.createTempView(view)
        self._views.append(view)
        return view

    def _list(self, name: str) -> list[str]:
        if "://" not in name:
            return [_as_uri(str(file)) for file in list_files(name)]
        listing = self._spark.read.option("recursiveFileLookup", "true").text(name)
        if files := sorted(map(unquote, listing.inputFiles())):
            return files
        raise DataError(f"There are no files at {name}.")

    def _read_files(self, name: str, files: list[str], format: Format, options: FileOptions) -> Any:
        if options.skip_rows or any(file.lower().endswith(".xz") for file in files):
            raise ConfigError("Spark reads neither .xz files nor lines above a header. Use the DuckDB engine.")
        settings = {"basePath": _base(_as_uri(name), files), "mergeSchema": "true", "mode": "FAILFAST"}
        if options.encoding:
            settings["encoding"] = options.encoding
        if format == "csv":
            separator = options.separator or ("\t" if plain_suffix(PurePosixPath(files[0])) == ".tsv" else ",")
            settings |= {
                "header": "true",
                "sep": separator,
                "escape": '"',
                "multiLine": "true",
                "enforceSchema": "false",
            }
        literal = [re.sub(r"[*?[\]{}\\]", r"\\\g<0>", file) for file in files]  # Spark takes each path for a glob
        return self._spark.read.format(format).options(**settings).load(literal)


def _as_uri(location: str) -> str:
    """A bare path would be looked for on the cluster's default file system."""
    return location if "://" in location else f"file://{location}"


def _base(name: str, files: list[str]) -> str:
    """The folder below which names such as `day=3` are columns."""
    fixed = re.split(r"/[^/]*[*?[=]", name)[0]
    return fixed.rpartition("/")[0] if fixed in files else fixed

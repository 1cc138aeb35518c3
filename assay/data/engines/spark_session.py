"""Spark as the engine. Only small results reach the driver."""

import errno
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql.pandas.types import to_arrow_schema

from assay.core.errors import DataError
from assay.core.redaction import redact
from assay.data.engines.session import FILE, ROW, Part, Session, Source, changed_error, new_view_name
from assay.data.engines.spark_dialect import as_it_is, to_spark
from assay.data.engines.spark_expressions.translator import translate
from assay.data.engines.spark_files import as_uri, read_files
from assay.data.io.files import FileOptions
from assay.data.io.frames import check_names, flaws_in, is_spark_frame, to_arrow
from assay.data.io.listing import File

BYTES_IN_A_GROUP = 2**23
"""The trainer reads a row group at a time."""


class SparkSQLSession(Session):
    reads_stores = True

    def __init__(self, spark: Any) -> None:
        self._spark = spark
        self._views: list[str] = []
        self._folders = ExitStack()
        self.is_local = spark.conf.get("spark.master", "").startswith("local")

    def read(
        self, table: object, options: FileOptions, in_order: bool = False, files: Sequence[Path | str] = ()
    ) -> Source:
        with self.blaming("Spark can't read the table", "Check its name, and input_table_spec.file_options."):
            if isinstance(table, str) and ("://" in table or Path(table).is_absolute()):
                return read_files(self._spark, table, options, self._register, in_order, files)
            frame: Any = self._spark.read.table(table) if isinstance(table, str) else table
            flaws = {}
            if not (isinstance(table, str) or is_spark_frame(table)):
                rows = to_arrow(table)
                frame, flaws = self._spark.createDataFrame(rows), flaws_in(rows.schema)
            options.check_fits(None)
            check_names(frame.columns)
            # Dropping a view uncaches its plan, so a frame that the caller may have cached gets a plan of its own.
            view = self._register(frame.selectExpr("*", f"0 AS {FILE}", f"CAST(NULL AS BIGINT) AS {ROW}"))
        return Source([File("")], [Part(view, range(1), flaws=flaws)], is_text=False)

    def new_folder(self) -> Path:
        return Path(self._folders.enter_context(tempfile.TemporaryDirectory(prefix="assay-")))

    def expression(self, tree: Any, key: str) -> str:
        return as_it_is(translate(tree, key))

    def fetch(self, query: str) -> list[dict[str, Any]]:
        return [row.asDict() for row in self._sql(query).collect()]

    def collect(self, query: str) -> pa.Table:
        return self._sql(query).toArrow()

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
        options = {"parquet.block.size": str(BYTES_IN_A_GROUP), "fs.permissions.umask-mode": "077"}
        self._sql(query).write.options(**options).parquet(as_uri(location), mode="append")

    @contextmanager
    def unchanged(self, query: str) -> Iterator[None]:
        """By content, which also shows a frame that samples or draws random numbers anew at each use."""
        before = self.digest(query)
        yield
        if self.digest(query) != before:
            raise changed_error("The table")

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (PySparkException, Py4JJavaError) as error:
            if "No space left" in str(error):
                raise OSError(errno.ENOSPC, "No space left on device") from None
            lines = redact(str(error)).splitlines()
            causes = [line for line in lines if line.startswith("Caused by")]
            cause = causes[0] if causes else lines[isinstance(error, Py4JJavaError)]
            raise DataError(f"Spark says: {cause[:600]}") from None

    def close(self) -> None:
        """Leave nothing of ours in a session that may be the caller's."""
        self._folders.close()
        for view in reversed(self._views):
            self._spark.catalog.dropTempView(view)

    def _sql(self, query: str) -> Any:
        return self._spark.sql(to_spark(query))

    def _register(self, frame: Any) -> str:
        view = new_view_name()
        frame.createTempView(view)
        self._views.append(view)
        return view

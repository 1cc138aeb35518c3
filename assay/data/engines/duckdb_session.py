"""DuckDB as the engine."""

import errno
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from assay.core.config.resources import ResourceOptions
from assay.core.errors import AssayError, ConfigError, DataError
from assay.core.redaction import redact
from assay.data.engines import sql
from assay.data.engines.duckdb_files import read_files
from assay.data.engines.session import FILE, ROW, Part, Session, Source, changed_error, new_view_name
from assay.data.io.files import TEXT_FORMATS, FileOptions, format_of
from assay.data.io.frames import flaws_in, to_arrow
from assay.data.io.listing import File, list_files, stamp, with_partitions
from assay.data.io.stored_rows import ROWS_IN_A_GROUP

SHARE_OF_MEMORY = 0.6
"""DuckDB's limit leaves out what its readers and writers hold."""
LEAST_BYTES_FOR_A_THREAD = 400 * 10**6
"""Each thread holds a row group of the table, which can't spill."""

# The trainer reads a row group at a time, and searches nothing.
_QUICK_PARQUET = "FORMAT parquet, COMPRESSION lz4, DICTIONARY_SIZE_LIMIT 1024, WRITE_BLOOM_FILTER false"
_VALUES_IN_A_GROUP = 2**21
_COLUMNS_BEING_WRITTEN = 512
"""By all threads together. To keep the rows in order, each buffers megabytes for every column."""
_FUNCTIONS = """
    CREATE MACRO hash60(t) AS CAST('0x' || substr(md5(t), 1, 15) AS BIGINT);
    CREATE MACRO seconds(t) AS epoch_us(t) / 1e6;
    CREATE MACRO read_time(t) AS TRY_CAST(t AS TIMESTAMPTZ);
    CREATE MACRO read_time_as(t, format) AS try_strptime(t, format);
    CREATE MACRO matches(t, pattern) AS regexp_matches(t, pattern);
    CREATE MACRO tokens(t, pattern) AS regexp_extract_all(t, pattern);
    CREATE MACRO json_list(t) AS from_json(TRY_CAST(t AS JSON), '["VARCHAR"]');
    CREATE MACRO item_at(items, i) AS items[i];
"""


@contextmanager
def connect(resources: ResourceOptions, scratch: Path | None) -> Iterator["DuckDBSession"]:
    with tempfile.TemporaryDirectory(prefix="assay-", dir=scratch) as folder:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,  # else DuckDB would download them
            "autoload_known_extensions": False,
            "threads": max(min(resources.threads, resources.memory_bytes // LEAST_BYTES_FOR_A_THREAD), 1),
            "memory_limit": f"{int(resources.memory_bytes * SHARE_OF_MEMORY)}B",
            # Reading ahead, which DuckDB 2 added, takes memory that can't spill, and the system caches files already.
            **({} if duckdb.__version__.startswith("1.") else {"read_ahead_depth": 0}),
            "enable_external_file_cache": False,
            "temp_directory": f"{folder}/spill",
        }
        with duckdb.connect(config=settings) as connection, _plain_errors():
            connection.execute(f"SET TimeZone = 'UTC'; {_FUNCTIONS}")
            # In a notebook that lacks ipywidgets it is off already, and setting it is an error.
            if connection.execute("SELECT current_setting('enable_progress_bar')").fetchall() == [(True,)]:
                connection.execute("SET enable_progress_bar = false")
            session = DuckDBSession(connection, Path(folder))
            try:
                yield session
            except (duckdb.InterruptException, duckdb.OutOfMemoryException):
                raise
            except (duckdb.Error, pa.ArrowException, OSError) as error:
                if not getattr(error, "errno", None):
                    session.refuse_damaged_columns()
                raise


class DuckDBSession(Session):
    def __init__(self, connection: duckdb.DuckDBPyConnection, scratch: Path) -> None:
        self._connection = connection
        self._scratch = scratch
        self._stamps: dict[Path, object] = {}
        self._unparsed: dict[str, str] = {}
        """By its view, the name of each table whose values are decoded only when a query asks for them."""

    def read(
        self, table: object, options: FileOptions, in_order: bool = False, files: Sequence[Path | str] = ()
    ) -> Source:
        if not isinstance(table, str):
            options.check_fits(None)
            view = new_view_name()
            rows = to_arrow(table)
            numbers = {FILE: np.zeros(len(rows), np.int64), ROW: np.arange(1, len(rows) + 1)}
            for name, values in numbers.items():
                rows = rows.append_column(name, pa.array(values))
            self._connection.register(view, rows)
            self._unparsed[view] = "the data frame"
            return Source([File("")], [Part(view, range(1), flaws=flaws_in(rows.schema))], is_text=False)
        if "://" in table:
            raise ConfigError(f"{table} is no path, nor an address in s3://, gs:// or az://. Set engine: Spark.")
        paths = list(map(Path, files)) or list_files(table)
        format = format_of(paths, options)
        options.check_fits(format)
        stamps = {file: stamp(file) for file in paths}
        with _stamped(stamps):
            if format == "parquet":
                self._stamps |= stamps  # the others are read once, and only Parquet anew for each query
            parts = read_files(self, paths, format, options, self._scratch)
        if format not in TEXT_FORMATS:
            self._unparsed |= {part.view: table for part in parts}
        return Source(with_partitions(table, list(map(str, paths))), parts, is_text=format in TEXT_FORMATS)

    def refuse_damaged_columns(self) -> None:
        """DuckDB's errors about a value seldom name its column, so after one, each column is read by itself."""
        with suppress(duckdb.Error), _stamped(self._stamps):
            for view, table in self._unparsed.items():
                for name in self.schema(view).names:
                    lead = f"The column '{name}' of {table} can't be read"
                    with self.blaming(lead, "Export the table again with that column mended, or without it."):
                        self.fetch(f"SELECT max(hash({sql.quote(name)})) FROM {view}")

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def fetch(self, query: str) -> list[dict[str, Any]]:
        return self.collect(query).to_pylist()

    def collect(self, query: str) -> pa.Table:
        return self._connection.sql(query).to_arrow_table()

    def stream(self, query: str, most_rows: int) -> Iterator[pa.Table]:
        for batch in self._connection.sql(query).to_arrow_reader(most_rows):
            yield pa.Table.from_batches([batch])

    def define(self, query: str, *, store: bool = False) -> str:
        name = new_view_name()
        self._connection.execute(f"CREATE TEMPORARY {'TABLE' if store else 'VIEW'} {name} AS {query}")
        return name

    def schema(self, view: str) -> pa.Schema:
        return self.collect(f"SELECT * FROM {view} LIMIT 0").schema

    def digest(self, query: str) -> str:
        return str(self.fetch_one(f"SELECT CAST(sum(hash(*COLUMNS(*))) AS VARCHAR) AS total FROM ({query})")["total"])

    def write(self, query: str, location: str) -> None:
        Path(location).mkdir(parents=True, exist_ok=True)
        target = sql.text(f"{location}/part-0.parquet")
        columns = len(self._connection.sql(query).columns)
        rows = min(_VALUES_IN_A_GROUP // columns, ROWS_IN_A_GROUP)
        threads = self.fetch_one("SELECT current_setting('threads') AS n")["n"]
        self._connection.execute(f"SET threads = {min(threads, max(_COLUMNS_BEING_WRITTEN // columns, 1))}")
        self._connection.execute(f"COPY ({query}) TO {target} ({_QUICK_PARQUET}, ROW_GROUP_SIZE {rows})")
        self._connection.execute(f"SET threads = {threads}")

    def unchanged(self, query: str) -> AbstractContextManager[None]:
        return _stamped(self._stamps)

    def plain_errors(self) -> AbstractContextManager[None]:
        return _plain_errors()


@contextmanager
def _stamped(stamps: Mapping[Path, object]) -> Iterator[None]:
    """A change is also the likeliest cause of any other error."""

    def check() -> None:
        for file, before in stamps.items():
            if stamp(file) != before:
                raise changed_error(str(file)) from None

    try:
        yield
    except Exception:
        check()
        raise
    check()


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Turn DuckDB's errors into ours, without the advice that is about its own options."""
    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        cause = re.split(r"\n\s*\n|\nPossible|\nThe search space|\nLINE|\n ?Try | Use TRY", redact(str(error)))[0]
        cause = cause.strip()[:600]
        if re.search("No space left|quota exceeded|File too large|max_temp_directory_size", cause):
            raise OSError(errno.ENOSPC, "No space left on device") from None
        if isinstance(error, duckdb.OutOfMemoryException):
            raise AssayError("Memory ran out while the table was prepared. Raise resource_options.memory.") from None
        raise DataError(cause) from None

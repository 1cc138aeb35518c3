"""Files into Spark, each row with the number of its file."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Window, functions

from assay.core.errors import ConfigError, DataError
from assay.data.engines.session import FILE, ROW, Part, Source, runs_of
from assay.data.io.copies import columns_with_units, parquet_schema
from assay.data.io.files import NAMES, TEXT_FORMATS, FileOptions, Format, format_of, plain_suffix
from assay.data.io.frames import check_names
from assay.data.io.listing import list_files, refuse_table_formats, with_partitions
from assay.data.io.names import column_key

_SCHEME = r"^[^/]*:/+"
_PATH, _PLACE, _ROWS_BEFORE = "assay_path", "assay_place", "assay_rows_before"


def as_uri(location: str) -> str:
    """A bare path would be looked for on the cluster's default file system."""
    return location if "://" in location else f"file://{location}"


def read_files(
    spark: Any,
    name: str,
    options: FileOptions,
    register: Callable[[Any], str],
    in_order: bool,
    chosen: Sequence[Path | str],
) -> Source:
    """`register` makes a view of a frame."""
    files = list(map(str, chosen or (_list(spark, name) if "://" in name else list_files(name))))
    format = format_of(list(map(PurePosixPath, files)), options)
    options.check_fits(format)
    if options.skip_rows or any(file.lower().endswith(".xz") for file in files):
        raise ConfigError("Spark reads neither .xz files nor lines above a header. Use the DuckDB engine.")
    if format in ("excel", "arrow"):
        raise ConfigError(
            f"Spark doesn't read {NAMES[format]} files. Use the DuckDB engine, or save {name} as Parquet."
        )
    separator = options.separator or ("\t" if plain_suffix(PurePosixPath(files[0])) == ".tsv" else ",")
    load = partial(_load, spark, format, options.encoding, separator)
    schema_of = cache(lambda file: load([file]).schema)

    def part(run: range) -> Part:
        frame = load(files[run.start : run.stop])
        check_names(frame.columns)
        numbered = _numbered(spark, frame, files, run, in_order)
        view = register(numbered if format == "parquet" and not in_order else numbered.persist())
        if format != "parquet":
            numbered.count()  # a header that differs shows only now
        names_in = None if format == "csv" else lambda file: list(schema_of(file).names)
        flaws = _unitless(files[run.start]) if format == "parquet" else {}
        return Part(view, run, names_in, leaves_out_nulls=format == "json", separator=separator, flaws=flaws)

    try:
        parts = [part(range(len(files)))]
    except (PySparkException, Py4JJavaError):
        # Spark takes a job to look at a file by itself, so it does that only where they can't be read as one.
        if len(runs := runs_of([schema_of(file).json() for file in files])) == 1:
            raise
        parts = list(map(part, runs))
    return Source(with_partitions(name, files), parts, is_text=format in TEXT_FORMATS)


def _unitless(file: str) -> dict[str, str]:
    """Only this machine's files are looked at: the credentials for others may be in Spark's settings alone."""
    return {
        column_key(name): f"'{name}' holds durations or periods, which Spark reads without their unit. Save it as "
        "seconds or as times, or use the DuckDB engine."
        for name in ([] if "://" in file else columns_with_units(parquet_schema(Path(file))))
    }


def _list(spark: Any, name: str) -> list[str]:
    """The files' URIs, each with the scheme as `name` writes it."""

    def below(pattern: str) -> list[str]:
        return list(spark.read.option("recursiveFileLookup", "true").text(pattern).inputFiles())

    def holds(folder: str, pattern: str) -> bool:
        with suppress(PySparkException, Py4JJavaError):  # it isn't there, or lies above what may be read
            return "=" not in folder.rpartition("/")[2] and bool(below(f"{_literal(folder)}/{pattern}"))
        return False

    scheme = name[: len(name) - len(_without_scheme(name))]
    if not (files := sorted(scheme + _without_scheme(unquote(file)) for file in below(name))):
        raise DataError(f"There are no files at {name}.")
    refuse_table_formats(files, holds)
    return files


def _load(spark: Any, format: Format, encoding: str | None, separator: str, files: Sequence[str]) -> Any:
    # The recursive look-up makes no columns of folders' names.
    settings = {"recursiveFileLookup": "true", "mergeSchema": "true", "mode": "FAILFAST"}
    if encoding:
        settings["encoding"] = encoding
    if format == "csv":
        settings |= {"header": "true", "sep": separator, "escape": '"', "multiLine": "true", "enforceSchema": "false"}
    return spark.read.format(format).options(**settings).load([_literal(as_uri(file)) for file in files])


def _numbered(spark: Any, frame: Any, files: Sequence[str], run: range, in_order: bool) -> Any:
    paths = pa.table({_PATH: [_without_scheme(as_uri(files[number])) for number in run], FILE: list(run)})
    # A path is escaped as in a URI, where a plus is no space.
    metadata = frame.metadataColumn("_metadata")
    path = functions.url_decode(functions.regexp_replace(metadata["file_path"], r"\+", "%2B"))
    # A block of a file is read in order by one task, whose ids rise.
    place = functions.struct(metadata["file_block_start"], functions.monotonically_increasing_id())
    located = frame.withColumns(
        {_PATH: functions.regexp_replace(path, _SCHEME, ""), **({_PLACE: place} if in_order else {})}
    )
    joined = located.join(functions.broadcast(spark.createDataFrame(paths)), _PATH, "left").drop(_PATH)
    unknown = functions.raise_error("A file is not among those that were listed.")
    joined = joined.withColumn(FILE, functions.coalesce(FILE, unknown))
    return _with_row_numbers(joined) if in_order else joined.withColumn(ROW, functions.lit(None).cast("bigint"))


def _with_row_numbers(frame: Any) -> Any:
    """File by file, so that no task sorts the whole table."""
    before = functions.sum("count").over(Window.orderBy(FILE)) - functions.col("count")
    sizes = frame.groupBy(FILE).count().select(FILE, before.alias(_ROWS_BEFORE))
    number = functions.row_number().over(Window.partitionBy(FILE).orderBy(_PLACE)) + functions.col(_ROWS_BEFORE)
    return frame.join(functions.broadcast(sizes), FILE).withColumn(ROW, number).drop(_PLACE, _ROWS_BEFORE)


def _without_scheme(uri: str) -> str:
    return re.sub(_SCHEME, "", uri)


def _literal(path: str) -> str:
    """Spark takes each path for a glob."""
    return re.sub(r"[*?[\]{}\\]", r"\\\g<0>", path)

"""Files that DuckDB doesn't read, copied as CSV or Parquet."""

import csv
import re
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from io import BufferedReader
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from assay.core.config.resources import ResourceOptions
from assay.core.errors import DataError, suggest
from assay.data.io.files import NAMES, FileOptions, Format
from assay.data.io.frames import to_arrow
from assay.data.io.names import distinct_names

_EXACT_IN_A_SPREADSHEET = 1e15


def parquet_schema(file: Path) -> pa.Schema:
    """Empty where Arrow can't read it. The engine then reads the file, or says why not."""
    try:
        return pq.read_schema(file)
    except (pa.ArrowException, OSError):
        return pa.schema([])


def columns_with_units(schema: pa.Schema) -> list[str]:
    """Parquet holds durations and periods as bare counts. Only Arrow's own schema in the file has their units."""
    return [field.name for field in schema if re.search(r"duration\[|pandas\.period", f"{field.type} {field.metadata}")]


def is_misread(schema: pa.Schema) -> bool:
    """Whether DuckDB would lose a unit in this Parquet file, or rename a repeated column without a word.

    DuckDB 1.5 also gets the value of a decimal with more than 38 digits wrong.
    """
    has_long_decimals = any("decimal256" in str(kind) for kind in schema.types)
    return bool(has_long_decimals or columns_with_units(schema) or distinct_names(schema.names)[1])


def copy_as_parquet(file: Path, format: Format, scratch: Path) -> Path:
    """A batch at a time, with the columns of `to_arrow`."""
    copy = scratch / f"{uuid.uuid4().hex}.parquet"
    with _blaming(file, NAMES[format], (pa.ArrowException, OSError, TypeError)), file.open("rb") as content:
        schema, batches = _batches(content, format)
        if "pandas.period" in schema.to_string():
            import pandas as pd

            pa.array(pd.PeriodIndex([], freq="D"))  # pandas tells Arrow of its types when it first uses one
            content.seek(0)
            schema, batches = _batches(content, format)
        empty = to_arrow(pa.table([pa.nulls(0, field.type) for field in schema], names=schema.names))
        with pq.ParquetWriter(copy, empty.schema, compression="lz4") as writer:
            for batch in batches:
                writer.write_table(to_arrow(batch))
    return copy


def _batches(content: BufferedReader, format: Format) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
    if format == "parquet":
        parquet = pq.ParquetFile(content)
        return parquet.schema_arrow, parquet.iter_batches()
    if format == "orc":
        from pyarrow.orc import ORCFile

        orc = ORCFile(content)
        return orc.schema, map(orc.read_stripe, range(orc.nstripes))
    if content.peek().startswith(b"ARROW1"):  # Arrow's two forms go by one suffix
        arrow = pa.ipc.open_file(content)
        return arrow.schema, map(arrow.get_batch, range(arrow.num_record_batches))
    stream = pa.ipc.open_stream(content)
    return stream.schema, stream


def copy_as_csv(file: Path, options: FileOptions, scratch: Path) -> Path:
    """Of a workbook. A sheet has titles, totals and columns of no one type, as a CSV file does."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with _blaming(file, "Excel", (CalamineError, zipfile.BadZipFile, OSError)), file.open("rb") as content:
        _refuse_too_large(file)
        book = CalamineWorkbook.from_filelike(content)
        if options.sheet and options.sheet not in book.sheet_names:
            raise DataError(
                f"file_options.sheet: {file} has no sheet '{options.sheet}'. {suggest(options.sheet, book.sheet_names)}"
            )
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
        sheets = [
            book.get_sheet_by_name(n, load_merged_cells=False) for n in ([options.sheet] if options.sheet else names)
        ]
        tables = [sheet for sheet in sheets if sheet.width > 1 < sheet.height] or [s for s in sheets if s.height]
    if not tables:
        raise DataError(f"{file} is empty. A table needs named columns and a row for each decision.")
    if tables[1:]:
        raise DataError(
            f"{file} has a table on each of the sheets {', '.join(repr(sheet.name) for sheet in tables)}. "
            "Name the one to read in input_table_spec.file_options.sheet."
        )
    with (copy := scratch / f"{uuid.uuid4().hex}.csv").open("w", encoding="utf-8", newline="") as target:
        mark = options.decimal_mark or "."
        csv.writer(target).writerows([_cell(value, mark) for value in row] for row in tables[0].iter_rows())
    return copy


def _refuse_too_large(book: Path) -> None:
    """A workbook is read whole, and a small one can unpack to gigabytes."""
    if zipfile.is_zipfile(book):
        with zipfile.ZipFile(book) as parts:
            size = sum(part.file_size for part in parts.infolist())
        if size > ResourceOptions().memory_bytes / 2:
            raise DataError(f"{book} unpacks to {size / 2**30:,.1f} GiB, too much for this machine. Save it as CSV.")


def _cell(value: object, mark: str) -> object:
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if not isinstance(number, float):
        return value
    if number.is_integer() and abs(number) < _EXACT_IN_A_SPREADSHEET:
        return int(number)
    # With a fourth decimal, the point of 1.788 can't be taken to mark thousands.
    return re.sub(r"^-?[1-9]\d{0,2}\.\d{3}$", r"\g<0>0", repr(number)).replace(".", mark)


@contextmanager
def _blaming(file: Path, format: str, errors: Sequence[type[Exception]]) -> Iterator[None]:
    try:
        yield
    except tuple(errors) as error:
        if getattr(error, "errno", None):
            raise  # the disk's fault, not the file's
        cause = str(error).partition("\n")[0][:300]
        raise DataError(f"{file} can't be read as {format} ({cause}). Is it whole? Export it again.") from None

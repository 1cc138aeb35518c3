"""The formats of a table's files, and how text files are read."""

import codecs
import io
import lzma
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Annotated, Literal

import pyarrow as pa
from pydantic import AfterValidator, Field

from assay.core.config.base import Config
from assay.core.config.fields import Name, Whole
from assay.core.errors import ConfigError, DataError

Format = Literal["parquet", "csv", "json", "excel", "arrow", "orc"]

NAMES: dict[Format, str] = {
    "parquet": "Parquet",
    "csv": "CSV",
    "json": "JSON",
    "excel": "Excel",
    "arrow": "Arrow",
    "orc": "ORC",
}
TEXT_FORMATS: tuple[Format, ...] = ("csv", "json", "excel")
"""Their columns have no type of their own."""
FORMATS: dict[str, Format] = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
    ".dsjson": "json",
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], "arrow"),
    ".orc": "orc",
}
_ARROW_CODECS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}
COMPRESSIONS = (*_ARROW_CODECS, ".xz")
MISSING_WORDS = ("NA", "N/A", "#N/A", "<NA>", "NaN", "NaT", "None", "null", "nil", "\\N")
LONGEST_LINE = 2**26
"""In characters. A small compressed file can hold a line that no memory does."""
_BLOCK = 2**17


def _known_encoding(name: str) -> str:
    try:
        codecs.lookup(name)
    except LookupError:
        raise ValueError(f"'{name}' is no encoding. Usual ones are utf-8, utf-16, cp1252 and latin-1.") from None
    return name


@dataclass(frozen=True, kw_only=True)
class FileOptions(Config):
    """How files are read. What is left out, the reader detects."""

    format: Format | None = None
    """The default goes by the files' names, and knows decision-service JSON by its content."""
    separator: Annotated[str, Field(min_length=1, max_length=4)] | None = None
    """What stands between the fields of a CSV row."""
    decimal_mark: Literal[".", ","] | None = None
    """The decimal mark of numbers in text; the other marks thousands. Required where a point could be either."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """The encoding of text files, such as `cp1252` or `utf-16`. The default is UTF-8."""
    skip_rows: Whole | None = None
    """Lines above the header of a CSV file or a sheet."""
    sheet: Name | None = None
    """The sheet of an Excel file. Required where several hold a table."""
    missing_words: tuple[Name, ...] | None = None
    """Words that mean missing in every column. By default `NA`, `None`, `null` and the like do, except among text."""
    timestamp_format: str | None = None
    """The format of times that are not written year first, such as `%d/%m/%Y %H:%M`."""
    text_columns: tuple[Name, ...] = ()
    """Columns that stay text although they look like numbers, amounts of money or times."""
    optional_columns: tuple[Name, ...] = ()
    """Columns that any of a folder's files may lack. Others may only start in later files."""

    def check_fits(self, format: Format | None) -> None:
        """Refuse what has no effect on this format. None is a table in memory or in a catalog."""
        needs: dict[str, tuple[Format, ...]] = {
            "format": tuple(NAMES),
            "optional_columns": tuple(NAMES),
            "separator": ("csv",),
            "sheet": ("excel",),
            "skip_rows": ("csv", "excel"),
            "encoding": ("csv", "json"),
            "missing_words": TEXT_FORMATS,
        }
        for option, formats in needs.items():
            if format not in formats and getattr(self, option) != getattr(FileOptions, option):
                raise ConfigError(f"file_options.{option} is for {', '.join(formats)} files only. Remove it.")


def retold_for(key: str, message: str) -> str:
    """The readers' messages name the log's `file_options`. Those of the table at `key` are the ones that help."""
    return re.sub(r"(?<![\w.])(input_table_spec\.)?file_options", f"{key}.file_options", message)


def format_of(files: Sequence[PurePath], options: FileOptions) -> Format:
    if options.format:
        return options.format
    examples = {FORMATS.get(plain_suffix(file)): file for file in files}
    if None in examples:
        raise DataError(
            f"The name of {examples[None]} shows no format that Assay reads. "
            "Save the table as .parquet, .csv, .jsonl, .xlsx, .arrow or .orc, or set file_options.format."
        )
    first, *others = (found for found in examples if found)
    if others:
        raise DataError(
            f"{examples[first]} and {examples[others[0]]} are in different formats. "
            "Name the files of one format with a glob, such as 'logs/*.parquet'."
        )
    return first


def plain_suffix(file: PurePath) -> str:
    """The suffix before that of any compression."""
    return (file.with_suffix("") if file.suffix.lower() in COMPRESSIONS else file).suffix.lower()


def copy_as_plain_text(file: Path, encoding: str | None, copy: Path, format: Format) -> int:
    """Unpacked, in UTF-8, with one kind of line end and no lines of spaces alone. Gives a bound on a row's bytes."""
    end, unended, quotes, stretch, longest = "", 0, 0, 0, 0
    with open_text(file, encoding) as source, copy.open("wb") as target:
        while block := source.read(_BLOCK) + source.readline(_BLOCK):
            end = end or ("}" if format == "json" and block.lstrip().startswith("[") else "\n")  # an array is one line
            unended = len(block) - block.rfind(end) if end in block else unended + len(block)
            if unended > LONGEST_LINE:
                raise _too_long(file)
            is_spaced = " \n" in block or block.endswith(" ")
            stretch += target.write((re.sub(r"(?m)^ +$", "", block) if is_spaced else block).encode())
            longest = max(longest, stretch)
            quotes += block.count('"') if format == "csv" else 0
            if block.endswith("\n") and quotes % 2 == 0:  # a quoted cell may span lines
                stretch = 0
    return min(longest, 2 * LONGEST_LINE)


def read_lines(file: Path, encoding: str | None) -> Generator[str, None, None]:
    with open_text(file, encoding) as source:
        while line := source.readline(LONGEST_LINE + 1):
            if len(line) > LONGEST_LINE:
                raise _too_long(file)
            yield line


def _too_long(file: Path) -> DataError:
    return DataError(
        f"{file} has a line of more than {LONGEST_LINE:,} characters. A table has a line for each row. "
        "If one cell is that long, export the table without its column."
    )


@contextmanager
def open_text(file: Path, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    suffix = file.suffix.lower()
    try:
        with (
            lzma.open(file) if suffix == ".xz" else pa.input_stream(file, _ARROW_CODECS.get(suffix)) as unpacked,
            io.TextIOWrapper(unpacked, encoding or "utf-8-sig") as source,
        ):
            yield source
    except UnicodeError as error:
        raise DataError(
            f"{file} is not in {encoding or 'UTF-8'} ({error}). "
            "Set input_table_spec.file_options.encoding to its own, such as cp1252 or utf-16."
        ) from None
    except (EOFError, lzma.LZMAError, OSError) as error:
        if getattr(error, "errno", None):
            raise  # the disk's fault, not the file's
        raise DataError(f"{file} can't be unpacked ({error}). Is it whole? Export it again.") from None

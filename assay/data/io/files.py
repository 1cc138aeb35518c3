"""The formats of a table's files, and how text files are read."""

import codecs
import io
import lzma
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Annotated, Literal

import pyarrow as pa
from pydantic import AfterValidator, Field

from assay.core.config.base import Config
from assay.core.config.fields import Name, Whole
from assay.core.errors import ConfigError, DataError

Format = Literal["parquet", "csv", "json"]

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
}
_ARROW_CODECS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}
COMPRESSIONS = (*_ARROW_CODECS, ".xz")
MISSING_WORDS = ("NA", "N/A", "#N/A", "<NA>", "NaN", "NaT", "None", "null", "nil", "\\N")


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
    """Lines above a CSV's header."""
    missing_words: tuple[Name, ...] | None = None
    """Words that mean missing in every column. By default `NA`, `None`, `null` and the like do, except among text."""
    timestamp_format: str | None = None
    """The format of times that are not written year first, such as `%d/%m/%Y %H:%M`."""
    text_columns: tuple[Name, ...] = ()
    """Columns of a text file that stay text although they look like numbers or times."""
    optional_columns: tuple[Name, ...] = ()
    """Columns that any of a folder's files may lack. Others may only start in later files."""

    def check_fits(self, format: Format | None) -> None:
        """Refuse what has no effect on this format. None is a table in memory or in a catalog."""
        needs: dict[str, tuple[Format, ...]] = {
            "format": ("parquet", "csv", "json"),
            "optional_columns": ("parquet", "csv", "json"),
            "separator": ("csv",),
            "skip_rows": ("csv",),
            "encoding": ("csv", "json"),
            "missing_words": ("csv", "json"),
            "text_columns": ("csv", "json"),
        }
        for option, formats in needs.items():
            if format not in formats and getattr(self, option) != getattr(FileOptions, option):
                raise ConfigError(f"file_options.{option} is for {' and '.join(formats)} files only. Remove it.")


def format_of(files: Sequence[PurePath], options: FileOptions) -> Format:
    if options.format:
        return options.format
    examples = {FORMATS.get(plain_suffix(file)): file for file in files}
    if None in examples:
        raise DataError(
            f"The name of {examples[None]} shows no format that Assay reads. "
            "Save the table as .parquet, .csv, .tsv or .jsonl, or set file_options.format."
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


def copy_as_plain_text(file: Path, encoding: str | None, copy: Path) -> None:
    """Unpacked, in UTF-8, with one kind of line end and no lines of spaces alone."""
    with open_text(file, encoding) as source, copy.open("w", encoding="utf-8", newline="") as target:
        target.writelines(line if line.strip(" \n") else "\n" for line in source)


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

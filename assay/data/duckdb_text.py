"""CSV and JSON files into DuckDB. They are parsed once; text is typed later, by rules that hold on both engines."""

import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from assay.core.errors import DataError
from assay.data import sql
from assay.data.files import FileOptions, Format, copy_as_plain_text
from assay.data.frames import check_names
from assay.data.session import Session

_REMEDIES = {
    "csv": "Every row must have the header's fields, with double quotes around one that holds the separator. Mend the "
    "file, or set input_table_spec.file_options: separator, or skip_rows for lines above the header.",
    "json": "Each line must be one JSON object.",
}


def file_list(files: Sequence[Path]) -> str:
    paths = sql.texts(re.sub(r"[*?[]", r"[\g<0>]", str(file)) for file in files)  # DuckDB takes each for a glob
    return f"[{paths}]"


def file_arguments(files: Sequence[Path]) -> str:
    return f"{file_list(files)}, union_by_name = {len(files) > 1}"


def read_text_files(session: Session, files: list[Path], format: Format, options: FileOptions, scratch: Path) -> str:
    """The name of a table that holds the files' rows."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        originals = {copy_as_plain_text(file, options.encoding, Path(folder)): file for file in files}
        copies = list(originals)
        try:
            with session.plain_errors():
                return _read_csv(session, copies, options) if format == "csv" else _read_json(session, copies)
        except DataError as error:
            cause = (format == "json" and _line_that_is_no_json(copies)) or str(error)
            for copy, file in originals.items():
                cause = cause.replace(str(copy), str(file))
            name = files[0] if len(files) == 1 else "The files"
            raise DataError(f"{name} can't be read as {format.upper()}. {cause}\n{_REMEDIES[format]}") from None


def _line_that_is_no_json(files: list[Path]) -> str | None:
    """DuckDB's own count of records is not the line's number. An array's lines are no JSON by themselves."""
    for file in files:
        with file.open(encoding="utf-8") as lines:
            for number, line in enumerate(map(str.strip, lines), 1):
                if line.startswith("["):
                    break
                try:
                    json.loads(line or "{}")
                except (ValueError, RecursionError):
                    return f"Line {number} of {file} is {line[:80]!r}."
    return None


def _read_json(session: Session, files: list[Path]) -> str:
    arguments = f"{file_arguments(files)}, records = true"
    detected = session.fetch(f"DESCRIBE SELECT * FROM read_json({arguments}, sample_size = -1)")
    guesses = r"^(JSON|UUID|DATE|TIME[A-Z_ ]*)(?=(\[\])?$)"
    types = {column["column_name"]: re.sub(guesses, "VARCHAR", column["column_type"]) for column in detected}
    columns = ", ".join(f"{sql.text(name)}: {sql.text(kind)}" for name, kind in types.items())
    return session.define(f"SELECT * FROM read_json({arguments}, columns = {{{columns}}})", store=True)


def _read_csv(session: Session, files: list[Path], options: FileOptions) -> str:
    for file in files:
        _check_header(session, file, options)
    return session.define(f"SELECT * FROM {_csv(files, options, 'header = true')}", store=True)


def _check_header(session: Session, file: Path, options: FileOptions) -> None:
    """DuckDB renames a repeated column, and takes a file with one uneven row for a single column, both in silence."""
    try:
        with session.plain_errors():
            header = session.fetch(
                f"SELECT * FROM {_csv([file], options, 'header = false, hive_partitioning = false')} LIMIT 1"
            )
    except DataError:
        _refuse_uneven_row(session, file, options)
        raise
    names = [name or "" for row in header for name in row.values()]
    if len(names) == 1:
        _refuse_uneven_row(session, file, options, f"The header reads {names[0][:80]!r}. ")
    check_names(names)


def _refuse_uneven_row(session: Session, file: Path, options: FileOptions, header: str = "") -> None:
    session.fetch(f"SELECT count(COLUMNS(*)) FROM {_csv([file], options, 'header = true, store_rejects = true')}")
    for row in session.fetch("SELECT line, csv_line, error_message FROM reject_errors ORDER BY line LIMIT 1"):
        line = row["csv_line"].strip()[:80]
        raise DataError(f"{header}Line {row['line']} of {file} is {line!r}. {row['error_message']}")


def _csv(files: list[Path], options: FileOptions, more: str) -> str:
    # Left to guess, DuckDB takes an apostrophe for a quote and # for a comment.
    arguments = f"""{file_arguments(files)}, all_varchar = true, quote = '"', comment = '', {more}"""
    if options.separator:
        arguments += f", delim = {sql.text(options.separator)}"
    if options.skip_rows is not None:
        arguments += f", skip = {options.skip_rows}"
    return f"read_csv({arguments})"

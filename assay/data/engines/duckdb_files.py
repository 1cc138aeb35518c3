"""Files into DuckDB. Text is parsed once and typed later, by rules that hold on both engines."""

import itertools
import json
import re
import tempfile
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from assay.core.errors import DataError
from assay.data.engines import sql
from assay.data.engines.session import FILE, ROW, Part, Session, new_view_name, runs_of
from assay.data.io.files import FileOptions, Format, copy_as_plain_text
from assay.data.io.frames import check_names
from assay.data.io.headers import rows_above_header

_REMEDIES = {
    "csv": "Every row must have the header's fields, with double quotes around one that holds the separator. Mend the "
    "file, or set input_table_spec.file_options: separator, or skip_rows for lines above the header.",
    "json": "Each line must be one JSON object.",
}
_HIDDEN_COLUMNS = {"rowid", "file_index", "file_row_number"}
"""With these DuckDB numbers files and rows in a parallel scan. A table's own column of such a name hides one."""


def read_parquet_files(session: Session, files: list[Path]) -> list[Part]:
    fields = "list(concat_ws(' ', name, type, num_children, converted_type, logical_type) ORDER BY column_id)"
    names = f"bool_or(lower(name) IN ({sql.texts(_HIDDEN_COLUMNS)}))"
    query = f"SELECT file_name, {fields} AS fields, {names} AS hides FROM parquet_schema({_paths(files)}) GROUP BY ALL"
    schemas = {Path(row["file_name"]): row for row in session.fetch(query)}
    found = session.fetch(f"SELECT file_name, num_rows FROM parquet_file_metadata({_paths(files)})")
    sizes = {Path(row["file_name"]): row["num_rows"] for row in found}
    firsts = list(itertools.accumulate((sizes[file] for file in files), initial=1))
    parts = []
    for run in runs_of([file if schemas[file]["hides"] else tuple(schemas[file]["fields"]) for file in files]):
        index, position = "CAST(file_index AS BIGINT)", "file_row_number"
        if schemas[files[run.start]]["hides"]:
            index, position = "0", "row_number() OVER () - 1"
        numbers = {FILE: f"{run.start} + {index}", ROW: f"{firsts[run.start : run.stop]}[{index} + 1] + {position}"}
        # A file's statistics leave out NaN, and DuckDB would otherwise settle comparisons by them alone.
        scan = f"read_parquet({_arguments(files[run.start : run.stop])}, can_have_nan = true)"
        parts.append(Part(session.define(f"SELECT *, {sql.select(numbers)} FROM {scan}"), run))
    return parts


def read_text_files(
    session: Session, files: list[Path], format: Format, options: FileOptions, scratch: Path
) -> list[Part]:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        copies = [Path(folder, f"{number}.txt") for number in range(len(files))]
        for file, copy in zip(files, copies, strict=True):
            copy_as_plain_text(file, options.encoding, copy)
        try:
            with session.plain_errors():
                return list(
                    _read_csv(session, copies, options, scratch) if format == "csv" else _read_json(session, copies)
                )
        except DataError as error:
            cause = (format == "json" and _line_that_is_no_json(copies)) or str(error)
            for file, copy in zip(files, copies, strict=True):
                cause = cause.replace(str(copy), str(file))
            name = files[0] if len(files) == 1 else "The files"
            raise DataError(f"{name} can't be read as {format.upper()}. {cause}\n{_REMEDIES[format]}") from None


def _paths(files: Sequence[Path]) -> str:
    paths = sql.texts(re.sub(r"[*?[]", r"[\g<0>]", str(file)) for file in files)  # DuckDB takes each for a glob
    return f"[{paths}]"


def _arguments(files: Sequence[Path]) -> str:
    return f"{_paths(files)}, hive_partitioning = false"


def _stored(session: Session, scan: str, files: range, rows_before: int, disk: Path | None = None) -> tuple[str, int]:
    """A view of the rows, which are parsed now, and the number of its last. They are kept in memory, or on `disk`."""
    query = f"SELECT *, CAST({files.start} + {'file_index' if files[1:] else 0} AS BIGINT) AS {FILE} FROM {scan}"
    if disk is None:
        table, position = session.define(query, store=True), "rowid + 1"
    else:
        session.write(query, str(folder := disk / new_view_name()))
        table, position = f"read_parquet({_arguments(list(folder.iterdir()))})", "file_row_number + 1"
    position = "row_number() OVER ()" if _hides(session.schema(table).names) else position
    view = session.define(f"SELECT *, {rows_before} + {position} AS {ROW} FROM {table}")
    return view, rows_before + session.count(table)


def _hides(names: Sequence[str]) -> bool:
    return not _HIDDEN_COLUMNS.isdisjoint(name.strip().lower() for name in names)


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


def _read_json(session: Session, files: list[Path]) -> Iterator[Part]:
    """Objects and lists take their form from all the files, since one may show only a part of it."""
    together = _json_types(session, files)
    nested = {name: kind for name, kind in together.items() if kind.endswith((")", "]"))}
    types = [together]
    if files[1:]:
        own = [_json_types(session, [file]) if _has_records(file) else together for file in files]
        types = [{name: nested.get(name, kinds[name]) for name in sorted(kinds)} for kinds in own]
    keys = [file if _hides(list(kinds)) else tuple(kinds.items()) for file, kinds in zip(files, types, strict=True)]
    rows = 0
    for run in runs_of(keys):
        columns = ", ".join(f"{sql.text(name)}: {sql.text(kind)}" for name, kind in types[run.start].items())
        scan = f"read_json({_arguments(files[run.start : run.stop])}, records = true, columns = {{{columns}}})"
        view, rows = _stored(session, scan, run, rows)
        yield Part(view, run, leaves_out_nulls=True)


def _has_records(file: Path) -> bool:
    with file.open(encoding="utf-8") as lines:
        return any(line.strip("[] \n") for line in lines)


def _json_types(session: Session, files: list[Path]) -> dict[str, str]:
    arguments = f"{_arguments(files)}, union_by_name = {len(files) > 1}, records = true, sample_size = -1"
    detected = session.fetch(f"DESCRIBE SELECT * FROM read_json({arguments})")
    guesses = r"^(JSON|UUID|DATE|TIME[A-Z_ ]*)(?=(\[\])?$)"
    return {column["column_name"]: re.sub(guesses, "VARCHAR", column["column_type"]) for column in detected}


def _read_csv(session: Session, files: list[Path], options: FileOptions, scratch: Path) -> Iterator[Part]:
    """The cells wait on disk: as text in memory, a number takes over four times its own size."""
    forms = [_form(session, file, options) for file in files]
    keys: list[Hashable] = [file if _hides(form[1]) else form for file, form in zip(files, forms, strict=True)]
    rows = 0
    for run in runs_of(keys):
        dialect = forms[run.start][0]
        view, rows = _stored(session, _csv(files[run.start : run.stop], dialect, "header = true"), run, rows, scratch)
        _refuse_swallowed_rows(session, view, files, dialect.separator or ",")
        yield Part(view, run, separator=dialect.separator)


def _refuse_swallowed_rows(session: Session, view: str, files: list[Path], separator: str) -> None:
    """Rows between two stray quotes read as one cell, which has a whole row's separators for each line break."""
    names = [name for name in session.schema(view).names if name not in (FILE, ROW)]
    broken = {name: f"contains({sql.quote(name)}, chr(10))" for name in names}
    if not session.fetch(f"SELECT 1 FROM {view} WHERE {sql.combine('OR', list(broken.values()))} LIMIT 1"):
        return
    for name, has_lines in broken.items():
        lines, fields = (
            f"(len(string_split({sql.quote(name)}, {mark})) - 1)" for mark in ("chr(10)", sql.text(separator))
        )
        found = session.fetch_one(
            f"SELECT bool_and({fields} = {lines} * {len(names) - 1}) AND max({lines}) > 1 AS are_rows, "
            f"sum({lines}) AS lost, min({FILE}) AS file, arg_min({sql.quote(name)}, {ROW}) AS cell "
            f"FROM {view} WHERE {has_lines}"
        )
        if found["are_rows"] and names[1:]:
            raise DataError(
                f"In {files[found['file']]}, a quote before {found['cell'].splitlines()[0][:80]!r} isn't closed on its "
                f"line, so {found['lost']:,} rows would be read as a part of '{name}'. Remove that quote, or double it."
            )


def _form(session: Session, file: Path, given: FileOptions) -> tuple[FileOptions, tuple[str, ...]]:
    """DuckDB renames a repeated column, and takes a file with one uneven row for a single column, both in silence."""
    try:
        with session.plain_errors():
            found = session.fetch_one(
                f"SELECT Delimiter, SkipRows FROM sniff_csv({sql.text(str(file))}, {_csv_options(given)})"
            )
    except DataError:
        _refuse_uneven_row(session, file, given)
        raise
    separator, skip_rows = given.separator or found["Delimiter"], given.skip_rows
    if skip_rows is None:
        skip_rows = rows_above_header(file, separator, found["SkipRows"])
    dialect = replace(given, separator=separator, skip_rows=skip_rows)
    header = session.fetch(f"SELECT * FROM {_csv([file], dialect, 'header = false')} LIMIT 1")
    names = [name or "" for row in header for name in row.values()]
    if len(names) == 1:
        _refuse_uneven_row(session, file, given, f"The header reads {names[0][:80]!r}. ")
    check_names(names)
    return dialect, tuple(names)


def _refuse_uneven_row(session: Session, file: Path, dialect: FileOptions, header: str = "") -> None:
    session.fetch(f"SELECT count(COLUMNS(*)) FROM {_csv([file], dialect, 'header = true, store_rejects = true')}")
    for row in session.fetch("SELECT line, csv_line, error_message FROM reject_errors ORDER BY line LIMIT 1"):
        line = row["csv_line"].strip()[:80]
        raise DataError(f"{header}Line {row['line']} of {file} is {line!r}. {row['error_message']}")


def _csv(files: list[Path], dialect: FileOptions, more: str) -> str:
    # By name, so that each file's way to escape a quote is detected.
    return f"read_csv({_arguments(files)}, union_by_name = {len(files) > 1}, {_csv_options(dialect)}, {more})"


def _csv_options(dialect: FileOptions) -> str:
    # Left to guess, DuckDB takes an apostrophe for a quote and # for a comment.
    options = """all_varchar = true, quote = '"', comment = ''"""
    if dialect.separator:
        options += f", delim = {sql.text(dialect.separator)}"
    if dialect.skip_rows is not None:
        options += f", skip = {dialect.skip_rows}"
    return options

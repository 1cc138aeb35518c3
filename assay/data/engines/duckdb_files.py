"""Files into DuckDB. Text is parsed once and typed later, by rules that hold on both engines."""

import itertools
import json
import re
import tempfile
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from assay.core.errors import DataError
from assay.data.engines import sql
from assay.data.engines.session import FILE, ROW, Part, Session, new_view_name, runs_of
from assay.data.io.copies import copy_as_csv, copy_as_parquet, is_misread, parquet_schema
from assay.data.io.files import NAMES, TEXT_FORMATS, FileOptions, Format, copy_as_plain_text
from assay.data.io.frames import flaws_in
from assay.data.io.headers import rows_above_header
from assay.data.io.names import column_key, distinct_names

_REMEDIES = {
    "csv": "Every row must have the header's fields, with double quotes around one that holds the separator. Mend the "
    "file, or set input_table_spec.file_options: separator, or skip_rows for lines above the header.",
    "json": "Each line must be one JSON object.",
    "excel": "If the header is not the sheet's first row, set input_table_spec.file_options.skip_rows.",
}
_CSV_ROW_BYTES, _JSON_ROW_BYTES = 2_000_000, 2**24
"""DuckDB's own limits, by which it sizes its buffers. They are raised only for files that need it."""
_MOST_KEYS = 10_000
_HIDDEN_COLUMNS = {"rowid", "file_index", "file_row_number"}
"""With these DuckDB numbers files and rows in a parallel scan. A table's own column of such a name hides one."""


@dataclass(frozen=True)
class _Dialect:
    separator: str | None
    skip_rows: int | None
    row_bytes: int
    """The longest row to allow for, beyond DuckDB's own limit."""


def read_files(session: Session, files: list[Path], format: Format, options: FileOptions, scratch: Path) -> list[Part]:
    if format in TEXT_FORMATS:
        return _read_text(session, files, format, options, scratch)
    copies = files if format == "parquet" else [copy_as_parquet(file, format, scratch) for file in files]
    with session.blaming(f"{_name(files)} can't be read as Parquet", "Is each file whole? Export the table again."):
        runs = _parquet_runs(session, copies)
    schemas = [parquet_schema(copies[run.start]) for run, _ in runs]
    if unfit := {i for (run, _), schema in zip(runs, schemas, strict=True) if is_misread(schema) for i in run}:
        copies = [copy_as_parquet(file, "parquet", scratch) if i in unfit else file for i, file in enumerate(copies)]
        runs = _parquet_runs(session, copies)
        schemas = [parquet_schema(copies[run.start]) for run, _ in runs]
    return [Part(view, run, flaws=flaws_in(schema)) for (run, view), schema in zip(runs, schemas, strict=True)]


def _parquet_runs(session: Session, files: list[Path]) -> list[tuple[range, str]]:
    """The stretches of files with one schema, each with its view."""
    fields = "list(concat_ws(' ', name, type, num_children, converted_type, logical_type) ORDER BY column_id)"
    names = f"bool_or(lower(name) IN ({sql.texts(_HIDDEN_COLUMNS)}))"
    query = f"SELECT file_name, {fields} AS fields, {names} AS hides FROM parquet_schema({_paths(files)}) GROUP BY ALL"
    schemas = {Path(row["file_name"]): row for row in session.fetch(query)}
    found = session.fetch(f"SELECT file_name, num_rows FROM parquet_file_metadata({_paths(files)})")
    sizes = {Path(row["file_name"]): row["num_rows"] for row in found}
    firsts = list(itertools.accumulate((sizes[file] for file in files), initial=1))
    runs = []
    for run in runs_of([file if schemas[file]["hides"] else tuple(schemas[file]["fields"]) for file in files]):
        index, position = "CAST(file_index AS BIGINT)", "file_row_number"
        if schemas[files[run.start]]["hides"]:
            index, position = "0", "row_number() OVER () - 1"
        numbers = {FILE: f"{run.start} + {index}", ROW: f"{firsts[run.start : run.stop]}[{index} + 1] + {position}"}
        # A file's statistics leave out NaN, and DuckDB would otherwise settle comparisons by them alone.
        scan = f"read_parquet({_arguments(files[run.start : run.stop])}, can_have_nan = true)"
        runs.append((run, session.define(f"SELECT *, {sql.select(numbers)} FROM {scan}")))
    return runs


def _read_text(session: Session, files: list[Path], format: Format, options: FileOptions, scratch: Path) -> list[Part]:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        copies, texts = [Path(folder, f"{number}.txt") for number in range(len(files))], files
        if format == "excel":
            texts, options = (
                [copy_as_csv(file, options, Path(folder)) for file in files],
                replace(options, separator=","),
            )
        form: Format = "json" if format == "json" else "csv"
        longest = max(
            copy_as_plain_text(text, options.encoding, to, form) for text, to in zip(texts, copies, strict=True)
        )

        def read(row_bytes: int) -> list[Part]:
            with session.plain_errors():
                if format == "json":
                    return list(_read_json(session, copies, row_bytes))
                dialect = _Dialect(options.separator, options.skip_rows, row_bytes)
                return list(_read_csv(session, copies, dialect, scratch))

        try:
            if longest > _CSV_ROW_BYTES:  # it is only a bound, and buffers for it take much memory
                with suppress(DataError):
                    return read(0)
            return read(longest)
        except DataError as error:
            cause = (format == "json" and _line_that_is_no_json(copies)) or str(error)
            for file, copy in zip(files, copies, strict=True):
                cause = cause.replace(str(copy), str(file))
            raise DataError(f"{_name(files)} can't be read as {NAMES[format]}. {cause}\n{_REMEDIES[format]}") from None


def _name(files: Sequence[Path]) -> str:
    return "The files" if files[1:] else str(files[0])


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
                with suppress(ValueError, RecursionError):
                    if isinstance(json.loads(line or "{}"), dict | None):
                        continue
                return f"Line {number} of {file} is {line[:80]!r}."
    return None


def _read_json(session: Session, files: list[Path], row_bytes: int) -> Iterator[Part]:
    """Objects and lists take their form from all the files, since one may show only a part of it."""
    limit = f"maximum_object_size = {max(row_bytes, _JSON_ROW_BYTES)}"
    together = _json_types(session, files, limit)
    nested = {name: kind for name, kind in together.items() if kind.endswith((")", "]"))}
    types = [together]
    if files[1:]:
        own = [_json_types(session, [file], limit) if _has_records(file) else together for file in files]
        types = [{name: nested.get(name, kinds[name]) for name in sorted(kinds)} for kinds in own]
    keys = [file if _hides(list(kinds)) else tuple(kinds.items()) for file, kinds in zip(files, types, strict=True)]
    rows = 0
    for run in runs_of(keys):
        columns = ", ".join(f"{sql.text(name)}: {sql.text(kind)}" for name, kind in types[run.start].items())
        scan = f"read_json({_arguments(files[run.start : run.stop])}, {limit}, records = true, columns = {{{columns}}})"
        view, rows = _stored(session, scan, run, rows)
        yield Part(view, run, leaves_out_nulls=True, flaws=_keys_in_two_cases(session, view, types[run.start]))


def _has_records(file: Path) -> bool:
    with file.open(encoding="utf-8") as lines:
        return any(line.strip("[] \n") for line in lines)


def _json_types(session: Session, files: list[Path], limit: str) -> dict[str, str]:
    types = _detected_types(session, files, limit)
    # Text is typed later, by our own rules. A quoted word is a key.
    guesses = r"""("[^"]*")|(?<![^ ])(?:JSON|UUID|DATE|TIME[A-Z_ ]*)(?=[\[,)]|$)"""
    return {
        name: "VARCHAR" if kind.count(",") > _MOST_KEYS else re.sub(guesses, lambda found: found[1] or "VARCHAR", kind)
        for name, kind in types.items()
    }


def _detected_types(session: Session, files: list[Path], limit: str) -> dict[str, str]:
    """DuckDB takes objects with many keys, with rare ones or with an empty one for maps, and a map for no row."""
    arguments = f"{_arguments(files)}, union_by_name = {len(files) > 1}, {limit}, records = true, sample_size = -1"
    for more in ("", ", map_inference_threshold = -1, field_appearance_threshold = 0, ignore_errors = true"):
        with suppress(DataError), session.plain_errors():
            detected = session.fetch(f"DESCRIBE SELECT * FROM read_json({arguments}{more})")
            return {column["column_name"]: column["column_type"] for column in detected}
    keys = f"SELECT unnest(json_keys(json)) AS key FROM read_json_objects({_arguments(files)}, {limit})"
    if not (found := session.fetch(f"SELECT DISTINCT key FROM ({keys}) WHERE key <> '' ORDER BY key")):
        raise DataError("It has no object with a key.")
    return {row["key"]: "VARCHAR" for row in found}


def _keys_in_two_cases(session: Session, view: str, names: Collection[str]) -> dict[str, str]:
    """Of `id` and `ID`, DuckDB calls the second `ID_1`, and under that name finds no value."""
    by_key, flaws = {column_key(name): name for name in names}, dict[str, str]()
    for name in names:
        stem = re.sub(r"_\d+$", "", name)
        if (first := by_key.get(column_key(stem), stem)) != stem and not session.count(
            f"{view} WHERE {sql.quote(name)} IS NOT NULL"
        ):
            flaws |= dict.fromkeys(map(column_key, [first, name]), distinct_names([first, stem])[1][column_key(stem)])
    return flaws


def _read_csv(session: Session, files: list[Path], given: _Dialect, scratch: Path) -> Iterator[Part]:
    """The cells wait on disk: as text in memory, a number takes over four times its own size."""
    forms = [_form(session, file, given) for file in files]
    keys: list[Hashable] = [file if _hides(form[1]) else form for file, form in zip(files, forms, strict=True)]
    rows = 0
    for run in runs_of(keys):
        dialect, header = forms[run.start]
        names, flaws = distinct_names(header)
        scan = _csv(files[run.start : run.stop], dialect, "header = true")
        scan += f" AS t({', '.join(map(sql.quote, names))})" if flaws else ""
        view, rows = _stored(session, scan, run, rows, scratch)
        _refuse_swallowed_rows(session, view, files, dialect.separator or ",")
        yield Part(view, run, separator=dialect.separator, flaws=flaws)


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


def _form(session: Session, file: Path, given: _Dialect) -> tuple[_Dialect, tuple[str, ...]]:
    """With the header as it is written. DuckDB takes a file with one uneven row for a single column, in silence."""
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
    return dialect, tuple(names)


def _refuse_uneven_row(session: Session, file: Path, dialect: _Dialect, header: str = "") -> None:
    rejects = new_view_name()
    more = f"header = true, store_rejects = true, rejects_table = '{rejects}', rejects_scan = '{rejects}_scan'"
    session.fetch(f"SELECT count(COLUMNS(*)) FROM {_csv([file], dialect, more)}")
    for row in session.fetch(f"SELECT line, csv_line, error_message FROM {rejects} ORDER BY line LIMIT 1"):
        line = row["csv_line"].strip()[:80]
        raise DataError(f"{header}Line {row['line']} of {file} is {line!r}. {row['error_message']}")


def _csv(files: list[Path], dialect: _Dialect, more: str) -> str:
    # By name, so that each file's way to escape a quote is detected.
    return f"read_csv({_arguments(files)}, union_by_name = {len(files) > 1}, {_csv_options(dialect)}, {more})"


def _csv_options(dialect: _Dialect) -> str:
    # Left to guess, DuckDB takes an apostrophe for a quote and # for a comment.
    options = """all_varchar = true, quote = '"', comment = ''"""
    if dialect.separator:
        options += f", delim = {sql.text(dialect.separator)}"
    if dialect.skip_rows is not None:
        options += f", skip = {dialect.skip_rows}"
    if dialect.row_bytes > _CSV_ROW_BYTES:
        options += f", max_line_size = {dialect.row_bytes}, buffer_size = {dialect.row_bytes + _CSV_ROW_BYTES}"
    return options

"""Ids that passed through a floating-point number or a spreadsheet. Different ones may have become the same."""

import pyarrow as pa

from assay.data.columns import spellings
from assay.data.columns.row_rules import RowRule, check_rows
from assay.data.columns.table import Column, Table
from assay.data.engines import sql
from assay.data.engines.session import FILE

_EXACT_BITS = {pa.float16(): 11, pa.float32(): 24, pa.float64(): 53}
_SPREADSHEET_DIGITS = 15
_SPREADSHEET_ROUNDS_FROM = 1e11
_TELLING_ZEROS = 8
"""So many last digits are all 0 by chance once in 10^8."""


def check_digits(table: Table, column: Column, among: str) -> None:
    """Refuse the column if it has such an id where `among` holds."""
    if not (lost := _in_text(table, column) if column.is_text else _in_floats(table, column)):
        return
    remedy = (
        "Different ids may have become one. Export them again, as text or as whole numbers. "
        "If they are exact as they stand, list the column in input_table_spec.exact_columns."
    )
    check_rows(table, [RowRule(column, lost, "has lost digits", remedy)], among)
    if column.type in _EXACT_BITS:
        long = f"abs({column.sql}) >= {2 ** _EXACT_BITS[column.type]} AND NOT isnan({column.sql})"
        problem = "would lose digits, since another file holds it as floats,"
        check_rows(table, [RowRule(column, long, problem, remedy)], among)


def _in_floats(table: Table, column: Column) -> str | None:
    """Of whole numbers that were read as floats along with another file's, that file's are blamed first."""
    if column.type not in _EXACT_BITS:
        return None
    tests = [
        f"{FILE} BETWEEN {files[0]} AND {files[-1]} AND abs({column.sql}) >= {2 ** _EXACT_BITS[kind]}"
        for files, kind in table.types(column)
        if kind in _EXACT_BITS
    ]
    return f"{sql.combine('OR', tests)} AND NOT isnan({column.sql})" if tests else None


def _in_text(table: Table, column: Column) -> str | None:
    text = f"trim(CAST({column.sql} AS VARCHAR))"
    if not table.has_row(spellings.matches(text, r"^-?(\d{16}|[\d.,]+[eE]\+?\d+$)")):
        return None
    size = f"abs(TRY_CAST(replace({text}, ',', '.') AS DOUBLE))"
    digits = f"length(regexp_replace({text}, '[eE].*|[^0-9]', '', 'g'))"
    # R writes the exact id 100000 as 1e+05.
    rounded = f"{size} >= pow(10, {digits}) AND ({digits} > 3 OR {size} >= {_SPREADSHEET_ROUNDS_FROM})"
    scientific = spellings.matches(text, r"^-?\d([.,]\d+[eE]\+?|[eE]\+)\d+$")
    pointed = spellings.matches(text, r"^-?\d{16,}[.,]0+$")
    tests = [f"{scientific} AND ({size} >= {2**53} OR {rounded})", f"{pointed} AND {size} >= {2**53}"]
    long = spellings.matches(text, rf"^-?[1-9]\d{{{_SPREADSHEET_DIGITS},}}$")
    if files := _files_with_zeroed_ends(table, text, long):
        tests.append(f"{FILE} IN ({', '.join(map(str, files))}) AND {long}")
    return sql.combine("OR", tests)


def _files_with_zeroed_ends(table: Table, text: str, long: str) -> list[int]:
    """A spreadsheet keeps 15 digits of a longer number, and writes 0 for the others."""
    ids = f"SELECT DISTINCT {FILE}, replace({text}, '-', '') AS id FROM {table.view} WHERE {long}"
    found = table.session.fetch(
        f"SELECT {FILE} FROM ({ids}) AS i GROUP BY {FILE} "
        f"HAVING max(length(regexp_replace(id, '0+$', ''))) = {_SPREADSHEET_DIGITS} "
        f"AND sum(length(id) - {_SPREADSHEET_DIGITS}) >= {_TELLING_ZEROS}"
    )
    return [row[FILE] for row in found]

"""Whether a folder's files agree in the columns that are read: each has them, and in the same form."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from assay.core.errors import DataError
from assay.core.wording import counted
from assay.data.columns import spellings
from assay.data.columns.parts import Piece, family
from assay.data.columns.spellings import Spelling
from assay.data.columns.table import Column, Table
from assay.data.engines import sql
from assay.data.engines.session import FILE
from assay.data.io.names import column_key

_BY_CHANCE = 1e-6
_FAMILIES = {
    **dict.fromkeys([Spelling.INTEGER, Spelling.DECIMAL, Spelling.GROUPED, Spelling.PADDED], "numbers"),
    **dict.fromkeys([Spelling.TIME, Spelling.LOCAL_TIME], "times"),
    Spelling.FLAG: "booleans",
    Spelling.VECTOR: "lists",
}


@dataclass(frozen=True)
class _Content:
    """What one file holds, in the rows that count."""

    table: Table
    piece: Piece
    number: int
    rows: int
    filled: dict[Column, int]
    began: float | None

    @property
    def name(self) -> str:
        return self.table.files[self.number].name

    @cached_property
    def names(self) -> set[str]:
        entries = {column.name for column, count in self.filled.items() if count and column.path[1:]}
        if (names_in := self.piece.part.names_in) is None:
            return entries | self.piece.fields.keys()
        return entries | set(map(column_key, [*names_in(self.name), *self.table.files[self.number].partitions]))

    def has(self, column: Column) -> bool:
        return bool(self.filled[column]) or (not column.path[1:] and column_key(column.name) in self.names)


def check_files_agree(table: Table, read: Iterable[Column], among: str = "true", time: str | None = None) -> None:
    """A column may start in later files, and no more than that.

    Only files with a row where `among` holds count. `time` is the SQL of a row's seconds, which can order them.
    """
    optional = {table.get(name, "file_options.optional_columns") for name in table.options.optional_columns}
    columns = [column for column in dict.fromkeys(read) if column not in optional and _may_lack(table, column)]
    if len(table.files) == len(table.labels) or not columns:
        return
    counts = sql.select({f"n{i}": f"count({column.sql})" for i, column in enumerate(columns)})
    found = table.session.fetch(
        f"SELECT {FILE}, count(*) AS n, min({time or 'NULL'}) AS began, {counts} "
        f"FROM {table.view} WHERE {among} GROUP BY {FILE}"
    )
    pieces = {number: piece for piece in table.pieces for number in piece.files}
    files = [
        _Content(table, pieces[number], number, rows, dict(zip(columns, filled, strict=True)), began)
        for number, rows, began, *filled in (row.values() for row in found)
    ]
    files.sort(key=lambda file: _natural(file.name))
    for source in table.labels:
        for column in columns:
            _check_column(column, [file for file in files if file.piece.source == source])


def check_types_agree(table: Table, column: Column) -> None:
    """Files whose types differ are read as text, and a feature's numbers would become categories."""
    files = {family(kind): table.files[numbers[0]].name for numbers, kind in table.types(column)}
    if len(files) > 1 and not table.is_text:
        forms = ", and ".join(f"{held} in {name or 'a table in memory'}" for held, name in files.items())
        raise DataError(f"'{column.name}' holds {forms}. Save it with one type in every file.")


def check_spellings_agree(table: Table, column: Column) -> None:
    """A column is no text if some files have only numbers, booleans or times in it, and the others have none."""
    if len(table.files) == 1:
        return
    text = spellings.as_text(column.sql, table.options)
    is_letter = spellings.matches(text, "^[A-Za-z]$")  # a file of `F` alone, beside one of `M`
    spelling = f"CASE WHEN {is_letter} THEN {Spelling.WORD} ELSE {spellings.spelling(text, table.options)} END"
    spelled = f"SELECT DISTINCT {FILE}, {spelling} AS spelling FROM {table.view}"
    found: dict[str, set[str]] = {}
    for row in table.session.fetch(f"{spelled} ORDER BY {FILE}"):
        if row["spelling"]:
            found.setdefault(table.files[row[FILE]].name, set()).add(_FAMILIES.get(row["spelling"], "text"))
    for held in dict.fromkeys(_FAMILIES.values()):
        having, others = ([name for name in found if (held in found[name]) == has] for has in (True, False))
        if having and others and all(found[name] == {held} for name in having):
            raise DataError(
                f"'{column.name}' holds {held} in {having[0]}, and {' and '.join(sorted(found[others[0]]))} in "
                f"{others[0]}. Write it alike in each file. If it is text, list it in "
                "input_table_spec.file_options.text_columns."
            )


def _may_lack(table: Table, column: Column) -> bool:
    """A map holds only the keys that occurred, so its entries come and go."""
    key = column_key(column.path[0])
    if table.is_added(column):
        return False
    if column.path[1:]:
        return any(pa.types.is_struct(piece.fields[key].type) for piece in table.pieces if key in piece.fields)
    return any(piece.part.names_in or key not in piece.fields for piece in table.pieces)


def _check_column(column: Column, files: Sequence[_Content]) -> None:
    having, lacking = [file for file in files if file.has(column)], [file for file in files if not file.has(column)]
    if having and (column.path[1:] or files[0].piece.part.leaves_out_nulls):
        empty = 1 - sum(file.filled[column] for file in having) / sum(file.rows for file in having)
        lacking = [file for file in lacking if empty**file.rows < _BY_CHANCE]
    if not (having and lacking):
        return
    odd, other = lacking[-1], having[0]
    instead = sorted(odd.names - other.names)
    if not instead and _all_before(lacking, having):
        return
    more = f" and {counted(len(lacking) - 1, 'more file')}" if lacking[1:] else ""
    renamed = f" It has {', '.join(map(repr, instead[:5]))} instead." if instead else ""
    raise DataError(
        f"'{column.name}' is in {other.name}, and not in {odd.name}{more}.{renamed} Give the files the same columns, "
        f"or list '{column.name}' in input_table_spec.file_options.optional_columns if it is really missing there."
    )


def _all_before(first: Collection[_Content], then: Collection[_Content]) -> bool:
    """By their names, or by their earliest rows."""
    if max(_natural(file.name) for file in first) < min(_natural(file.name) for file in then):
        return True
    early, late = ([file.began for file in files if file.began is not None] for files in (first, then))
    return bool(early and late) and max(early) < min(late)


def _natural(name: str) -> list[tuple[str, int]]:
    """`day9` comes before `day10`."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", name)]

"""A column's values as numbers, booleans, times, vectors or names, by the same rules on both engines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NoReturn

import pyarrow as pa

from assay.core.errors import DataError
from assay.data.columns import spellings
from assay.data.columns.agreement import check_spellings_agree, check_types_agree
from assay.data.columns.money import MONEY
from assay.data.columns.parts import in_microseconds
from assay.data.columns.row_rules import RowRule, refuse
from assay.data.columns.spellings import MOSTLY, Spelling
from assay.data.columns.table import Column, Table
from assay.data.engines import sql
from assay.data.engines.session import FILE

Kind = Literal["integer", "number", "flag", "time", "text", "vector", "list", "map", "other"]

LATEST_SECOND = 1e11
"""In the year 5138. A larger number counts something finer than seconds."""
_NUMBERS = {Spelling.INTEGER, Spelling.DECIMAL, Spelling.GROUPED}
_WHOLE = {Spelling.INTEGER, Spelling.PADDED}
_TIMES = {Spelling.TIME, Spelling.LOCAL_TIME}
_BY_CHANCE = 1e-6
_MOST_TIERS, _ROWS_TO_TELL = 20, 2_000
_IF_TEXT = " If it is text, list it in input_table_spec.file_options.text_columns."


@dataclass(frozen=True)
class Value:
    """A column as SQL of one kind, null where missing."""

    column: Column
    kind: Kind
    sql: str
    with_nan: str = ""
    """For a number, a quicker form in which a NaN has not been made null."""

    @property
    def is_number(self) -> bool:
        return self.kind in ("integer", "number", "flag", "time")

    @property
    def number(self) -> str:
        """As a double. A time is in seconds since 1970."""
        if self.kind == "time":
            return f"seconds({self.sql})"
        return self.sql if self.kind == "number" else f"CAST({self.sql} AS DOUBLE)"

    @property
    def number_or_nan(self) -> str:
        return self.with_nan or self.number


def _number(column: Column, double: str) -> Value:
    return Value(column, "number", f"nullif({double}, {sql.NAN})", double)


def by_type(column: Column) -> Value:
    """The value that a column's own type gives it."""
    kind, raw = column.type, column.sql
    if column.is_text:
        return Value(column, "text", f"nullif(CAST({raw} AS VARCHAR), '')")
    if pa.types.is_boolean(kind):
        return Value(column, "flag", raw)
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return Value(column, "integer", f"CAST({raw} AS BIGINT)")
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return _number(column, f"CAST({raw} AS DOUBLE)")
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return Value(column, "time", in_microseconds(raw, kind))
    if column.is_list and (item := by_type(column.item("item"))).is_number:
        return Value(column, "vector", f"list_transform({raw}, lambda item: {item.number})")
    return Value(column, "list" if column.is_list else "map" if column.has_entries else "other", raw)


def name_by_type(column: Column) -> str:
    """As text that is the same on both engines, with `7.0` as `7`."""
    raw = column.sql
    as_text = f"CAST({raw} AS VARCHAR)"
    if pa.types.is_floating(column.type):
        whole = f"abs({raw}) < 9e18 AND {raw} % 1 = 0"
        return f"CASE WHEN {whole} THEN CAST(CAST({raw} AS BIGINT) AS VARCHAR) WHEN NOT isnan({raw}) THEN {as_text} END"
    if pa.types.is_integer(column.type):
        return as_text
    return spellings.as_name(f"nullif(trim({as_text}), '')")


def _mostly(counts: dict[Spelling, int], like: set[Spelling]) -> bool:
    return sum(counts.get(spelling, 0) for spelling in like) >= MOSTLY * sum(counts.values())


def _cells(columns: Sequence[Column], rows: str) -> str:
    """`place` and `trimmed`: one cell to a row, so that patterns are compiled once rather than for each column."""
    cells = ", ".join(f"{{'place': {i}, 'raw': CAST({column.sql} AS VARCHAR)}}" for i, column in enumerate(columns))
    return (
        "SELECT struct_extract(cell, 'place') AS place, trim(struct_extract(cell, 'raw')) AS trimmed "
        f"FROM (SELECT unnest([{cells}]) AS cell FROM {rows}) AS c"
    )


class Values:
    """Text is typed by what the whole column holds, whatever the order of the rows."""

    def __init__(self, table: Table) -> None:
        self.table, self._options = table, table.options
        self._stay_text = {table.get(name, "file_options.text_columns") for name in table.options.text_columns}
        self._counts: dict[Column, dict[Spelling, int]] = {}
        self.read: dict[Column, None] = {}
        """The columns that were asked for so far, in order."""

    def survey(self, columns: Sequence[Column]) -> None:
        """Count each spelling in these text columns in one pass, rather than in a pass for each."""
        unseen = [column for column in dict.fromkeys(columns) if column.is_text and column not in self._counts]
        if not unseen:
            return
        trimmed = _cells(unseen, self.table.view)
        texts = f"SELECT place, {spellings.unless_missing('trimmed', self._options)} AS written FROM ({trimmed}) AS r"
        spelled = f"SELECT place, {spellings.spelling('written', self._options)} AS spelling FROM ({texts}) AS t"
        self._counts |= {column: {} for column in unseen}
        for row in self.table.session.fetch(f"SELECT *, count(*) AS n FROM ({spelled}) AS s GROUP BY place, spelling"):
            if row["spelling"]:
                self._counts[unseen[row["place"]]][Spelling(row["spelling"])] = row["n"]

    def natural(self, column: Column) -> Value:
        """Typed files keep their types. In a text file, a column is what all its values are, or else text."""
        self.read[column] = None
        if not (column.is_text and self.table.is_text):
            return by_type(column)
        return (column not in self._stay_text and self._parsed(column)) or Value(column, "text", self._text(column))

    def feature(self, column: Column) -> Value:
        """As `natural`, but numbers with a stray word among them must not turn into thousands of categories."""
        value = self.natural(column)
        check_types_agree(self.table, column)
        if value.is_number:
            self._check_mark(column)
        if value.kind == "text" and self.table.is_text and column not in self._stay_text:
            counts = self._spellings(column)
            strays = counts.keys() - _NUMBERS - {Spelling.PADDED}
            for like in (_NUMBERS | {Spelling.FORMATTED_NUMBER}, _TIMES):
                if strays and counts.keys() & like and (_mostly(counts, like) or _mostly(self._variety(column), like)):
                    self._refuse_text(column, _IF_TEXT)
            if counts.keys() - {Spelling.WORD}:
                check_spellings_agree(self.table, column)
        elif value.kind == "text" and column not in self._stay_text and column in self._money_columns:
            self._refuse_text(column, _IF_TEXT)
        return value

    def numeric(self, column: Column, purpose: str) -> Value:
        """A column that must hold numbers, booleans or times, even where the file stores them as text."""
        self.read[column] = None
        if not column.is_text:
            value = by_type(column)
        elif (parsed := self._parsed(column)) is not None:
            value = parsed
        elif self._spellings(column).keys() <= _NUMBERS | {Spelling.PADDED, Spelling.FLAG}:
            number, flag = spellings.as_number(column.sql, self._options), spellings.as_flag(self._text(column))
            value = _number(column, f"coalesce({number}, CAST({flag} AS DOUBLE))")
        else:
            self._refuse_text(column, f" It is read as {purpose}.")
        if not value.is_number:
            raise DataError(f"'{column.name}' holds {column.type}. As {purpose} it must hold one number to a row.")
        self._check_mark(column)
        return value

    def vector(self, column: Column) -> Value:
        self.read[column] = None
        value = self._parsed(column) if column.is_text else by_type(column)
        if value is None or value.kind != "vector":
            raise DataError(f"'{column.name}' is a feature vector, so it must hold lists of numbers, as in [0.5, 2].")
        return value

    def category(self, column: Column) -> Value:
        """A column that must be text, whatever it looks like in this table."""
        self.read[column] = None
        check_types_agree(self.table, column)
        if not column.is_text:
            return self.name(column, "a text feature")
        return Value(column, "text", self._text(column)) if self.table.is_text else by_type(column)

    def name(self, column: Column, purpose: str) -> Value:
        """A column of ids or names."""
        value = self.natural(column)
        if value.kind in ("vector", "list", "map"):
            raise DataError(f"'{column.name}' holds {column.type}. As {purpose} it must hold one name to a row.")
        if not (column.is_text and self.table.is_text):
            return Value(column, "text", name_by_type(column))
        text = self._text(column)
        if value.kind == "number":
            self._check_mark(column)
            text = spellings.plain_number(text, self._options)
        return Value(column, "text", f"CASE WHEN {value.sql} IS NOT NULL THEN {spellings.as_name(text)} END")

    def is_mark_unclear(self, column: Column) -> bool:
        """Whether each point in a column that was read as numbers could mark thousands, beside numbers with none."""
        found = self._counts.get(column, {}).keys()
        if found == {Spelling.GROUPED}:  # semicolons are what spreadsheets write where the comma marks decimals
            return any(piece.part.separator == ";" for piece in self.table.pieces) and self.proven_mark != "."
        return Spelling.GROUPED in found and (
            found <= _WHOLE | {Spelling.GROUPED} or self._is_unclear_in_a_file(column)
        )

    def _is_unclear_in_a_file(self, column: Column) -> bool:
        """Decimals in other files prove nothing of one that has too many such points, and no other, for chance."""
        if len(self.table.files) == 1:
            return False
        spelled = f"SELECT {FILE}, {spellings.spelling(self._text(column), self._options)} AS s FROM {self.table.view}"
        kinds = {"points": Spelling.GROUPED, "decimals": Spelling.DECIMAL, "whole": Spelling.INTEGER}
        counts = sql.select({name: sql.count_where(f"s = {kind}") for name, kind in kinds.items()})
        files = self.table.session.fetch(f"SELECT {counts} FROM ({spelled}) AS t GROUP BY {FILE}")
        points, decimals = (sum(file[name] for file in files if file["decimals"]) for name in ("points", "decimals"))
        usual = (points + 1) / (points + decimals + 2)
        return any(file["whole"] and not file["decimals"] and usual ** file["points"] < _BY_CHANCE for file in files)

    @cached_property
    def proven_mark(self) -> str | None:
        """The decimal mark, if cells such as `0.5` or `12,75` show one of them and none shows the other."""
        texts = [column.sql for column in self.table.columns if column.is_text]
        tests = {mark: [spellings.shows_mark(text, mark) for text in texts] for mark in ".,"}
        shown = [mark for mark in tests if texts and self.table.has_row(sql.combine("OR", tests[mark]))]
        return shown[0] if len(shown) == 1 else None

    def _check_mark(self, column: Column) -> None:
        if self.is_mark_unclear(column):
            grouped = f"{spellings.spelling(self._text(column), self._options)} = {Spelling.GROUPED}"
            remedy = (
                'Set input_table_spec.file_options.decimal_mark: "," if 1.234 is over a thousand, or "." if it is not.'
            )
            rule = RowRule(column, grouped, "has a point that may mark thousands", remedy)
            refuse(self.table, {rule: self._counts[column][Spelling.GROUPED]})

    @cached_property
    def _money_columns(self) -> set[Column]:
        """Of a typed file's text, by its first rows. A few amounts, such as a plan's tiers, serve as categories."""
        texts = [column for column in self.table.columns if column.is_text]
        cells = _cells(texts, f"(SELECT * FROM {self.table.view} LIMIT {_ROWS_TO_TELL}) AS f")
        different = f"SELECT DISTINCT place, trimmed FROM ({cells}) AS r WHERE matches(trimmed, '[0-9]')"
        amounts = sql.count_where(spellings.matches("trimmed", MONEY))
        query = f"SELECT place, count(*) AS n, {amounts} AS amounts FROM ({different}) AS d GROUP BY place"
        found = self.table.session.fetch(query) if texts else []
        return {texts[row["place"]] for row in found if row["amounts"] > max(_MOST_TIERS, MOSTLY * row["n"])}

    def _text(self, column: Column) -> str:
        return spellings.as_text(column.sql, self._options)

    def _spellings(self, column: Column) -> dict[Spelling, int]:
        self.survey([column])
        return self._counts[column]

    def _variety(self, column: Column) -> dict[Spelling, int]:
        """The different texts in each spelling. However often `unknown` stands among numbers, it counts once."""
        texts = f"SELECT DISTINCT {self._text(column)} AS written FROM {self.table.view}"
        spelled = f"SELECT {spellings.spelling('written', self._options)} AS spelling FROM ({texts}) AS t"
        found = self.table.session.fetch(f"SELECT spelling, count(*) AS n FROM ({spelled}) AS s GROUP BY spelling")
        return {Spelling(row["spelling"]): row["n"] for row in found if row["spelling"]}

    def _parsed(self, column: Column) -> Value | None:
        found, text = set(self._spellings(column)), self._text(column)
        if found == {Spelling.INTEGER}:
            return Value(column, "integer", f"TRY_CAST({text} AS BIGINT)")
        if found <= _NUMBERS:
            return _number(column, spellings.as_number(column.sql, self._options))
        if found == {Spelling.FLAG}:
            return Value(column, "flag", spellings.as_flag(text))
        if Spelling.FLAG in found and found <= {Spelling.FLAG, Spelling.INTEGER, Spelling.DECIMAL}:
            return self._flags_and_digits(column)
        if found == {Spelling.TIME}:
            return Value(column, "time", spellings.as_time(text, self._options))
        if found == {Spelling.VECTOR}:
            return Value(column, "vector", spellings.as_vector(text))
        return self._local_time(column) if found == {Spelling.LOCAL_TIME} else None

    def _flags_and_digits(self, column: Column) -> Value | None:
        """One export writes `True` and another `1`. A letter such as `F` beside digits is more likely a name."""
        text, number = self._text(column), spellings.as_number(column.sql, self._options)
        other = f"{number} NOT IN (0, 1, {sql.NAN}) OR (length({text}) = 1 AND {number} IS NULL)"
        if self.table.has_row(other):
            return None
        return Value(column, "flag", f"coalesce({spellings.as_flag(text)}, nullif({number}, {sql.NAN}) = 1)")

    def _local_time(self, column: Column) -> Value | None:
        """Day first or month first, where the column itself shows which."""
        if self._options.timestamp_format:
            return None
        spaced, orders = spellings.spaced(self._text(column)), (spellings.DAY_FIRST, spellings.MONTH_FIRST)
        # For each order, the first of its formats that reads a text.
        firsts = {
            f"order{i}": " ".join(
                ["CASE", *(f"WHEN read_time_as(written, '{f}') IS NOT NULL THEN '{f}'" for f in order), "END"]
            )
            for i, order in enumerate(orders)
        }
        dated = f"SELECT {spaced} AS written FROM {self.table.view} WHERE matches({column.sql}, '[0-9]{{4}}')"
        formats = f"SELECT {sql.select(firsts)} FROM ({dated}) AS d"
        found = self.table.session.fetch(f"SELECT *, count(*) AS n FROM ({formats}) AS f GROUP BY order0, order1")
        total = self._counts[column][Spelling.LOCAL_TIME]
        fitting = [order for order in firsts if sum(row["n"] for row in found if row[order]) == total]
        if len(fitting) != 1:
            return None
        return Value(column, "time", spellings.as_local_time(spaced, sorted({row[fitting[0]] for row in found})))

    def _mark_advice(self, column: Column) -> str:
        """Only where a stated mark would make a number of some cell."""
        text = self._text(column)
        is_stray = f"{spellings.spelling(text, self._options)} = {Spelling.FORMATTED_NUMBER}"
        if not self.table.has_row(f"{spellings.matches(text, spellings.DIGITS_AND_MARKS)} AND {is_stray}"):
            return ""
        return " For a decimal comma or thousands marks, set input_table_spec.file_options.decimal_mark."

    def _missing_advice(self) -> str:
        if not self.table.is_text:
            return " Where a word means missing, make it null."
        return (
            " A word that means missing goes in input_table_spec.file_options.missing_words. That list holds for "
            "every column and replaces the usual words, so add any NA or null that the table has."
        )

    def _refuse_text(self, column: Column, more: str) -> NoReturn:
        counts = self._spellings(column)
        if sum(counts.get(time, 0) for time in _TIMES) > sum(counts.get(number, 0) for number in _NUMBERS):
            sound = {Spelling.TIME}
            problem = "no time in a clear format"
            remedy = (
                "Write ISO 8601, or say whether the day or the month is first: set timestamp_format, as in "
                "'%d/%m/%Y %H:%M', in input_table_spec.file_options."
            )
        else:
            sound = _NUMBERS | {Spelling.PADDED} if counts.keys() & _NUMBERS else {Spelling.FLAG}
            problem = "no plain number or boolean"
            remedy = "Write numbers as in -1234.5, with plain digits and a plain minus, without units, and 30% as 0.3."
            remedy += self._mark_advice(column)
        if Spelling.WORD in counts:
            remedy += self._missing_advice()
        stray = f"{spellings.spelling(self._text(column), self._options)} NOT IN ({', '.join(map(str, sound))})"
        rows = sum(count for spelling, count in counts.items() if spelling not in sound)
        refuse(self.table, {RowRule(column, stray, f"is {problem}", remedy + more): rows})

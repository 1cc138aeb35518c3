"""How numbers, booleans, times and lists are written as text, and the SQL that reads them."""

import re
from collections.abc import Iterable
from enum import IntEnum

from assay.data.columns.money import MONEY
from assay.data.engines import sql
from assay.data.io.files import MISSING_WORDS, FileOptions

MOSTLY = 0.9
"""Where this share of a column's cells, or of its different texts, are numbers or times, the rest is a mistake."""
TRUE_WORDS, FALSE_WORDS = ("true", "t", "yes", "y"), ("false", "f", "no", "n")
_ISO_TIME = r"^\d{4}[-/]\d\d?[-/]\d\d?"
_LOCAL_TIME = (
    r"^(\d\d?[-/](\d\d?|[A-Za-z]{3,9})[-/]\d\d|(\d\d?[. ]+(\d\d?|[A-Za-z]{3,9})|[A-Za-z]{3,9}\.? \d\d?)[., ]+\d{4})"
)
_DIGITS = r"(\d{1,3}([,.'\x{2019}\pZ]\d{3})+|\d*)([.,]\d+([eE][-+]?\d+)?)?"
_FORMATTED_NUMBER = rf"^([-+(\p{{Sm}}\p{{Sc}}\pZ]*{_DIGITS}[-%)\p{{Sc}}\pZ]*|#[A-Z/0]+[!?])$"
DIGITS_AND_MARKS = r"^[-+]?[\d,.'\x{2019}\pZ]+([eE][-+]?\d+)?$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_VECTOR = r"^\[(?i:[-+0-9.e,\s]|nan|null|none)*\]$"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
DAY_FIRST = [date + clock for date in ("%d %m %Y", "%d %b %Y", "%d %B %Y") for clock in _CLOCKS]
MONTH_FIRST = [date + clock for date in ("%m %d %Y", "%b %d %Y", "%B %d %Y") for clock in _CLOCKS]


class Spelling(IntEnum):
    INTEGER = 1
    DECIMAL = 2
    PADDED = 3
    """Digits after a leading zero, as in a postal code."""
    FLAG = 4
    TIME = 5
    LOCAL_TIME = 6
    """A date whose year comes last."""
    VECTOR = 7
    FORMATTED_NUMBER = 8
    """With a currency, a percent sign, thousands marks or the other decimal mark; or a spreadsheet's error."""
    WORD = 9
    GROUPED = 10
    """A decimal such as `1.412`, whose point could also mark thousands, where no decimal mark is stated."""


def as_text(raw: str, options: FileOptions) -> str:
    """Trimmed, and null where empty or one of the user's words for missing."""
    return unless_missing(f"trim({raw})", options)


def unless_missing(trimmed: str, options: FileOptions) -> str:
    return f"CASE WHEN {trimmed} NOT IN ({sql.texts(['', *(options.missing_words or ())])}) THEN {trimmed} END"


def spelling(text: str, options: FileOptions) -> str:
    """The number of a text's `Spelling`, or null where it would mean missing among numbers."""
    mark = re.escape(options.decimal_mark or ".")
    grouped = f"{text} LIKE '%.___' AND {matches(text, _GROUPED)}"  # LIKE is the quicker test
    with_thousands = rf"^[-+]?[1-9]\d{{0,2}}({_thousands_marks(options)}\d{{3}})+({mark}\d*)?$"
    rules = [
        (f"{text} IS NULL", "NULL"),
        *([(f"{as_time(text, options)} IS NOT NULL", Spelling.TIME)] if options.timestamp_format else []),
        (matches(text, with_thousands), Spelling.DECIMAL) if options.decimal_mark else (grouped, Spelling.GROUPED),
        (matches(text, rf"^[-+]?((\d+{mark}\d*|{mark}\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)$"), Spelling.DECIMAL),
        (matches(text, r"^[-+]?(0|[1-9]\d{0,17})$"), Spelling.INTEGER),
        (matches(text, r"^[-+]?0\d+$"), Spelling.PADDED),
        (matches(text, r"^[-+]?(\d+|(?i:inf|infinity))$"), Spelling.DECIMAL),
        *([(_among(text, MISSING_WORDS), "NULL")] if options.missing_words is None else []),
        (_among(text, TRUE_WORDS + FALSE_WORDS), Spelling.FLAG),
        (f"{matches(text, _ISO_TIME)} AND read_time({text}) IS NOT NULL", Spelling.TIME),
        (matches(text, _LOCAL_TIME), Spelling.LOCAL_TIME),
        (matches(text, _VECTOR), Spelling.VECTOR),
        (matches(text, f"{_FORMATTED_NUMBER}|{MONEY}"), Spelling.FORMATTED_NUMBER),
    ]
    return f"CASE {' '.join(f'WHEN {test} THEN {result}' for test, result in rules)} ELSE {Spelling.WORD} END"


def as_number(raw: str, options: FileOptions) -> str:
    text = as_text(raw, options) if options.missing_words else f"trim({raw})"
    number = f"TRY_CAST({plain_number(text, options)} AS DOUBLE)"
    if options.missing_words or options.decimal_mark:
        return number
    return f"coalesce(TRY_CAST({raw} AS DOUBLE), {number})"  # trimming takes longer than the cast, and few need it


def plain_number(text: str, options: FileOptions) -> str:
    """With a decimal point, and no marks between thousands."""
    if options.decimal_mark is None:
        return text
    return f"replace(regexp_replace({text}, {sql.text(_thousands_marks(options))}, '', 'g'), ',', '.')"


def shows_mark(raw: str, mark: str) -> str:
    """Whether a cell is a number in which `mark` can't stand between thousands."""
    return matches(f"trim({raw})", rf"^[-+]?((0?|\d{{4,}})[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}))$")


def as_flag(text: str) -> str:
    return f"CASE WHEN {_among(text, TRUE_WORDS)} THEN true WHEN {_among(text, FALSE_WORDS)} THEN false END"


def as_time(text: str, options: FileOptions) -> str:
    iso = f"CASE WHEN {matches(text, _ISO_TIME)} THEN read_time({text}) END"
    if options.timestamp_format:
        return f"coalesce(read_time_as({text}, {sql.text(options.timestamp_format)}), {iso})"
    return iso


def spaced(text: str) -> str:
    """A date with spaces for whatever stands between its parts."""
    return f"regexp_replace({text}, '[-/., ]+', ' ', 'g')"


def as_local_time(spaced_text: str, formats: Iterable[str]) -> str:
    return f"coalesce({', '.join(f'read_time_as({spaced_text}, {sql.text(format)})' for format in formats)})"


def as_vector(text: str) -> str:
    items = f"tokens({text}, {sql.text(_item_pattern(spaces_separate=True))})"
    numbers = f"list_transform({items}, lambda item: TRY_CAST(item AS DOUBLE))"
    return f"CASE WHEN {matches(text, _VECTOR)} THEN {numbers} END"


def as_name(text: str) -> str:
    """`7.0` is the name `7`."""
    whole = matches(text, r"^-?\d+\.0+$")
    return f"CASE WHEN {whole} THEN split_part({text}, '.', 1) ELSE {text} END"


def as_names(text: str, *, spaces_separate: bool) -> str:
    """A list that is written as JSON, as Python or numpy prints it, or with commas, semicolons or bars between."""
    items = f"tokens({text}, {sql.text(_item_pattern(spaces_separate))})"
    quotes = sql.text("^[\"']|[\"']$")
    bare = f"list_transform({items}, lambda item: regexp_replace(trim(item), {quotes}, '', 'g'))"
    escaped = f"CASE WHEN contains({text}, chr(92)) THEN json_list({text}) END"  # JSON may write é with a backslash
    return f"list_transform(coalesce({escaped}, {bare}), lambda item: {as_name('item')})"


def _thousands_marks(options: FileOptions) -> str:
    other = "." if options.decimal_mark == "," else ","
    return rf"[{other}'\x{{2019}}\pZ]"


def _item_pattern(spaces_separate: bool) -> str:
    marks = r",;|\[\]{}"
    ends = marks + r"\s" if spaces_separate else marks
    return "|".join(['"[^"]*"', "'[^']*'", rf"[^{marks}\s][^{ends}]*"])


def matches(text: str, pattern: str) -> str:
    return f"matches({text}, {sql.text(pattern)})"


def _among(text: str, words: tuple[str, ...]) -> str:
    return f"lower({text}) IN ({sql.texts(word.lower() for word in words)})"

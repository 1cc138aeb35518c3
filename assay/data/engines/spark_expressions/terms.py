"""A piece of Spark SQL with the type that DuckDB gives it, and the casts between types."""

import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

from sqlglot import exp

INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
FLOATS = ("FLOAT", "DOUBLE")
ZONED = "TIMESTAMP WITH TIME ZONE"
TIMES = ("DATE", "TIMESTAMP", ZONED)
NULL = '"NULL"'
_SPARK_TYPES = {
    **{name: name for name in (*INTEGERS, *FLOATS, "BOOLEAN", "DATE", "TIMESTAMP")},
    "VARCHAR": "STRING",
    ZONED: "TIMESTAMP",
    NULL: "INTEGER",
    "INTERVAL": "BIGINT",  # of microseconds
}
_MOST_EXACT_DIGITS, _PLACES_KEPT = 35, 6
"""A decimal that nears Spark's 38 digits is rounded to 6 places."""

_DIGITS = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?"
_LIKE_A_NUMBER = r"(?i)^\s*[-+]?(0[xb]\w+|[._]*\d[\d._]*(e[-+]?[\d._]*)?|[-+]\s*|nan\(\w*\))\s*$"
_DAY = r"[1-9]\d{3}-\d\d?-\d\d?"
_CLOCK = r"[T ]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?"
_OFFSET = r"Z|[-+](0\d|1[0-4])(:[0-5]\d)?"
_LIKE_A_TIME = r"(?i)^\s*-?(\d+[-/\\ ]\d+[-/\\ ]\d|inf|epoch)"

_variables = itertools.count()


class Unequal(Exception):
    """Names what Spark can't compute as DuckDB does."""


class TypedSql(NamedTuple):
    sql: str
    type: str


def spark_type(kind: str) -> str:
    if kind in _SPARK_TYPES:
        return _SPARK_TYPES[kind]
    if not (size := decimal_size(kind)) or (size[0] > _MOST_EXACT_DIGITS and size[1] > _PLACES_KEPT):
        raise Unequal(f"with the type {kind}")
    return kind


def decimal_size(kind: str) -> tuple[int, int] | None:
    """Digits, and places among them."""
    return (int(size[1]), int(size[2])) if (size := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", kind)) else None


def is_number(kind: str) -> bool:
    return kind in INTEGERS + FLOATS or decimal_size(kind) is not None


def text(value: str) -> str:
    return str(exp.Literal.string(value).sql("spark"))


def double(value: str) -> str:
    return f"CAST('{value}' AS DOUBLE)"


def fail(message: str) -> str:
    return f"raise_error({text(message)})"


def let(value: str, body: Callable[[str], str]) -> str:
    """`body` may use `value` many times. Written out each time, nested ones would grow exponentially."""
    if len(value) < 80:
        return f"({body(value)})"
    name = f"assay_term_{next(_variables)}"
    return f"transform(array({value}), {name} -> {body(name)})[0]"


def half_away(value: str) -> str:
    """A double, rounded as C's `round` does it."""
    return let(value, lambda x: f"signum({x}) * round(abs({x}))")


def cast(term: TypedSql, kind: str) -> str:
    """As DuckDB's TRY_CAST."""
    value, target = term.sql, spark_type(kind)
    if term.type == kind:
        return value
    if term.type == "VARCHAR":
        return let(value, lambda x: _from_text(x, kind))
    if kind == "VARCHAR" and term.type in (*INTEGERS, "BOOLEAN", "DATE"):
        return f"CAST({value} AS STRING)"
    if term.type in TIMES and kind in TIMES:
        return f"CAST({value} AS {target})"
    if term.type == "BOOLEAN" and is_number(kind):
        return f"TRY_CAST(CAST({value} AS INTEGER) AS {target})"
    if is_number(term.type) and kind == "BOOLEAN":
        return f"({value} <> 0)"
    if is_number(term.type) and is_number(kind):
        return _between_numbers(term, kind)
    raise Unequal(f"a cast from {term.type} to {kind}")


def _between_numbers(term: TypedSql, kind: str) -> str:
    """Spark cuts a fraction off. DuckDB rounds it: a tie to the even number for floats, and else away from 0."""
    value = term.sql
    if kind in INTEGERS and term.type not in INTEGERS:
        value = f"rint({value})" if term.type in FLOATS else f"round({value})"
    elif kind == "FLOAT" and term.type == "DOUBLE":
        return let(value, lambda x: f"if(abs({x}) > 3.4028234663852886E38 AND {x} - {x} = 0, NULL, float({x}))")
    elif term.type in FLOATS and (size := decimal_size(kind)):
        if sum(size) > _MOST_EXACT_DIGITS and size[1] > _PLACES_KEPT:
            raise Unequal(f"a cast from {term.type} to {kind}")
        units = half_away(f"double({value}) * 1E{size[1]}")
        value = f"TRY_CAST({units} AS DECIMAL({size[0]}, 0)) * {10.0 ** -size[1]:.{size[1]}f}BD"
    return f"TRY_CAST({value} AS {kind})"


def _from_text(value: str, kind: str) -> str:
    """Each engine reads rare spellings that the other doesn't. One of those stops the query, and isn't guessed at."""
    if kind == "BOOLEAN":
        yes, no = (
            f"lower({value}) IN {words}" for words in (("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0"))
        )
        return f"CASE WHEN {yes} THEN true WHEN {no} THEN false END"
    if kind == "DOUBLE":
        plain = rf"(?i)^ *({_DIGITS}|[-+]?(inf|infinity)|nan) *\z"
        read, doubtful = f"TRY_CAST({value} AS DOUBLE)", rf"{_LIKE_A_NUMBER}|^\s*[-+]?(inf|infinity|nan)\s*$"
    elif kind == "FLOAT":
        return cast(TypedSql(_from_text(value, "DOUBLE"), "DOUBLE"), kind)
    elif is_number(kind):
        plain, doubtful = r"^ *[-+]?(\d+\.?\d*|\.\d+) *\z", _LIKE_A_NUMBER
        whole = f"DECIMAL(38, {(decimal_size(kind) or (0, 0))[1]})"
        read = f"TRY_CAST(TRY_CAST({value} AS {whole}) AS {kind})"
    elif kind in TIMES:
        plain, doubtful = rf"^{_DAY}({_CLOCK}({_OFFSET})?|[T ]([01]\d|2[0-3]):[0-5]\d)?\z", _LIKE_A_TIME
        local = f"TRY_CAST({value} AS TIMESTAMP_NTZ)"  # both engines ignore an offset there
        read = f"TRY_CAST({value if kind == ZONED else local} AS {spark_type(kind)})"
    else:
        raise Unequal(f"a cast from VARCHAR to {kind}")
    refusal = fail(f"A text that is cast to {kind} has a rare spelling, which only the DuckDB engine reads.")
    return f"CASE WHEN {value} RLIKE {text(plain)} THEN {read} WHEN {value} RLIKE {text(doubtful)} THEN {refusal} END"

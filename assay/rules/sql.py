"""A rule as one SQL expression that gives the action's name.

DuckDB's form also runs on Spark, unless it reads a time, a vector or a column whose name needs quotes.
"""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import duckdb
import numpy as np

from assay.data.engines.sql import quote
from assay.data.schema import LogSchema
from assay.features.normalization import element_names
from assay.rules.rule import ARITHMETIC, COMPARISONS, FUNCTIONS, Rule, Term

Dialect = Literal["duckdb", "spark"]
_BREAK = "\0"
"""Stands for a line's end until all is indented, since a column's name can hold a real one."""
_UNPORTABLE = re.compile(r"(['\\\x00-\x1f]|\$(?=\{))")
"""Spark reads a backslash as an escape and `${x}` as a variable, and its releases differ on a doubled quote."""


class Syntax(NamedTuple):
    quoted: Callable[[str], str]
    element: str
    """Of a list, counted from 1."""
    seconds: str


_SYNTAX: dict[Dialect, Syntax] = {
    "duckdb": Syntax(quote, "{0}[{1}]", "(epoch_us({0}) / 1e6)"),
    "spark": Syntax(
        lambda name: "`" + name.replace("`", "``") + "`",
        "try_element_at({0}, {1})",
        "(unix_micros(CAST({0} AS TIMESTAMP)) / 1e6)",
    ),
}


@dataclass(frozen=True)
class SqlWriter:
    rule: Rule
    schema: LogSchema
    dialect: Dialect = "duckdb"
    possible_actions: str | None = None
    """The column that lists each row's allowed actions."""
    action_aliases: Mapping[str, str] = field(default_factory=dict)

    def expression(self) -> str:
        return self._write(self.rule.term).replace(_BREAK, "\n")

    def _write(self, term: Term) -> str:
        operator, operands = term.operator, [self._operand(term, each) for each in term.operands]
        if operator in (*COMPARISONS, *ARITHMETIC, "and", "or"):
            operands[1] = f"nullif({operands[1]}, 0)" if operator == "/" else operands[1]
            return f" {operator.upper()} ".join(operands)
        if operator in FUNCTIONS:
            return f"{operator}({', '.join(operands)})"
        forms: dict[str, Callable[[], str]] = {
            "number": lambda: _constant(term.value),
            "null": lambda: "CAST(NULL AS DOUBLE)",
            "column": lambda: self._number(term.value),
            "text": lambda: f"nullif({self._feature(term.value)}, '')",
            "in": lambda: f"{operands[0]} IN ({', '.join(map(_constant, term.value))})",
            "missing": lambda: f"{operands[0]} IS NULL",
            "not": lambda: f"NOT {operands[0]}",
            "count": lambda: f"CAST({operands[0]} AS DOUBLE)",
            "case": lambda: _case(operands),
            "leaf": lambda: self._action(term.value),
        }
        return forms[operator]()

    def _operand(self, parent: Term, term: Term) -> str:
        is_infix = term.operator in (*COMPARISONS, *ARITHMETIC, "and", "or", "not", "in", "missing")
        return f"({self._write(term)})" if is_infix and parent.operator != "case" else self._write(term)

    def _action(self, leaf: int) -> str:
        ranked = [self.schema.actions[place] for place in np.argsort(-self.rule.scores[leaf], kind="stable")]
        if not self.possible_actions:
            return _constant(ranked[0])
        return _case([*(part for name in ranked for part in (self._is_allowed(name), _constant(name))), "NULL"])

    def _is_allowed(self, action: str) -> str:
        names = [action, *(alias for alias, meant in self.action_aliases.items() if alias and meant == action)]
        column = self._name(str(self.possible_actions))
        return " OR ".join(f"array_contains({column}, {_constant(name)})" for name in names)

    def _number(self, feature: str) -> str:
        """Both engines rank NaN above every number, and would compare a float32 in its own precision."""
        if feature in self.schema.times:
            return _SYNTAX[self.dialect].seconds.format(self._feature(feature))
        double = f"CAST({self._feature(feature)} AS DOUBLE)"
        return double if feature in self.schema.flags else f"nullif({double}, 'NaN')"

    def _feature(self, name: str) -> str:
        for vector, size in self.schema.vector_sizes.items():
            if name in (elements := element_names(vector, size)):
                return _SYNTAX[self.dialect].element.format(self._feature(vector), elements.index(name) + 1)
        column, *keys = self.schema.feature_paths.get(name, [name])
        return self._name(column) + "".join(f"[{_constant(key)}]" for key in keys)

    def _name(self, column: str) -> str:
        is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", column) and column.lower() not in _keywords()
        return column if is_plain and self.dialect == "duckdb" else _SYNTAX[self.dialect].quoted(column)


def _case(parts: Sequence[str]) -> str:
    lines = [f"WHEN {condition} THEN {result}" for condition, result in zip(parts[::2], parts[1::2], strict=False)]
    return _BREAK.join(["CASE", *lines, f"ELSE {parts[-1]}"]).replace(_BREAK, _BREAK + "  ") + _BREAK + "END"


def _constant(value: Any) -> str:
    """A number with an exponent is a double in both engines, and one without would be a decimal."""
    if not isinstance(value, str):
        is_whole = float(value).is_integer() and abs(value) < 2**31
        return str(int(value)) if is_whole else repr(float(value)) + "e0" * ("e" not in repr(float(value)))
    parts = [f"chr({ord(part)})" if odd % 2 else f"'{part}'" for odd, part in enumerate(_UNPORTABLE.split(value))]
    return f"({' || '.join(parts)})" if parts[1:] else parts[0]


@functools.cache
def _keywords() -> set[str]:
    with duckdb.connect() as connection:
        query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
        return {name for (name,) in connection.execute(query).fetchall()}

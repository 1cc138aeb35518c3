"""Texts in users' SQL that the table spells otherwise. Such SQL is valid, and misses the rows that it was meant for."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from assay.core.errors import DataError
from assay.data.columns import spellings
from assay.data.columns.expressions import columns_in, compile_expression, parse_expression
from assay.data.columns.table import Column
from assay.data.columns.values import Values
from assay.data.engines import sql
from assay.features.look_alikes import respellings, spelled_out

_MOST_TEXTS = 100_000
_LONGEST_FLAG = len("false")
_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Nullif)


@dataclass(frozen=True)
class Literal:
    text: str
    pattern: str | None = None
    """A regular expression, where `text` need not be the whole value."""

    def matches(self, value: str) -> bool:
        return value == self.text if self.pattern is None else bool(re.fullmatch(self.pattern, value, re.DOTALL))

    def near(self, values: Collection[str]) -> Iterable[str]:
        """The values that it would match, but for case or the like."""
        if self.pattern is None:
            return respellings(values, [self.text])
        return [value for value in values if re.fullmatch(self.pattern, value, re.DOTALL | re.IGNORECASE)]


def literals_in(expression: str, key: str) -> dict[str, list[Literal]]:
    """The texts that the expression looks for, by the SQL of what it compares them with."""
    found: dict[str, list[Literal]] = {}
    for subject, literal in _tests(parse_expression(expression, key)):
        if subject.find(exp.Column):
            found.setdefault(subject.unnest().sql("duckdb", comments=False), []).append(literal)
    return found


def near_miss(literals: Collection[Literal], values: Iterable[str]) -> tuple[str, str] | None:
    """A literal, and a value that looks like it and that none of the literals matches."""
    missed = sorted(value for value in values if not any(literal.matches(value) for literal in literals))
    return next(((literal.text, value) for literal in literals for value in literal.near(missed)), None)


def check_literals(expression: str, key: str, values: Values, exact: Collection[Column]) -> None:
    table = values.table
    for subject, literals in literals_in(expression, key).items():
        columns = [table.get(name, key) for name in sorted(columns_in(subject, key))]
        if all(column in exact for column in columns):
            continue
        if (value := compile_expression(subject, key, values)).kind != "text":
            continue
        # Only to keep the result small: Unicode has more ways to spell a word than SQL can fold.
        letters = "regexp_replace(lower(held), '[^a-z]', '', 'g')"
        similar = [f"contains({letters}, {sql.text(_longest_word(literal.text))})" for literal in literals]
        among = sql.combine("OR", [spellings.matches("held", f"[^ -~]|^.{{0,{_LONGEST_FLAG}}}$"), *similar])
        query = f"SELECT DISTINCT held FROM (SELECT {value.sql} AS held FROM {table.view}) AS h WHERE {among}"
        if pair := near_miss(literals, [row["held"] for row in table.session.fetch(f"{query} LIMIT {_MOST_TEXTS}")]):
            raise DataError(
                f"{spelled_out(pair)} count as different: {key} has the first, and {subject} the second. "
                f"If they mean the same, write the table's spelling, or list each with IN. If they differ on purpose, "
                f"list {', '.join(repr(column.name) for column in columns)} in input_table_spec.exact_columns."
            )


def _tests(tree: Any) -> Iterator[tuple[Any, Literal]]:
    for node in tree.walk():
        if isinstance(node, _EQUALITIES):
            pairs = [(node.this, node.expression), (node.expression, node.this)]
        elif isinstance(node, exp.In):
            pairs = [pair for item in node.expressions for pair in ((node.this, item), (item, node.this))]
        elif isinstance(node, exp.Case) and node.this:
            pairs = [(node.this, branch.this) for branch in node.args["ifs"]]
        elif isinstance(node, exp.Like | exp.StartsWith):
            pairs = [(node.this, node.expression)]
        else:
            continue
        for subject, other in pairs:
            if (literal := other.unnest()).is_string:
                yield subject, Literal(literal.name, _pattern(node, literal.name))


def _pattern(test: Any, text: str) -> str | None:
    if isinstance(test, exp.Like):
        return "".join({"%": ".*", "_": "."}.get(part) or re.escape(part) for part in re.sub("%+", "%", text))
    return f"{re.escape(text)}.*" if isinstance(test, exp.StartsWith) else None


def _longest_word(text: str) -> str:
    return str(max(re.findall("[a-z]+", text.lower()), key=len, default=""))

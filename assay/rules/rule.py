"""A rule as one expression, from which both its SQL and its tensors are made, so that they can't differ."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from assay.core.arrays import Floats
from assay.core.results.solution import Split, Tree

COMPARISONS = ("<", "<=", ">", ">=", "=", "<>")
ARITHMETIC = ("+", "-", "*", "/")
FUNCTIONS = ("abs", "least", "greatest", "coalesce")


class Term(NamedTuple):
    """An operator and its operands, in SQL's logic of three values. Beside those of the lists above, there are:

    `number`, `null`    a constant
    `column`, `text`    the feature named by `value`, which is null where it is NaN or empty
    `in`                whether the operand is among those of `value`
    `missing`, `not`, `and`, `or`
    `count`             a condition as 0 or 1
    `case`              conditions and results in turn, and last what holds otherwise
    `leaf`              the row of `Rule.scores` that `value` counts to
    """

    operator: str
    operands: tuple["Term", ...] = ()
    value: Any = None

    def walk(self) -> Iterator["Term"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()


@dataclass(frozen=True)
class Rule:
    """A state takes the allowed action that scores highest in its leaf, and of equals the first."""

    term: Term
    scores: Floats
    """[L, A]"""

    @classmethod
    def of_tree(cls, tree: Tree) -> Self:
        numbers = itertools.count()

        def term(node: Tree) -> Term:
            if node.split is None:
                return Term("leaf", value=next(numbers))
            condition, (passed, failed) = _condition(node.split), map(term, node.branches)
            return Term("case", (condition, passed, *(failed.operands or [failed])))

        return cls(term(tree), np.array([leaf.scores for leaf in tree.leaves()]))

    def decides_as(self, other: Self) -> bool:
        return self.term == other.term and np.array_equal(self.scores, other.scores)

    @property
    def texts(self) -> dict[str, list[str]]:
        """By feature, those that it looks for."""
        found: dict[str, set[str]] = {}
        for term in self.term.walk():
            if term.operator == "in" and term.operands[0].operator == "text":
                found.setdefault(term.operands[0].value, set()).update(term.value)
        return {name: sorted(texts - {""}) for name, texts in found.items()}


def _condition(split: Split) -> Term:
    feature = Term("text" if split.kind == "text" else "column", value=split.feature)
    if split.test == "given":
        return Term("not", (Term("missing", (feature,)),))
    if split.test == "in":
        return Term("in", (feature,), tuple(split.texts or split.numbers))
    return Term(split.test, (feature, Term("number", value=split.numbers[0])))

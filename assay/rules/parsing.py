"""A user's SQL as a `Rule`. It takes what tensors can compute exactly, and names whatever else it meets."""

from typing import Any

import numpy as np
from sqlglot import exp

from assay.core.config.base import parse
from assay.core.config.fields import Name
from assay.core.errors import ConfigError, suggest
from assay.data.actions.names import spelled_as_in
from assay.data.columns.expressions import over_numbers, parse_expression
from assay.data.schema import LogSchema
from assay.features.normalization import element_names
from assay.rules.rule import Rule, Term

_COMPARISONS = {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=", exp.EQ: "=", exp.NEQ: "<>"}
_ARITHMETIC = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/"}
_FUNCTIONS = {exp.Abs: "abs", exp.Least: "least", exp.Greatest: "greatest", exp.Coalesce: "coalesce"}
_LOGIC = {exp.And: "and", exp.Or: "or", exp.Not: "not"}
_CONDITIONS = (*_COMPARISONS, *_LOGIC, exp.In, exp.Between, exp.Is)
_ZERO = Term("number", value=0.0)


def parse_rule(expression: str, schema: LogSchema, key: str) -> Rule:
    """Its leaves are the actions. Each scores 1 in its own, and 0 in the others."""
    tree = parse_expression(over_numbers(expression, {name.lower() for name in schema.numeric}, key), key)
    return Rule(_Parser(schema, key).action(tree), np.eye(len(schema.actions)))


class _Parser:
    def __init__(self, schema: LogSchema, key: str) -> None:
        self._schema, self._key = schema, key
        names = [*schema.numeric, *schema.categorical]
        self._features = {".".join(path).lower(): name for name, path in schema.feature_paths.items()}
        self._features |= {name.lower(): name for name in names}

    def action(self, node: Any) -> Term:
        node, actions = node.unnest(), self._schema.actions
        if isinstance(node, exp.Case | exp.If):
            return self._case(node, gives_action=True)
        if isinstance(node, exp.Boolean) or node.is_string or node.is_number:
            written = node.to_py()
            name = spelled_as_in(actions, str(parse(Name, float(written) if node.is_number else written)))
            if name in actions:
                return Term("leaf", value=actions.index(name))
            raise ConfigError(
                f"{self._key} gives the action '{name}', which the log never holds. {suggest(name, actions)}"
            )
        raise ConfigError(
            f"{self._key} must name an action in each branch, as in CASE WHEN x > 0 THEN 'a' ELSE 'b' END, "
            f"and one gives {node.sql('duckdb')[:80]}. An action's name goes in 'single quotes'."
        )

    def _case(self, node: Any, gives_action: bool) -> Term:
        result = self.action if gives_action else self._number
        is_case = isinstance(node, exp.Case)
        branches, otherwise = node.args["ifs"] if is_case else [node], node.args.get("default" if is_case else "false")
        if otherwise is None and gives_action:
            raise ConfigError(f"{self._key} gives no action for some rows. End each CASE with ELSE.")
        parts = []
        for branch in branches:
            test = node.this.eq(branch.this) if is_case and node.this else branch.this
            parts += [self._condition(test), result(branch.args["true"])]
        return Term("case", (*parts, result(otherwise or exp.Null())))

    def _condition(self, node: Any) -> Term:
        node = node.unnest()
        if type(node) in _LOGIC:
            return Term(_LOGIC[type(node)], tuple(map(self._condition, node.iter_expressions())))
        if isinstance(node, exp.Between):
            return self._condition(exp.and_(node.this >= node.args["low"], node.this <= node.args["high"]))
        if isinstance(node, exp.Is):
            return self._is(node)
        if isinstance(node, exp.In | exp.EQ | exp.NEQ) and (among := self._among_texts(node)):
            return Term("not", (among,)) if isinstance(node, exp.NEQ) else among
        if isinstance(node, exp.In):
            tests = [self._condition(node.this.eq(each)) for each in node.expressions]
            return Term("or", tuple(tests)) if tests[1:] else tests[0]
        if type(node) in _COMPARISONS:
            return Term(_COMPARISONS[type(node)], (self._number(node.this), self._number(node.expression)))
        return Term("<>", (self._number(node), _ZERO))

    def _is(self, node: Any) -> Term:
        if isinstance(node.expression, exp.Null):
            test = Term("missing", (self._text(node.this) or self._number(node.this),))
        else:  # IS TRUE and IS FALSE are never null
            test = self._condition(node.this if node.expression.to_py() else exp.not_(node.this))
            test = Term(">", (Term("coalesce", (Term("count", (test,)), _ZERO)), _ZERO))
        return Term("not", (test,)) if node.args.get("negate") else test

    def _among_texts(self, node: Any) -> Term | None:
        subject, *sought = sorted(node.iter_expressions(), key=lambda each: bool(each.is_string))
        subject, stand_in = subject.unnest(), None
        if isinstance(subject, exp.Coalesce) and len(subject.expressions) == 1 and subject.expressions[0].is_string:
            subject, stand_in = subject.this, subject.expressions[0].name
        if not (text := self._text(subject)):
            return None
        if not all(each.is_string for each in sought):
            raise ConfigError(f"{self._key}: '{text.value}' holds text. Compare it with texts in 'single quotes'.")
        among, missing = Term("in", (text,), tuple(each.name for each in sought)), Term("missing", (text,))
        if stand_in is None:
            return among
        return (
            Term("or", (missing, among)) if stand_in in among.value else Term("and", (Term("not", (missing,)), among))
        )

    def _text(self, node: Any) -> Term | None:
        node = node.unnest()
        if isinstance(node, exp.Nullif) and node.expression.is_string and not node.expression.name:
            return self._text(node.this)
        is_text = isinstance(node, exp.Column | exp.Bracket) and self._feature(node) in self._schema.categorical
        return Term("text", value=self._feature(node)) if is_text else None

    def _number(self, node: Any) -> Term:
        node = node.unnest()
        if isinstance(node, exp.Null):
            return Term("null")
        if isinstance(node, exp.Boolean) or node.is_number:
            return Term("number", value=float(node.to_py()))
        if isinstance(node, exp.Column | exp.Bracket) and not self._text(node):
            return Term("column", value=self._feature(node))
        if isinstance(node, _CONDITIONS):
            return Term("count", (self._condition(node),))
        if isinstance(node, exp.Case | exp.If):
            return self._case(node, gives_action=False)
        if operator := (_ARITHMETIC | _FUNCTIONS).get(type(node)):
            return Term(operator, tuple(map(self._number, node.iter_expressions())))
        if isinstance(node, exp.Neg):
            return Term("-", (_ZERO, self._number(node.this)))
        return self._converted(node)

    def _converted(self, node: Any) -> Term:
        """Every feature is a double already, and null where it is NaN."""
        is_nullif = isinstance(node, exp.Nullif)
        if (isinstance(node, exp.Cast) and node.is_type("double")) or (is_nullif and node.expression.name == "NaN"):
            return self._number(node.this)
        if is_nullif:
            return Term("case", (self._condition(node.this.eq(node.expression)), Term("null"), self._number(node.this)))
        raise ConfigError(
            f"{self._key}: a policy file can't compute {node.sql('duckdb')[:80]}. Of numbers it takes comparisons, "
            "+ - * /, abs, least, greatest, coalesce and nullif, and of texts =, <>, IN and IS NULL. Rewrite that part "
            "with those, or compute it in the table and add it to state_features."
        )

    def _feature(self, node: Any) -> str:
        column, keys = (node.this, node.expressions) if isinstance(node, exp.Bracket) else (node, [])
        name = ".".join(part.name for part in column.parts) if isinstance(column, exp.Column) else column.sql("duckdb")
        if size := self._schema.vector_sizes.get(vector := self._features.get(name.lower(), "")):
            if keys and keys[0].is_int and 1 <= keys[0].to_py() <= size:
                return element_names(vector, size)[int(keys[0].to_py()) - 1]
            raise ConfigError(f"{self._key}: '{name}' is a vector. Pick an element, from {name}[1] to {name}[{size}].")
        name = ".".join([name, *(key.name for key in keys)])
        if name.lower() not in self._features:
            raise ConfigError(
                f"{self._key} reads '{name}', which is not among the state_features, and a policy sees only those. "
                f"{suggest(name, self._features.values())} An action's name goes in 'single quotes'."
            )
        return self._features[name.lower()]

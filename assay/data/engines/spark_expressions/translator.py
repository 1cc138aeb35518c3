"""One expression, node by node. DuckDB itself checks it, types each node and computes what is constant."""

import re
from collections.abc import Callable
from typing import Any

from sqlglot import exp

from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError
from assay.data.engines import duckdb_session, sql
from assay.data.engines.session import Session
from assay.data.engines.spark_dialect import to_spark
from assay.data.engines.spark_expressions import functions
from assay.data.engines.spark_expressions.terms import (
    FLOATS,
    INTEGERS,
    NULL,
    TIMES,
    TypedSql,
    Unequal,
    cast,
    is_number,
    let,
    spark_type,
    text,
)

_COMPARISONS = {
    exp.EQ: "{0} = {1}",
    exp.NEQ: "{0} <> {1}",
    exp.NullSafeEQ: "{0} <=> {1}",
    exp.NullSafeNEQ: "NOT {0} <=> {1}",
    exp.GT: "{0} > {1}",
    exp.GTE: "{0} >= {1}",
    exp.LT: "{0} < {1}",
    exp.LTE: "{0} <= {1}",
}
_EXACT = {
    exp.Add: "try_add({0}, {1})",
    exp.Sub: "try_subtract({0}, {1})",
    exp.Mul: "try_multiply({0}, {1})",
    exp.Mod: "try_mod({0}, {1})",
    exp.IntDiv: "{0} div {1}",
}
_BY_OPERAND_TYPE: dict[type, tuple[str, Callable[..., str]]] = {
    exp.And: ("BOOLEAN", "({} AND {})".format),
    exp.Or: ("BOOLEAN", "({} OR {})".format),
    exp.Not: ("BOOLEAN", "(NOT {})".format),
    exp.Add: ("DOUBLE", "({} + {})".format),
    exp.Sub: ("DOUBLE", "({} - {})".format),
    exp.Mul: ("DOUBLE", "({} * {})".format),
    exp.Div: ("DOUBLE", functions.divide),
    exp.IntDiv: ("DOUBLE", functions.divide_or_stop),
    exp.Mod: ("DOUBLE", functions.remainder),
    exp.Neg: ("DOUBLE", "(- {})".format),
    exp.Abs: ("DOUBLE", "abs({})".format),
    exp.Pow: ("DOUBLE", functions.power),
    exp.Sqrt: ("DOUBLE", "sqrt({})".format),
    exp.Exp: ("DOUBLE", "exp({})".format),
    exp.Ln: ("DOUBLE", functions.logarithm),
    exp.Log: ("DOUBLE", functions.to_base),
    exp.Floor: ("DOUBLE", functions.floor),
    exp.Ceil: ("DOUBLE", functions.ceil),
    exp.Sign: ("DOUBLE", functions.sign),
    exp.IsInf: ("DOUBLE", functions.is_infinite),
    exp.DPipe: ("VARCHAR", "concat({}, {})".format),
    exp.Lower: ("VARCHAR", functions.lower),
    exp.Upper: ("VARCHAR", functions.upper),
    exp.Length: ("VARCHAR", "length({})".format),
    exp.StartsWith: ("VARCHAR", "startswith({}, {})".format),
}


def translate(tree: Any, key: str) -> str:
    """`tree` is as `Session.expression` takes it."""
    columns: dict[str, TypedSql] = {}

    def stand_in(node: Any) -> Any:
        if not (isinstance(node, exp.Var) and "type" in node.meta):
            return node
        columns[name := f"column_{len(columns)}"] = TypedSql(to_spark(node.name), node.meta["type"])
        return exp.column(name)

    tree = tree.transform(stand_in)
    with duckdb_session.connect(ResourceOptions(cpu=1), None) as duckdb:
        translator = _Translator(duckdb, columns)
        try:
            return translator.typed(tree, translator.type_of(tree))
        except Unequal as part:
            raise ConfigError(
                f"{key}: Spark can't compute {part} as DuckDB does. "
                "Write it another way, compute it in the table, or use the DuckDB engine."
            ) from None


class _Translator:
    def __init__(self, duckdb: Session, columns: dict[str, TypedSql]) -> None:
        self._duckdb, self._columns = duckdb, columns
        self._answers: dict[str, Any] = {}
        nulls = sql.select({"one": "1"} | {name: f"CAST(NULL AS {term.type})" for name, term in columns.items()})
        self._row = duckdb.define(f"SELECT {nulls}", store=True)

    def type_of(self, *nodes: Any) -> str:
        """Of several, the one in which they are compared."""
        if nodes[1:]:
            kinds = {self.type_of(node) for node in nodes if not node.unnest().is_string} - {NULL}
            if "VARCHAR" in kinds and len(kinds) > 1:
                raise Unequal(f"a comparison of {' with '.join(sorted(kinds))} without a CAST")
            if any(map(is_number, kinds)):
                nodes = tuple(node for node in nodes if self.type_of(node) != "BOOLEAN")
        listed = ", ".join(map(_written, nodes))
        return str(self._ask(f"typeof({f'coalesce({listed})' if nodes[1:] else listed})"))

    def typed(self, node: Any, kind: str) -> str:
        node = node.unnest()
        if (own := self.type_of(node)) == NULL:
            return f"CAST(NULL AS {spark_type(kind)})"
        if _is_constant(node):
            return self._constant(node, kind)
        value = self._columns[node.name].sql if isinstance(node, exp.Column) else self._operation(node, own)
        return cast(TypedSql(f"CAST({value} AS {spark_type(own)})", own), kind)

    def _ask(self, expression: str) -> Any:
        if expression not in self._answers:
            self._answers[expression] = self._duckdb.fetch_one(f"SELECT {expression} AS a FROM {self._row}")["a"]
        return self._answers[expression]

    def _constant(self, node: Any, kind: str) -> str:
        target, value = spark_type(kind), f"CAST({_written(node)} AS {kind})"
        if kind == "INTERVAL" and self._months(value):
            raise Unequal("with an INTERVAL of months or years, other than added to a time,")
        found = self._ask(f"CAST({f'epoch_us({value})' if kind == 'INTERVAL' else value} AS VARCHAR)")
        if found is None:
            return f"CAST(NULL AS {target})"
        if kind in TIMES and not re.fullmatch(r"\d{4}-[-\d :.+]+", found):
            raise Unequal(f"with the time '{found}'")
        return f"CAST({text('nan' if kind in FLOATS and 'nan' in found else found)} AS {target})"

    def _months(self, interval: str) -> int:
        return int(self._ask(f"12 * year({interval}) + month({interval})") or 0)

    def _alike(self, *nodes: Any) -> list[str]:
        kind = self.type_of(*nodes)
        return [self.typed(node, kind) for node in nodes]

    def _operation(self, node: Any, kind: str) -> str:
        operands = list(node.iter_expressions())
        match node:
            case exp.Cast():
                return self._cast(node, kind)
            case exp.Is():
                return self._is(node.this.unnest(), node.expression)
            case exp.Case() | exp.If():
                return self._case(node, kind)
            case exp.Coalesce() | exp.Least() | exp.Greatest():
                values = [self.typed(operand, kind) for operand in operands]
                return f"{node.key}({', '.join(values)})" if values[1:] else values[0]
            case exp.Nullif():
                return self._nullif(node, kind)
            case exp.In():
                value, *others = self._alike(*operands)
                return f"({value} IN ({', '.join(others)}))"
            case exp.Between() if not node.args.get("symmetric"):
                return "({} BETWEEN {} AND {})".format(*self._alike(node.this, node.args["low"], node.args["high"]))
            case exp.Like() | exp.ILike() | exp.Trim() | exp.Substring():
                return self._of_text(node)
            case exp.Extract() | exp.DayOfWeek():
                return self._extract(node)
            case exp.Length() if self.type_of(node.this).endswith("[]") and isinstance(node.this.unnest(), exp.Column):
                return f"size({self._columns[node.this.unnest().name].sql})"
        if type(node) in _COMPARISONS:
            return f"({_COMPARISONS[type(node)].format(*self._alike(node.this, node.expression))})"
        return self._function(node, kind)

    def _nullif(self, node: Any, kind: str) -> str:
        common = self.type_of(node.this, node.expression)
        other = self.typed(node.expression, common)
        return let(self.typed(node.this, kind), lambda x: f"if({cast(TypedSql(x, kind), common)} = {other}, NULL, {x})")

    def _function(self, node: Any, kind: str) -> str:
        operands = [operand for operand in (node.this, node.args.get("expression")) if operand]
        if isinstance(node, exp.Round):
            return self._round(node, kind)
        if type(node) not in _BY_OPERAND_TYPE or node.args.get("decimals"):
            raise Unequal(f"this form of {node.key.upper()}")
        if isinstance(node, exp.Add | exp.Sub) and {*map(self.type_of, operands)} & {*TIMES}:
            return self._of_times(node, kind)
        if isinstance(node, exp.Mul | exp.Div) and kind == "INTERVAL":
            raise Unequal("a multiple of an INTERVAL")
        if kind not in FLOATS and isinstance(node, (*_EXACT, exp.Neg, exp.Abs, exp.Floor, exp.Ceil)):
            return self._exact(node, operands, kind)
        wanted, write = _BY_OPERAND_TYPE[type(node)]
        if kind == "FLOAT":
            return write(*(f"double({self.typed(operand, kind)})" for operand in operands))
        return write(*(self.typed(operand, wanted) for operand in operands))

    def _exact(self, node: Any, operands: list[Any], kind: str) -> str:
        """A decimal's operands keep their own places."""
        kinds = [kind if kind in (*INTEGERS, "INTERVAL") or each.is_string else self.type_of(each) for each in operands]
        values = list(map(self.typed, operands, kinds))
        if type(node) in _EXACT:
            return functions.exact(_EXACT[type(node)], spark_type(kind), *values)
        return f"(- {values[0]})" if isinstance(node, exp.Neg) else f"{node.key}({values[0]})"

    def _round(self, node: Any, kind: str) -> str:
        given = node.args.get("decimals") or exp.Literal.number(0)
        if not _is_constant(given) or (places := self._ask(f"CAST({_written(given)} AS INTEGER)")) is None:
            raise Unequal("round() to a number of places that is no constant")
        if kind in FLOATS:
            return functions.rounded(f"double({self.typed(node.this, kind)})", places)
        return f"round({self.typed(node.this, self.type_of(node.this))}, {min(max(places, -38), 38)})"

    def _cast(self, node: Any, kind: str) -> str:
        own = self.type_of(node.this)
        return cast(TypedSql(self.typed(node.this, own), own), kind)

    def _is(self, subject: Any, state: Any) -> str:
        if isinstance(state, exp.Boolean):
            return f"({self.typed(subject, 'BOOLEAN')} <=> {state.sql()})"
        if not isinstance(state, exp.Null):
            raise Unequal("this form of IS")
        is_column = isinstance(subject, exp.Column)  # it may then be of any type
        return (
            f"({self._columns[subject.name].sql if is_column else self.typed(subject, self.type_of(subject))} IS NULL)"
        )

    def _case(self, node: Any, kind: str) -> str:
        is_case = isinstance(node, exp.Case)
        subject, otherwise = (node.this, node.args.get("default")) if is_case else (None, node.args.get("false"))
        words = ["CASE"]
        for branch in node.args["ifs"] if is_case else [node]:
            test = (
                "{} = {}".format(*self._alike(subject, branch.this)) if subject else self.typed(branch.this, "BOOLEAN")
            )
            words.append(f"WHEN {test} THEN {self.typed(branch.args['true'], kind)}")
        return " ".join([*words, f"ELSE {self.typed(otherwise or exp.Null(), kind)} END"])

    def _of_text(self, node: Any) -> str:
        values = [self.typed(each, "VARCHAR") for each in (node.this, node.args.get("expression")) if each]
        if isinstance(node, exp.Trim):
            return functions.trim(node.args.get("position") or "BOTH", *values)
        if isinstance(node, exp.Substring):
            places = (self.typed(each, "BIGINT") for each in (node.args["start"], node.args.get("length")) if each)
            return functions.substring(*values, *places)
        matches = functions.like(*(map(functions.lower, values) if isinstance(node, exp.ILike) else values))
        return f"(NOT {matches})" if node.args.get("negate") else matches

    def _extract(self, node: Any) -> str:
        field, time = (node.this.name.lower(), node.expression) if isinstance(node, exp.Extract) else ("dow", node.this)
        if self.type_of(time) != "INTERVAL":
            return functions.extract(field, self.typed(time, "TIMESTAMP"))
        if field != "epoch":
            raise Unequal(f"extract({field} FROM ...) of an INTERVAL")
        return f"({self.typed(time, 'INTERVAL')} / 1E6)"

    def _of_times(self, node: Any, kind: str) -> str:
        time, other, sign = node.this, node.expression, "+" if isinstance(node, exp.Add) else "-"
        if kind == "BIGINT":
            return f"datediff({self.typed(time, 'DATE')}, {self.typed(other, 'DATE')})"
        if kind == "INTERVAL":
            return "(unix_micros({}) - unix_micros({}))".format(*self._alike(time, other))
        if self.type_of(time) not in TIMES:
            time, other = other, time
        if kind == "DATE":
            return f"date_add({self.typed(time, kind)}, {sign} {self.typed(other, 'INTEGER')})"
        start, interval = self.typed(time, kind), f"CAST({_written(other)} AS INTERVAL)"
        if not (_is_constant(other) and (months := self._months(interval))):
            return f"timestamp_micros(unix_micros({start}) {sign} {self.typed(other, 'INTERVAL')})"
        if self._ask(f"{interval} <> to_months({months})"):  # which part DuckDB adds first depends on sign and type
            raise Unequal("with an INTERVAL of both months and shorter units")
        return f"timestampadd(MONTH, {sign} ({months}), {start})"


def _written(node: Any) -> str:
    return f"({node.sql('duckdb', comments=False)})"


def _is_constant(node: Any) -> bool:
    return node.find(exp.Column) is None

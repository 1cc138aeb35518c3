"""Users' SQL: one expression over a row's columns, which can reach nothing else."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import sqlglot
from numpy.typing import NDArray
from sqlglot import exp

from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError, suggest
from assay.data.columns.spellings import FALSE_WORDS, TRUE_WORDS
from assay.data.columns.table import Column, Table
from assay.data.columns.values import Value, Values, by_type
from assay.data.engines import sql
from assay.data.engines.duckdb_session import connect
from assay.data.io.files import FileOptions

MOST_CHARACTERS = 10_000
MOST_DEPTH = 200
_CHECK_TYPES = "Check the types of its columns, and cast where they differ."

_SQL_TYPES = {"integer": "BIGINT", "number": "DOUBLE", "flag": "BOOLEAN", "text": "VARCHAR", "vector": "DOUBLE[]"}
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg, exp.Pow)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Between)
_CONDITIONS = (*_COMPARISONS, exp.And, exp.Or, exp.Not, exp.Is, exp.Like, exp.ILike)
_SYNTAX = (
    *(exp.Column, exp.Identifier, exp.Bracket, exp.Literal, exp.Boolean, exp.Null, exp.Paren, exp.DPipe),
    *(exp.Case, exp.If, exp.Cast, exp.DataType, exp.DataTypeParam, exp.Var, exp.Interval),
    exp.DayOfWeek,  # as which extract(dow FROM ...) is read
)
_FUNCTIONS: dict[str, type[exp.Func]] = {
    "abs": exp.Abs,
    "sign": exp.Sign,
    "sqrt": exp.Sqrt,
    "exp": exp.Exp,
    "ln": exp.Ln,
    "log10": exp.Log,
    "pow": exp.Pow,
    "round": exp.Round,
    "floor": exp.Floor,
    "ceil": exp.Ceil,
    "isinf": exp.IsInf,
    "least": exp.Least,
    "greatest": exp.Greatest,
    "coalesce": exp.Coalesce,
    "nullif": exp.Nullif,
    "lower": exp.Lower,
    "upper": exp.Upper,
    "trim": exp.Trim,
    "length": exp.Length,
    "substring": exp.Substring,
    "starts_with": exp.StartsWith,
    "extract": exp.Extract,
}
_ALLOWED: tuple[Any, ...] = (*_ARITHMETIC, *_CONDITIONS, *_SYNTAX, *_FUNCTIONS.values())


def columns_in(expression: str, key: str) -> set[str]:
    return {_name(column) for column in parse_expression(expression, key).find_all(exp.Column)}


def compile_expression(
    expression: str, key: str, values: Values, wanted: Literal["number", "flag"] | None = None
) -> Value:
    """Check the expression that the config has at `key`, and compute it once for every row."""
    table, bound = values.table, expression_sql(expression, key, values)
    with table.session.blaming(f"{key} can't be computed", _CHECK_TYPES):
        view = table.session.define(f"SELECT {sql.select({'result': bound})} FROM {table.view}")
        value = by_type(Column(expression, bound, table.session.schema(view).field(0).type, ()))
        table.session.fetch(f"SELECT count(result) FROM {view}")
    if (wanted == "flag" and value.kind != "flag") or (wanted == "number" and not value.is_number):
        example = "be true or false, as in spend > 0" if wanted == "flag" else "be a number"
        raise ConfigError(f"{key} gives {value.column.type}, and must {example}.")
    return value


def expression_sql(expression: str, key: str, values: Values) -> str:
    """Over the table's typed columns, for its engine."""
    table = values.table

    def bind(node: Any) -> Any:
        if not isinstance(node, exp.Column | exp.Bracket):
            return node
        column = _column(node, table, key)
        if column.has_entries or column.is_list:
            raise ConfigError(f"{key}: '{column.name}' holds several values. Pick one, as in {column.name}['key'].")
        value = values.feature(column)
        bound = exp.Var(this=f"({value.sql})")
        bound.meta["type"] = _sql_type(value)
        return bound

    tree = exp.Paren(this=parse_expression(expression, key))
    for cast in list(tree.find_all(exp.Cast))[::-1]:  # what can't be cast is null, which the checks show by row
        cast.replace(exp.TryCast(this=cast.this, to=cast.to))
    for operation in list(tree.find_all(*_ARITHMETIC)):
        for operand in list(operation.iter_expressions()):
            if _is_flag(operand.unnest(), values, key):  # `click - 5 * unsubscribe` on boolean columns
                operand.replace(exp.cast(operand.copy(), "DOUBLE"))
    tree = tree.transform(bind)
    with table.session.blaming(f"{key} can't be computed", _CHECK_TYPES):
        return table.session.expression(tree, key)


def evaluate_expression(expression: str, columns: Mapping[str, NDArray[Any]], key: str) -> NDArray[Any]:
    """The expression's value in each row. NaN and "" are null; a null result is false, NaN or ""."""
    rows = pa.table({name: values for name, values in columns.items() if values.ndim == 1})
    with connect(ResourceOptions(cpu=1), None) as session:
        table = Table(session, {0: (key, rows)}, FileOptions())
        numeric = {name.lower() for name, values in columns.items() if values.dtype.kind == "f"}
        value = compile_expression(over_numbers(expression, numeric, key), key, Values(table))
        result = {"flag": f"coalesce({value.sql}, false)", "text": f"coalesce({value.sql}, '')"}.get(value.kind)
        with session.blaming(f"{key} can't be computed", _CHECK_TYPES):
            return np.array(session.collect(f"SELECT {result or value.number} FROM {table.view}")[0])


def over_numbers(expression: str, numeric: set[str], key: str) -> str:
    """Arrays hold booleans and times as numbers, so a 'yes' or a '2025-03-01' that they meet becomes one too."""
    tree = parse_expression(expression, key)
    for comparison in list(tree.find_all(*_COMPARISONS, exp.Case)):
        sides = list(comparison.iter_expressions())
        if isinstance(comparison, exp.Case):  # as in CASE member WHEN 'yes' THEN ...
            sides = [comparison.this, *(branch.this for branch in comparison.args["ifs"])] if comparison.this else []
        names = [_name(side) for side in sides if isinstance(side, exp.Column) and _name(side).lower() in numeric]
        for side in sides if names else ():
            literal = side.this if isinstance(side, exp.Cast) else side  # as in DATE '2025-03-01'
            if literal.is_string:
                side.replace(exp.Literal.number(_as_number(literal.name, names[0], key)))
    return str(tree.sql("duckdb", comments=False))


def _as_number(text: str, column: str, key: str) -> float:
    word = text.strip().lower()
    if word in TRUE_WORDS + FALSE_WORDS:
        return float(word in TRUE_WORDS)
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    with suppress(ValueError):
        time = datetime.fromisoformat(text.strip())
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    raise ConfigError(
        f"{key} compares '{column}', which holds numbers, booleans or times, with the text '{text}'. "
        "Write a number, true or false, or a time such as '2025-03-01'. IS NULL finds missing values."
    )


def parse_expression(expression: str, key: str) -> Any:
    if len(expression) > MOST_CHARACTERS:
        raise ConfigError(f"{key} is longer than {MOST_CHARACTERS:,} characters. Compute it in the table instead.")
    try:
        trees = [tree for tree in sqlglot.parse(expression, read="duckdb") if tree is not None]
    except sqlglot.ParseError as error:
        near = error.errors[0]["highlight"] if error.errors else expression
        raise ConfigError(
            f"{key} is not valid SQL near '{near}'. Text goes in 'single quotes', and odd column names in \"double\"."
        ) from None
    except sqlglot.errors.SqlglotError:
        raise ConfigError(f"{key} is not valid SQL. Is a quote left open?") from None
    except RecursionError:
        raise _too_deep(key) from None
    if len(trees) != 1:
        raise ConfigError(f"{key} must be one SQL expression, and holds {len(trees)} statements.")
    _check_nodes(trees[0], key)
    return trees[0]


def _check_nodes(tree: Any, key: str) -> None:
    for node in tree.bfs():
        if node.depth > MOST_DEPTH:
            raise _too_deep(key)
        if isinstance(node, exp.Func) and not isinstance(node, _ALLOWED):
            name = node.name if isinstance(node, exp.Anonymous) else node.sql_name().lower()
            raise ConfigError(f"{key} can't call the function '{name}'. {suggest(name, _FUNCTIONS)}")
        if isinstance(node, exp.Log) and node.expression is None:
            raise ConfigError(f"{key}: databases disagree on the base of log(x). Write ln(x) or log10(x).")
        if not isinstance(node, _ALLOWED):
            raise ConfigError(
                f"{key} must be one expression over the row's own columns, with no subquery or statement. "
                f"Remove: {node.sql('duckdb')[:80]}"
            )


def _too_deep(key: str) -> ConfigError:
    return ConfigError(f"{key} nests too deeply, beyond {MOST_DEPTH} operations. Compute it in the table instead.")


def _name(column: exp.Column) -> str:
    return ".".join(part.name for part in column.parts)


def _column(node: Any, table: Table, key: str) -> Column:
    if isinstance(node, exp.Column):
        return table.get(_name(node), key)
    if isinstance(node.this, exp.Column) and len(node.expressions) == 1:
        parent, lookup = table.get(_name(node.this), key), node.expressions[0]
        if parent.has_entries and isinstance(lookup, exp.Literal):
            if lookup.name in table.keys(parent):
                return parent.entry(lookup.name)
            raise ConfigError(
                f"{key}: '{parent.name}' has no '{lookup.name}'. {suggest(lookup.name, table.keys(parent))}"
            )
    raise ConfigError(f"{key}: brackets take a key of a column of maps, as in metrics['click'].")


def _is_flag(node: Any, values: Values, key: str) -> bool:
    if isinstance(node, exp.Column | exp.Bracket):
        return values.feature(_column(node, values.table, key)).kind == "flag"
    return isinstance(node, (*_CONDITIONS, exp.Boolean))


def _sql_type(value: Value) -> str:
    held = value.column.type
    if value.kind == "time":
        is_local = pa.types.is_timestamp(held) and held.tz is None
        return "DATE" if pa.types.is_date(held) else "TIMESTAMP" if is_local else "TIMESTAMP WITH TIME ZONE"
    return _SQL_TYPES.get(value.kind, "BLOB")

"""Preparation's queries, from DuckDB's dialect into Spark's."""

import re
from typing import Any

import sqlglot
from sqlglot import exp

from assay.core.errors import ConfigError
from assay.data.engines.sql import text

_AS_IT_IS = "spark_sql"
_FUNCTIONS = {
    "hash60": "CAST(conv(substr(md5({0}), 1, 15), 16, 10) AS BIGINT)",
    "seconds": "(unix_micros(CAST({0} AS TIMESTAMP)) / 1e6)",
    "read_time": r"TRY_CAST(regexp_replace({0}, '^(\\d+)/(\\d+)/', '$1-$2-') AS TIMESTAMP)",
    "read_time_as": "try_to_timestamp({0}, {1})",
    "matches": "regexp_like({0}, {1})",
    "tokens": "regexp_extract_all({0}, {1}, 0)",
    "json_list": "from_json({0}, 'array<string>')",
    "item_at": "try_element_at({0}, {1})",
    # DuckDB's own, for which sqlglot has no Spark spelling:
    "map_extract_value": "try_element_at({0}, {1})",
    "list_position": "array_position({0}, {1})",
}
_TIME_FIELDS = {
    "%Y": "yyyy",
    "%y": "yy",
    "%m": "M",
    "%b": "MMM",
    "%B": "MMMM",
    "%d": "d",
    "%H": "H",
    "%I": "h",
    "%M": "mm",
    "%S": "ss",
    "%f": "SSSSSS",
    "%p": "a",
    "%z": "[XXX][XX]",
}


def to_spark(query: str) -> str:
    return _render(sqlglot.parse_one(query, read="duckdb"))


def as_it_is(spark_sql: str) -> str:
    """Spark's own SQL, as a part of a query that `to_spark` is to translate."""
    return f"{_AS_IT_IS}({text(spark_sql)})"


def _render(tree: Any) -> str:
    return str(tree.transform(_respell).sql("spark"))


def _respell(node: Any) -> Any:
    if isinstance(node, exp.IsInf):
        return exp.Var(this=f"(abs({_render(node.this)}) = CAST('inf' AS DOUBLE))")
    if isinstance(node, exp.Anonymous) and node.name.lower() == _AS_IT_IS:
        return exp.Var(this=f"({node.expressions[0].name})")
    if not isinstance(node, exp.Anonymous) or node.name.lower() not in _FUNCTIONS:
        return node
    name, arguments = node.name.lower(), list(node.expressions)
    if name == "read_time_as":
        arguments[1] = exp.Literal.string(_time_pattern(arguments[1].name))
    return exp.Var(this=_FUNCTIONS[name].format(*map(_render, arguments)))


def _time_pattern(format: str) -> str:
    """A `strptime` format as Java writes it."""

    def respell(match: re.Match[str]) -> str:
        if not match[0].startswith("%"):
            return f"'{match[0]}'"
        if match[0] not in _TIME_FIELDS:
            raise ConfigError(f"With Spark, timestamp_format takes {' '.join(_TIME_FIELDS)}, and not {match[0]}.")
        return _TIME_FIELDS[match[0]]

    return re.sub(r"%.|[A-Za-z]+", respell, format)

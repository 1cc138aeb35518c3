"""Names and values as SQL, so that users' text stays text."""

from collections.abc import Iterable, Mapping, Sequence

NAN = "CAST('NaN' AS DOUBLE)"


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def texts(values: Iterable[str]) -> str:
    return ", ".join(text(value) for value in values)


def number(value: float) -> str:
    """A bare literal would be a decimal, which the engines round differently."""
    return f"CAST('{float(value)!r}' AS DOUBLE)"


def select(columns: Mapping[str, str]) -> str:
    """A select list, from expressions by their names."""
    return ", ".join(f"{expression} AS {quote(name)}" for name, expression in columns.items())


def count_where(condition: str) -> str:
    return f"count(CASE WHEN {condition} THEN 1 END)"


def not_finite(number: str) -> str:
    return f"coalesce(isinf({number}), true)"


def items(listed: str, count: int) -> list[str]:
    return [f"item_at({listed}, {i + 1})" for i in range(count)]


def any_item(listed: str, variable: str, condition: str) -> str:
    return f"array_length(list_filter({listed}, lambda {variable}: {condition})) > 0"


def combine(operator: str, terms: Sequence[str]) -> str:
    """Join terms as a balanced tree: a chain of a thousand would pass the parsers' depth limits."""
    if len(terms) == 1:
        return f"({terms[0]})"
    half = len(terms) // 2
    return f"({combine(operator, terms[:half])} {operator} {combine(operator, terms[half:])})"

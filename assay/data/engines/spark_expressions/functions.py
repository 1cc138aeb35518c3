"""DuckDB's functions and arithmetic in Spark's SQL. Each takes Spark SQL that has the type which DuckDB would use."""

from collections.abc import Callable

from assay.data.engines.spark_expressions.terms import Unequal, double, fail, half_away, let, text

_NAN, _INFINITY = double("nan"), double("inf")
_SPACES = "".join(map(chr, [0x20, 0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000]))
"""Unicode's category Zs. Spark trims only the first."""
_MICROSECONDS = "pmod(unix_micros({0}), 60000000)"
_FIELDS = {
    **{name: f"{name}({{0}})" for name in ("year", "quarter", "month", "day", "hour", "minute", "second")},
    "doy": "dayofyear({0})",
    "week": "weekofyear({0})",
    "dow": "(dayofweek({0}) - 1)",
    "isodow": "(weekday({0}) + 1)",
    "isoyear": "extract(YEAROFWEEK FROM {0})",
    "millisecond": f"({_MICROSECONDS} div 1000)",
    "microsecond": _MICROSECONDS,
    "epoch": "(unix_micros({0}) / 1E6)",
}


def _let_both(first: str, second: str, body: Callable[[str, str], str]) -> str:
    return let(first, lambda a: let(second, lambda b: body(a, b)))


def exact(form: str, kind: str, first: str, second: str) -> str:
    """Of integers or decimals. DuckDB stops where Spark would wrap around, or give null."""
    stop = fail(f"Overflow or division by zero in {kind} arithmetic. Cast to DOUBLE, or write nullif(divisor, 0).")
    return _let_both(
        first,
        second,
        lambda a, b: f"coalesce(TRY_CAST({form.format(a, b)} AS {kind}), if({a} IS NULL OR {b} IS NULL, NULL, {stop}))",
    )


def divide(first: str, second: str) -> str:
    """By IEEE 754, where Spark's division by 0 is null. `pow` keeps the sign of that 0."""
    return _let_both(first, second, lambda a, b: f"if({b} = 0, {a} * pow({b}, -1), {a} / {b})")


def divide_or_stop(first: str, second: str) -> str:
    return exact("{0} / {1}", "DOUBLE", first, second)


def remainder(first: str, second: str) -> str:
    return _let_both(first, second, lambda a, b: f"if({b} = 0, {a} * {_NAN}, {a} % {b})")


def power(first: str, second: str) -> str:
    """C's, which unlike Java's is 1 for any power of 1."""
    one = "({0} = 1 AND {1} IS NOT NULL) OR ({0} = -1 AND abs({1}) = {2})"
    return _let_both(first, second, lambda a, b: f"if({one.format(a, b, _INFINITY)}, 1D, pow({a}, {b}))")


def logarithm(value: str, function: str = "ln") -> str:
    return let(
        value, lambda x: f"CASE WHEN {x} = 0 THEN -{_INFINITY} WHEN {x} < 0 THEN {_NAN} ELSE {function}({x}) END"
    )


def to_base(base: str, value: str) -> str:
    return divide(logarithm(value, "log10"), logarithm(base, "log10"))


def floor(value: str) -> str:
    """Spark's own gives a BIGINT, and so no NaN, infinity or large number."""
    return let(value, lambda x: f"if(rint({x}) > {x}, rint({x}) - 1, rint({x}))")


def ceil(value: str) -> str:
    return f"(- {floor(f'(- {value})')})"


def sign(value: str) -> str:
    return let(value, lambda x: f"if(isnan({x}), 0, signum({x}))")


def is_infinite(value: str) -> str:
    return f"(abs({value}) = {_INFINITY})"


def rounded(value: str, places: int) -> str:
    """In binary, as DuckDB does it: Spark rounds the number's shortest decimal form."""
    scale, (there, back) = f"pow(10, {abs(places)})", "*/" if places >= 0 else "/*"

    def of(x: str) -> str:
        on_overflow = x if places >= 0 else f"if(isnan({x} - {x}), {x}, 0D)"
        result = f"({half_away(f'{x} {there} {scale}')} {back} {scale})"
        return let(result, lambda r: f"if(isnan({r} - {r}), {on_overflow}, {r})")

    return let(value, of)


def lower(value: str) -> str:
    """DuckDB changes each letter by itself, into one letter."""
    return f"lower(translate({value}, 'İΣ', 'i\N{GREEK SMALL LETTER SIGMA}'))"


def upper(value: str) -> str:
    stop = fail("upper() meets a letter, such as a ligature, that the engines spell differently. Use lower().")
    return let(f"translate({value}, 'ß', 'ẞ')", lambda x: f"if(length(upper({x})) > length({x}), {stop}, upper({x}))")


def trim(side: str, value: str, characters: str | None = None) -> str:
    return f"trim({side} {characters or text(_SPACES)} FROM {value})"


def like(value: str, pattern: str) -> str:
    """To DuckDB a backslash is no escape."""
    return rf"({value} LIKE replace({pattern}, '\\', '\\\\'))"


def substring(value: str, start: str, count: str = "2147483647L") -> str:
    """Place 0 lies before the first letter, a negative start counts from the end, and a negative count goes back."""

    def of(letters: str, at: str, n: str) -> str:
        edge = f"(if({at} < 0, length({letters}) + {at}, {at} - 1))"
        first, end = (
            f"least(greatest({edge} + {side}({n}, 0), 0), length({letters}))" for side in ("least", "greatest")
        )
        return f"if({at} + {n} IS NULL, NULL, substring({letters}, {first} + 1, {end} - {first}))"

    return let(value, lambda letters: _let_both(start, count, lambda at, n: of(letters, at, n)))


def extract(field: str, time: str) -> str:
    field = {"dayofyear": "doy", "dayofmonth": "day", "weekofyear": "week"}.get(field, field.removesuffix("s"))
    if field not in _FIELDS:
        raise Unequal(f"extract({field} FROM ...)")
    return _FIELDS[field].format(time)

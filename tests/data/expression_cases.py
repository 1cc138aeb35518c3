"""Random expressions over all that users' SQL may hold, and rows of awkward values for them."""

import random
from datetime import UTC, date, datetime

import pyarrow as pa

INF, NAN = float("inf"), float("nan")
COLUMNS = {
    "x": [2.7, -2.7, 2.5, 3.5, -0.5, 0.0, -0.0, 1.0, -1.0, 1.005, 0.285, 1e-7, 1234.5678, 3e9, 1e300, INF, -INF, NAN],
    "n": [0, 1, -1, 2, -2, 3, 7, -7, 15, -25, 100, 1000],
    "s": ["a_b", "A%b", " a b ", "\xa0a\t", "a\\b", "it's", "é😀", "Straße", "İΟΔΟΣ", "a\nb", "${env:HOME}", "1d"],
    "digits": ["7", "007", " 2.5 ", "-2.5", "+.5", "3.", "0", "1", "300", "1.005", "9" * 20, "T", "no", "n/a", "1,5"],
    "iso": ["2025-03-01", "2025-3-1", "2025-02-30", "2025-03-01T23:30:00-05:00", "2025-03-01 10:00", "2025-03", "soon"],
    "f": [True, False],
    "d": [date(2025, 3, 2), date(2024, 2, 29), date(2021, 1, 3), date(2024, 12, 31), date(1969, 12, 31)],
    "t": [
        datetime(*time, tzinfo=UTC)
        for time in [
            (2025, 3, 2, 10, 11, 12, 750_000),
            (2024, 12, 30),
            (2025, 1, 31, 23, 59, 59),
            (1969, 7, 20, 1, 2, 3, 4),
        ]
    ],
}
KNOWN = {
    "CAST(x AS INTEGER)": 3,
    "7 / 0.0": INF,
    "x / n": INF,
    "ln(n)": -INF,
    "substring(s, 0, 2)": "a",
    "extract(second FROM t)": 12,
    "extract(dow FROM t)": 0,
}
"""In the first row. Spark's own SQL gives something else for each."""
REFUSED = {
    "CAST(x AS VARCHAR)": "from DOUBLE to VARCHAR",
    "s = n": "BIGINT with VARCHAR",
    "extract(century FROM t)": "century",
    "CAST(n AS HUGEINT)": "HUGEINT",
    "t - INTERVAL '1 month 2 days'": "INTERVAL",
}
FAILING = {
    "s + 1": "No function matches",
    "n * 9223372036854775807": "Overflow",
    "n // m": "division by zero",
    "CAST('0x' || n AS INTEGER)": "rare spelling",
}
LEAVES = {
    "real": ["x", "y", "x", "y", "2e0", "CAST(digits AS DOUBLE)"],
    "whole": ["n", "m", "n", "m", "2", "0"],
    "decimal": ["n * 0.25", "0.5", "m * 0.1"],
    "text": ["s", "s", "digits", "'a'", "'_b'", "'a\\b'"],
    "flag": ["f", "x > y", "n < m", "NULL"],
    "time": ["t", "d", "t", "TIMESTAMP '2025-01-31 12:00:00'"],
}
FIELDS = [
    "year",
    "quarter",
    "month",
    "week",
    "day",
    "dow",
    "isodow",
    "doy",
    "isoyear",
    "hour",
    "minute",
    "second",
    "millisecond",
    "microsecond",
]
COMPARISONS = ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]
CHOICES = [
    *("coalesce({0}, {0})", "nullif({0}, {0})", "least({0}, {0})", "greatest({0}, {0}, NULL)"),
    *("CASE WHEN {{flag}} THEN {0} ELSE {0} END", "CASE {{whole}} WHEN 1 THEN {0} WHEN {{whole}} THEN {0} END"),
]
OPERATIONS = {
    "real": [
        *(f"{{real}} {sign} {{number}}" for sign in "+-*%"),
        *("{number} / {number}", "{real} // 2", "-({real})", "pow({number}, {number})", "{real} + f"),
        *(f"{name}({{real}})" for name in ("abs", "floor", "ceil", "round")),
        *(f"{name}({{number}})" for name in ("sqrt", "exp", "ln", "log10")),
        *("round({real}, 2)", "round({real}, -1)", "CAST({number} AS DOUBLE)", "CAST(CAST(x AS FLOAT) / 3 AS DOUBLE)"),
        *("extract(epoch FROM {time})", "extract(epoch FROM t - {time})", "coalesce({real}, {decimal})"),
    ],
    "whole": [
        *("{whole} + {whole} * m", "{whole} - n", "{whole} // nullif(m, 0)", "{whole} % nullif(m, 0)", "-({whole})"),
        *("abs({whole})", "sign({number})", "round({whole}, -1)", "length({text})", "d - CAST({time} AS DATE)"),
        *(f"CAST(CAST({value} AS SMALLINT) AS BIGINT)" for value in ("{real}", "{decimal}", "{flag}", "digits")),
        *(f"extract({field} FROM {{time}})" for field in FIELDS),
    ],
    "decimal": [
        *("{decimal} + {whole}", "{decimal} - {decimal}", "n * 0.5 * 1.5", "{decimal} % 0.75", "-({decimal})"),
        *(f"{name}({{decimal}})" for name in ("abs", "floor", "ceil", "round")),
        *("round({decimal}, 1)", "CAST({number} AS DECIMAL(9, 2))", "CAST(digits AS DECIMAL(9, 2))"),
    ],
    "text": [
        *(f"{name}({{text}})" for name in ("lower", "upper", "trim", "ltrim")),
        *("trim({text}, 'ab')", "substring({text}, {whole})", "substring({text}, n, m)", "substring({text}, 0, 2)"),
        *("{text} || {text}", "{text} || n", "CAST(f AS VARCHAR)", "CAST(d AS VARCHAR)"),
    ],
    "flag": [
        *(f"{{number}} {sign} {{number}}" for sign in COMPARISONS),
        *("{text} < {text}", "{time} >= {time}", "{time} < '2025-01-01'", "f = {whole}", "f = 'yes'", "n = '7'"),
        *("{flag} AND {flag}", "{flag} OR {flag} AND NOT {flag}", "{flag} IS TRUE", "{flag} IS NOT FALSE"),
        *(
            "{number} IS NULL",
            "{text} IS NOT NULL",
            "isinf({real})",
            "CAST({number} AS BOOLEAN)",
            "CAST(digits AS BOOLEAN)",
        ),
        *(
            "{number} IN (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 2.5)",
            "{whole} NOT IN (1, m)",
            "{number} BETWEEN -1 AND {number}",
        ),
        *("{text} LIKE 'a_b'", "{text} NOT LIKE {text}", "{text} ILIKE '%A%'", "starts_with({text}, {text})"),
        "t - {time} > INTERVAL 2 DAY",
    ],
    "time": [
        *(
            "{time} + INTERVAL 1 MONTH",
            "{time} - INTERVAL 1 YEAR - INTERVAL '36 hours'",
            "d + 3",
            "CAST({time} AS DATE) - 1",
        ),
        *(f"CAST(iso AS {kind})" for kind in ("DATE", "TIMESTAMP", "TIMESTAMPTZ")),
    ],
}


def rows(count, seed):
    """`y` is like `x`, and `m` like `n`. One value in ten is missing, and the first row has each pool's first."""
    rng, pools = random.Random(seed), COLUMNS | {"y": COLUMNS["x"], "m": COLUMNS["n"]}
    columns = {
        name: [rng.choice(pool) if rng.random() > 0.1 else None for _ in range(count)] for name, pool in pools.items()
    }
    for name, pool in pools.items():
        columns[name][0] = pool[0]
    return pa.table(columns | {"id": range(count)})


def expressions(seed, depth):
    """Each operation once, on operands that are up to `depth` further ones deep."""
    rng = random.Random(seed)

    def forms(kind):
        return OPERATIONS[kind] + [choice.format(f"{{{kind}}}") for choice in CHOICES]

    class Operands(int):
        def __getitem__(self, kind):
            kind = rng.choice(["real", "whole", "decimal"]) if kind == "number" else kind
            form = rng.choice(forms(kind) if self and rng.random() < 0.5 else LEAVES[kind])
            written = form.format_map(Operands(self - 1))
            return f"({written})" if " " in written else written

    return [form.format_map(Operands(depth)) for kind in OPERATIONS for form in forms(kind)]

"""A table with odd names and every kind of missing value, and rules on it."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from assay.core.config.base import parse
from assay.data.prepare.identify import identify
from assay.data.prepare.preparation import prepare
from assay.data.prepare.request import Request
from assay.data.setup import SetupData
from assay.data.spec import TableSpec
from assay.features.options import PreprocessingOptions

ODD = 'it\'s "odd" `x`; --\\'
TEXTS = ["o'neil", "back\\slash", "${env:HOME}", "plain", "", None]
ACTIONS = ["a", "b's", "c\\d"]
FEATURES = [ODD, "order", "x", "small", "member", "seen", "v", "extra"]

RULES = [
    "'a'",
    """CASE WHEN "order" IN ('o''neil', 'back\\slash', 'unseen') THEN 'b''s' WHEN "order" <> 'plain' THEN 'c\\d'
       ELSE 'a' END""",
    "CASE WHEN NOT (x > 0 AND member) THEN 'a' WHEN x IS NOT NULL OR small <= 0.1 THEN 'b''s' ELSE 'c\\d' END",
    """CASE WHEN x / (small - small) > 0 THEN 'a' WHEN least(x, small) BETWEEN -0.5 AND abs(-x) THEN 'c\\d'
       ELSE 'b''s' END""",
    """IF(coalesce("order", 'plain') = 'plain', 'a', CASE member WHEN 'yes' THEN 'b''s' ELSE 'c\\d' END)""",
    "CASE WHEN seen < '2025-01-20' THEN 'a' WHEN v[2] * 2 + extra['k'] > (member IS TRUE) THEN 'b''s' ELSE 'c\\d' END",
    """CASE WHEN "order" = '${env:HOME}' OR coalesce(nullif(small, 0), greatest(x, 1)) NOT IN (1, 0.5) THEN 'a'
       ELSE 'b''s' END""",
]


def odd_table(rows=600):
    rng = np.random.default_rng(0)

    def with_gaps(values, kind=None):
        return pa.array(values, kind, mask=rng.random(rows) < 0.15)

    def numbers():
        return with_gaps(np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)))

    start = datetime(2025, 1, 1, tzinfo=UTC)
    columns = {
        "id": np.arange(rows),
        ODD: numbers(),
        "order": rng.choice(np.array(TEXTS, object), rows).tolist(),
        "x": numbers(),
        "small": with_gaps(rng.choice(np.float32([0, 0.1, 0.5, 0.7]), rows)),
        "member": with_gaps(rng.random(rows) < 0.5),
        "seen": pa.array([start + timedelta(days=day) for day in rng.uniform(0, 40, rows)], pa.timestamp("us", "UTC")),
        "v": [None if row % 9 == 0 else rng.normal(size=2).tolist() for row in range(rows)],
        "extra": pa.array([{"k": value} for value in rng.normal(size=rows)]),
        "action": np.array(ACTIONS)[np.arange(rows) % 3],
        "may": [[ACTIONS[row % 3], ACTIONS[rng.integers(3)]] for row in range(rows)],
        "reward": rng.random(rows),
    }
    return pa.table(columns)


def setup_of(table, folder):
    columns = {"state_features": FEATURES, "decision_id": "id", "possible_actions": "may"}
    spec = parse(TableSpec, {"table_name": table, "columns": columns, "table_sample": 100})
    log = prepare(spec, Request("discrete", gamma=0.0), folder)
    return SetupData(log, identify(log, PreprocessingOptions(), 0))

"""Whether a `test_table` holds what an earlier policy was trained or chosen on."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from assay.core.arrays import Integers
from assay.core.errors import ConfigError, DataError
from assay.data.dataset import Dataset
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog
from assay.data.spec import TableSpec

_ID_ROLES = ("unit_id", "mdp_id", "decision_id")
_ROWS_IN_A_CHUNK = 100_000
_DEVIATIONS = 5


def check_test_table(log: PreparedLog, earlier: PreparedLog, spec: TableSpec, whose: str) -> None:
    """Other splits follow from a rule, which `SplitRule.leak_from` checks. `whose` names the earlier policy."""
    rule = log.split_rule
    if log.test is None or rule.test_table in (None, earlier.split_rule.test_table):
        return
    if set(earlier.split_rule.seen_tables) <= set(rule.seen_tables):
        return  # preparation has compared test_table with those very tables
    try:
        repeated = _repeated_rows(log, log.test, earlier)
    except DataError:  # a published version keeps no rows
        if spec.test_table_is_new:
            return
        raise ConfigError(
            f"The rows that trained {whose} are not at hand, so Assay can't check that test_table holds none of them. "
            "If it holds none, set input_table_spec.test_table_is_new: true."
        ) from None
    if repeated:
        raise ConfigError(
            f"Of the {log.test.rows:,} rows in test_table, {repeated:,} trained or chose {whose}, or share an id with "
            "one that did. They would flatter it. Take them out, or give each episode an id of its own."
        )


def _repeated_rows(log: PreparedLog, test: Dataset, earlier: PreparedLog) -> int:
    """Without ids, rows are compared whole, and only more matches than chance explains count."""
    roles = [each.summary.role_columns for each in (log, earlier)]
    role = next((role for role in _ID_ROLES if all(role in named for named in roles)), None)
    features = [name for name in (*log.schema.numeric, *log.schema.categorical) if _has(earlier, name)]

    def hashes(splits: Sequence[Dataset | None], named: dict[str, str]) -> Integers:
        chunks = (chunk for split in splits if split for chunk in split.chunks(_ROWS_IN_A_CHUNK))
        rows = (row for chunk in chunks for row in _rows(chunk, named[role] if role else None, features))
        return np.fromiter(map(hash, rows), np.int64)

    seen, counts = np.unique(hashes([earlier.train, earlier.eval], roles[1]), return_counts=True)
    repeated = int(np.isin(hashes([test], roles[0]), seen).sum())
    if role:
        return repeated
    # Good and Turing: a new row matches a seen one as often as a seen row matches another.
    by_chance = test.rows * (1 - np.sum(counts == 1) / counts.sum())
    return repeated if repeated > by_chance + _DEVIATIONS * math.sqrt(by_chance + 1) else 0


def _has(log: PreparedLog, feature: str) -> bool:
    return feature in log.schema.numeric or feature in log.schema.categorical


def _rows(episodes: Episodes, id_column: str | None, features: Sequence[str]) -> Iterator[object]:
    if id_column:
        return map(str, episodes.columns[id_column].tolist())
    states = episodes.states.take(slice(len(episodes)))
    columns = [episodes.reward, *((states.numeric | states.categorical)[name] for name in features)]
    return map(repr, zip(*(column.tolist() for column in columns), strict=True))  # as text, since NaN equals nothing

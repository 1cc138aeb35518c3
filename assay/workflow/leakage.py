"""Whether a warm start would be tested on rows that trained or chose the policy that it starts from."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Integers
from assay.core.errors import ConfigError, DataError
from assay.core.wording import percent
from assay.data.dataset import Dataset
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog
from assay.data.spec import TableSpec
from assay.data.splits import SplitRule, split_rule

_ID_ROLES = ("unit_id", "mdp_id", "decision_id")
_ROWS_IN_A_CHUNK = 100_000
_DEVIATIONS = 5
_SAMPLE_ROWS = 20_000
_MOST_ALIKE = 0.05
"""The share of rows that may equal an earlier one. Only those can change their split."""


def check_warm_start(log: PreparedLog, earlier: PreparedLog, spec: TableSpec) -> None:
    """A split follows from a rule, and the two rules are compared. Only a `test_table` is compared by its rows."""
    rule, noun, whose = log.split_rule, log.schema.noun, "the policy in warmstart_path"
    if leak := rule.leak_from(earlier.split_rule):
        remedy = "Split as it did, or leave warmstart_path out."
        raise ConfigError(
            f"warmstart_path: this run would test on {noun}s that the earlier policy saw: {leak}. {remedy}"
        )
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
            f"one that did. They would flatter it. Take them out, or give each {noun} an id of its own."
        )


def folds_differ(spec: TableSpec, earlier: SplitRule) -> bool:
    """Whether either run is cross-fitted, and the earlier one has no policy that each of today's folds is new to."""
    if not spec.cross_fit:
        return earlier.is_cross_fit
    return split_rule(spec, earlier.key, {}).leak_from(earlier) is not None


def check_rows_keep_their_split(log: PreparedLog, earlier: PreparedLog) -> None:
    """Rows that nothing tells apart are dealt to the splits by number, and new ones renumber them.

    The same drift flatters a live version, which only makes it harder to beat.
    """
    is_rehashed = log.judged and log.split_rule.by in ("hash", "cross_fit") and log.fingerprint != earlier.fingerprint
    if not is_rehashed or log.summary.role_columns.keys() & {*_ID_ROLES, "timestamp"}:
        return
    sample = log.whole.load(_SAMPLE_ROWS)
    rows = _as_texts(sample, sample.action, [*sample.states.numeric, *sample.states.categorical])
    if (share := 1 - len(set(map(hash, rows))) / len(sample)) > _MOST_ALIKE:
        raise ConfigError(
            f"warmstart_path: {percent(share)} of the rows repeat another's features and action, and no id tells them "
            "apart, so some that trained the earlier policy would now test this one. Leave warmstart_path out. To warm "
            "start from that run on, first name a decision_id, unit_id or timestamp in input_table_spec.columns."
        )


def _repeated_rows(log: PreparedLog, test: Dataset, earlier: PreparedLog) -> int:
    """Without ids, rows are compared whole, and only more matches than chance explains count."""
    roles = [each.summary.role_columns for each in (log, earlier)]
    role = next((role for role in _ID_ROLES if all(role in named for named in roles)), None)
    known = {*earlier.schema.numeric, *earlier.schema.categorical}
    features = [name for name in (*log.schema.numeric, *log.schema.categorical) if name in known]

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


def _rows(episodes: Episodes, id_column: str | None, features: Sequence[str]) -> Iterator[str]:
    return (
        map(str, episodes.columns[id_column].tolist()) if id_column else _as_texts(episodes, episodes.reward, features)
    )


def _as_texts(episodes: Episodes, first: NDArray[Any], features: Sequence[str]) -> Iterator[str]:
    """Each row's value of `first` and its features. As text, since NaN equals nothing."""
    states = episodes.states.take(slice(len(episodes)))
    columns = [first, *((states.numeric | states.categorical)[name] for name in features)]
    return map(repr, zip(*(column.tolist() for column in columns), strict=True))

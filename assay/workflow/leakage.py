"""Whether a warm start, or a stored policy, would be tested on rows that trained or chose that policy."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.audit.log import written_time
from assay.core.arrays import Integers
from assay.core.errors import ConfigError, DataError
from assay.core.wording import percent
from assay.data.dataset import Dataset
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog
from assay.data.spec import TableSpec
from assay.data.splits import SplitRule, split_rule
from assay.validators.held_out import began_from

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
        repeated = _repeated_rows(log, log.test, earlier, _ID_ROLES)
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


def why_not_new(log: PreparedLog, earlier: PreparedLog) -> str | None:
    """Why the whole log can't judge a policy that learned from `earlier`, as where that has grown into this."""
    if log.fingerprint == earlier.fingerprint:
        return "The policy learned from this very log"
    with suppress(DataError):  # a published version keeps no rows
        repeated = _repeated_rows(log, log.whole, earlier, ())
        return f"The policy learned from about {repeated:,} of this log's rows" if repeated else None
    latest, is_same_table = earlier.latest_time, log.sources.keys() & earlier.sources.keys()
    if latest is None or not is_same_table or "timestamp" not in log.summary.role_columns:
        return None
    is_new = began_from(latest, log, log.whole.load(_SAMPLE_ROWS)).all()
    return None if is_new else f"The policy learned from this table's rows up to {written_time(latest)}"


def why_split_anew(log: PreparedLog, earlier: PreparedLog) -> str | None:
    """Rows that nothing tells apart are dealt to the splits by number, and new ones renumber them.

    The same drift flatters a live version, which only makes it harder to beat.
    """
    is_rehashed = log.judged and log.split_rule.by in ("hash", "cross_fit") and log.fingerprint != earlier.fingerprint
    if not is_rehashed or log.summary.role_columns.keys() & {*_ID_ROLES, "timestamp"}:
        return None
    sample = log.whole.load(_SAMPLE_ROWS)
    rows = _as_texts(sample, [sample.action], [*sample.states.numeric, *sample.states.categorical])
    if (share := 1 - len(set(map(hash, rows))) / len(sample)) <= _MOST_ALIKE:
        return None
    return f"{percent(share)} of the rows repeat another's features and action, and no id tells them apart"


def check_rows_keep_their_split(log: PreparedLog, earlier: PreparedLog) -> None:
    if cause := why_split_anew(log, earlier):
        raise ConfigError(
            f"warmstart_path: {cause}, so some that trained the earlier policy would now test this one. Leave "
            "warmstart_path out. To warm start from that run on, first name a decision_id, unit_id or timestamp in "
            "input_table_spec.columns."
        )


def _repeated_rows(log: PreparedLog, test: Dataset, earlier: PreparedLog, ids: Sequence[str]) -> int:
    """By the first of the roles `ids` that both logs have. Without one, rows are compared whole, beyond chance."""
    roles = [each.summary.role_columns for each in (log, earlier)]
    role = next((role for role in ids if all(role in named for named in roles)), None)
    known = {*earlier.schema.numeric, *earlier.schema.categorical}
    features = [name for name in (*log.schema.numeric, *log.schema.categorical) if name in known]
    labels = [name for name in ("timestamp", "decision_id") if all(name in named for named in roles)]

    def texts(chunk: Episodes, named: dict[str, str]) -> Iterator[str]:
        if role:
            return map(str, chunk.columns[named[role]].tolist())
        return _as_texts(chunk, [chunk.reward, *(chunk.columns[named[name]] for name in labels)], features)

    def hashes(splits: Sequence[Dataset | None], named: dict[str, str]) -> Integers:
        chunks = (chunk for split in splits if split for chunk in split.chunks(_ROWS_IN_A_CHUNK))
        rows = (row for chunk in chunks for row in texts(chunk, named))
        return np.fromiter(map(hash, rows), np.int64)

    seen, counts = np.unique(hashes([earlier.train, earlier.eval], roles[1]), return_counts=True)
    repeated = int(np.isin(hashes([test], roles[0]), seen).sum())
    if role:
        return repeated
    # Good and Turing: a new row matches a seen one as often as a seen row matches another.
    by_chance = test.rows * (1 - np.sum(counts == 1) / counts.sum())
    return repeated if repeated > by_chance + _DEVIATIONS * math.sqrt(by_chance + 1) else 0


def _as_texts(episodes: Episodes, first: Sequence[NDArray[Any]], features: Sequence[str]) -> Iterator[str]:
    """Each row's values of `first` and its features. As text, since NaN equals nothing."""
    states = episodes.states.take(slice(len(episodes)))
    columns = [*first, *((states.numeric | states.categorical)[name] for name in features)]
    return map(repr, zip(*(column.tolist() for column in columns), strict=True))

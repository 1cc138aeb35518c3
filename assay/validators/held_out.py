"""A stored policy on a log that it may have learned from: which rows may judge it, and with which decisions."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import numpy as np

from assay.audit.log import time_of
from assay.core.arrays import Flags, Integers
from assay.core.errors import DataError
from assay.core.files.run_files import SETUP_FILE
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog, SetupData
from assay.data.splits import SplitRule, draw_of, edge
from assay.policy.out_of_fold import OutOfFold, draws_of
from assay.policy.policy import Policy
from assay.policy.states import States
from assay.serving.load import LoadedPolicy

_ROWS_IN_A_CHUNK = 100_000


def split_rule_of(folder: Path) -> SplitRule:
    """Of the policy in a run's or a version's folder."""
    return SetupData.load(folder / SETUP_FILE).log.split_rule


def why_seen(earlier: SplitRule, log: PreparedLog) -> str | None:
    """Why the log's judged rows can't be kept apart from those that a policy under `earlier` learned from, if so."""
    rule = log.split_rule
    if not (rule.is_cross_fit or earlier.is_cross_fit):
        return rule.leak_from(earlier)
    # One fold of a cross-fitted run would judge one of the other side's policies, and not their mixture.
    if earlier.by not in ("cross_fit", "hash", "time") or rule.by == "fold":
        return rule.leak_from(earlier)
    if not earlier.tests:
        return "the earlier run held nothing back"
    if rule.key != earlier.key:
        return rule.other_key(earlier)
    if earlier.by == "time":
        has_time = "timestamp" in log.summary.role_columns
        return None if has_time else "the earlier run was split by time, and this one names no timestamp"
    if not (_has_same_draws(earlier, rule) or rule.key[0] in log.summary.id_columns):
        return "the rows have no id, so they can be placed only with the earlier run's split_seed, from a single table"
    return None


def out_of_fold(loaded: LoadedPolicy, log: PreparedLog) -> Policy:
    """The file as a policy on the log's states. In a cross-fitted one, the member that never saw a row decides it."""
    if (earlier := loaded.description.cross_fit) is None:
        return loaded.for_log(log.schema)
    if leak := why_seen(earlier, log):
        raise DataError(f"{loaded.path} is cross-fitted, and can't be judged out of fold here: {leak}.")
    return OutOfFold([member.for_log(log.schema) for member in loaded.members], _draws_under(earlier, log))


def unseen_episodes(earlier: SplitRule, log: PreparedLog, episodes: Episodes) -> Flags | None:
    """[E]: which of the judged `episodes` are new to `out_of_fold` of a policy under `earlier`. None stands for all.

    `why_seen` must have found nothing.
    """
    if earlier.is_cross_fit or not log.split_rule.is_cross_fit:
        return None
    if earlier.test_from:
        time = np.asarray(time_of(episodes, log.summary.role_columns))[episodes.first_row]
        seconds = time.astype(np.int64) / 1e6 if time.dtype.kind == "M" else time
        is_early = seconds < datetime.fromisoformat(earlier.test_from).timestamp()
        return ~np.isin(episodes.unit, episodes.unit[is_early])
    draw = _draws_under(earlier, log)(episodes.states)[episodes.first_row]
    return (edge(earlier.test_range[0]) <= draw) & (draw < edge(earlier.test_range[1]))


def _has_same_draws(earlier: SplitRule, rule: SplitRule) -> bool:
    """The rule of a user's own tables doesn't say which seed its rows were drawn with."""
    return rule.seed == earlier.seed and rule.by != "tables"


def _draws_under(earlier: SplitRule, log: PreparedLog) -> Callable[[States], Integers]:
    """From the log's states to the hashes that their units had in the earlier run."""
    if _has_same_draws(earlier, log.split_rule):
        return draws_of
    pairs = [
        (draws_of(chunk.states)[: len(chunk)], [draw_of(unit, earlier.seed) for unit in chunk.columns[earlier.key[0]]])
        for chunk in log.whole.chunks(_ROWS_IN_A_CHUNK)
    ]
    today, then = map(np.concatenate, zip(*pairs, strict=True))
    today, first = np.unique(today, return_index=True)
    return lambda states: then[first[np.searchsorted(today, draws_of(states))]]

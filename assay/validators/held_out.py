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

PLACES_ANY_ROW = ("cross_fit", "hash", "time")
"""The rules that go by a unit alone, whatever else its table holds."""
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
    if earlier.by not in PLACES_ANY_ROW or rule.by == "fold":
        return rule.leak_from(earlier)
    return why_unplaced(earlier, log)


def why_unplaced(earlier: SplitRule, log: PreparedLog) -> str | None:
    """Why a rule of `PLACES_ANY_ROW` can't say which of the log's rows it held back, if so."""
    rule = log.split_rule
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
    return OutOfFold([member.for_log(log.schema) for member in loaded.members], draws_under(earlier, log))


def unseen_episodes(earlier: SplitRule, log: PreparedLog, episodes: Episodes) -> Flags | None:
    """[E]: which of the judged `episodes` are new to `out_of_fold` of a policy under `earlier`. None stands for all.

    `why_seen` must have found nothing.
    """
    if earlier.is_cross_fit or not log.split_rule.is_cross_fit:
        return None
    return held_back(earlier, log, episodes)


def held_back(earlier: SplitRule, log: PreparedLog, episodes: Episodes) -> Flags:
    """[E]: those that the rule's test split would take. `why_unplaced` must have found nothing."""
    if earlier.test_from:
        return began_from(datetime.fromisoformat(earlier.test_from).timestamp(), log, episodes)
    draw = draws_under(earlier, log)(episodes.states)[episodes.first_row]
    return (edge(earlier.test_range[0]) <= draw) & (draw < edge(earlier.test_range[1]))


def began_from(moment: float, log: PreparedLog, episodes: Episodes) -> Flags:
    """[E]: those whose unit has no episode before that many seconds since 1970."""
    time = np.asarray(time_of(episodes, log.summary.role_columns))[episodes.first_row]
    seconds = time.astype(np.int64) / 1e6 if time.dtype.kind == "M" else time
    return ~np.isin(episodes.unit, episodes.unit[seconds < moment])


def _has_same_draws(earlier: SplitRule, rule: SplitRule) -> bool:
    """The rule of a user's own tables doesn't say which seed its rows were drawn with."""
    return rule.seed == earlier.seed and rule.by != "tables"


def draws_under(earlier: SplitRule, log: PreparedLog) -> Callable[[States], Integers]:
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

"""Which of a log's episodes a policy never learned from.

Its stored rows say so exactly. Where those are gone or can't be recognised, its split rule does, as for a live version.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from assay.audit.log import features_of, row_hashes
from assay.commands.compare.contenders import Contender
from assay.core.arrays import Flags, Integers
from assay.core.errors import DataError
from assay.data.episodes import Episodes
from assay.data.setup import PreparedLog
from assay.policy.out_of_fold import OutOfFold, draws_of
from assay.policy.policy import Policy
from assay.policy.states import States
from assay.validators.held_out import PLACES_ANY_ROW, began_from, draws_under, held_back, why_seen, why_unplaced

Draws: TypeAlias = Callable[[States], Integers]
"""From a log's states to the hashes that dealt them to a policy's folds."""

_ROWS_IN_A_CHUNK = 100_000
_MOST_ALIKE = 0.05
"""The share of episodes that may start like another, where features stand in for an id."""
_FEWEST_ALIGNED = 30
_NAME_AN_ID = "Name a decision_id, unit_id or mdp_id in input_table_spec.columns."


@dataclass(frozen=True)
class Unseen:
    policy: Policy
    """Out of fold, if it is cross-fitted."""
    among: Flags
    """[E]"""


def unseen_by(contender: Contender, log: PreparedLog, episodes: Episodes) -> Unseen:
    """Of the `episodes` of `log`. Raises where nothing tells."""
    if (own := _unit_of(contender.log)) != (theirs := _unit_of(log)):
        raise DataError(
            f"{contender.name} was split by {own or 'row'}, and the other by {theirs or 'row'}, so one has learned "
            "from rows that belong with those that the other held back. Name the same ids for both."
        )
    draws: Draws
    if log is contender.log:
        among, draws = np.ones(episodes.count, bool), draws_of  # only its judged rows are given
    elif contender.has_rows and (found := _by_stored_rows(contender, log, episodes)):
        among, draws = found
    else:
        among, draws = _by_rule(contender, log, episodes)
    among = ~np.isin(episodes.unit, episodes.unit[~among])
    if (loaded := contender.given.loaded) and loaded.description.cross_fit and contender.log.split_rule.is_cross_fit:
        return Unseen(OutOfFold([member.for_log(log.schema) for member in loaded.members], draws), among)
    return Unseen(contender.given.for_log(log.schema), among)


def _unit_of(log: PreparedLog) -> str | None:
    """The column whose rows stay together in a split."""
    roles = log.summary.role_columns
    return roles.get("unit_id") or roles.get("mdp_id")


def _by_stored_rows(contender: Contender, log: PreparedLog, episodes: Episodes) -> tuple[Flags, Draws] | None:
    """Episodes are recognised by an id, by their place in the table or by their features. None where none does."""
    own = contender.log
    name = _unit_of(own) or own.summary.role_columns.get("decision_id")
    name = name if name in log.summary.id_columns else None
    describe = partial(_described, id_column=name, features=sorted(contender.features))
    whole, judged = [own.train, own.eval, own.test], contender.judged
    parts = [judged] if own.split_rule.is_cross_fit or not contender.folder else whole
    frames = [
        describe(chunk, own).assign(is_new=part is judged)
        for part in filter(None, parts)
        for chunk in part.chunks(_ROWS_IN_A_CHUNK)
    ]
    stored, today = pd.concat(frames), describe(episodes, log)
    if name:
        key = "id"
    elif _rows_are_in_place(stored, today):
        key = "row"
    elif all(each["features"].duplicated().mean() <= _MOST_ALIKE for each in (stored, today)):
        key = "features"
    else:
        return None
    # Of several with one key, one that it learned from stands for all.
    stored = stored.sort_values("is_new").drop_duplicates(key)
    place = pd.Index(stored[key]).get_indexer(today[key])
    among = np.where(place >= 0, stored["is_new"].to_numpy()[place], contender.knows_all_it_saw)
    draws, first = np.unique(today["draw"], return_index=True)
    then = np.where(place >= 0, stored["draw"].to_numpy()[place], today["draw"])[first]
    # Rows that only help to fit the estimators' models may go to any fold.
    return among, lambda states: then[np.searchsorted(draws, draws_of(states)).clip(max=len(draws) - 1)]


def _described(episodes: Episodes, log: PreparedLog, id_column: str | None, features: list[str]) -> pd.DataFrame:
    """A row for each episode, with whatever another log may know it by."""
    first, labels = episodes.first_row, log.schema.action_space.labels
    found = {"draw": draws_of(episodes.states)[first]}
    if id_column:
        ids = episodes.columns[id_column][first]
        return pd.DataFrame(found | {"id": row_hashes(ids.astype(str).astype(object))})
    action = np.array(labels, object)[episodes.action] if labels else episodes.action
    found["outcome"] = row_hashes(*np.atleast_2d(action.T), episodes.reward.astype(np.float32))[first]
    found["row"] = np.full(len(first), -1) if episodes.row_number is None else episodes.row_number[first]
    found["features"] = _feature_hashes(episodes, features)
    return pd.DataFrame(found)


def _feature_hashes(episodes: Episodes, features: list[str]) -> Integers:
    """[E]. In single precision, which a copy of the table may have."""
    columns = [
        values if values.dtype == object else values.astype(np.float32)
        for name, values in sorted(features_of(episodes).items())
        if name in features or name.partition("[")[0] in features
    ]
    return row_hashes(episodes.step, *columns)[episodes.first_row]


def _rows_are_in_place(stored: pd.DataFrame, today: pd.DataFrame) -> bool:
    """As in a table that has only gained rows or columns: equal row numbers have equal actions and rewards."""
    if not (stored["row"].is_unique and today["row"].is_unique):
        return False
    both = stored.merge(today, on="row")
    return len(both) >= _FEWEST_ALIGNED and bool((both["outcome_x"] == both["outcome_y"]).all())


def _by_rule(contender: Contender, log: PreparedLog, episodes: Episodes) -> tuple[Flags, Draws]:
    own, rule = contender.log, contender.log.split_rule
    among = np.zeros(episodes.count, bool)
    draws: Draws = draws_of
    if not contender.folder:
        leak: str | None = "it was judged on a table whose rows can't be recognised in this one"
    elif rule.by not in PLACES_ANY_ROW:
        if not (leak := why_seen(rule, log)) and log.test:
            among = np.isin(draws_of(episodes.states)[episodes.first_row], draws_of(log.test.load().states))
    elif not (leak := why_unplaced(rule, log) or _why_renumbered(own, log, episodes)):
        among = ~among if rule.is_cross_fit else held_back(rule, log, episodes)
        draws = draws_under(rule, log) if rule.is_cross_fit else draws_of
    if contender.knows_all_it_saw and own.latest_time is not None and "timestamp" in log.summary.role_columns:
        among = among | began_from(own.latest_time + 1, log, episodes)
    if leak and not among.any():
        remedy = "" if _has_ids(log) else f" {_NAME_AN_ID}"
        raise DataError(f"Nothing tells which rows {contender.name} never learned from: {leak}.{remedy}")
    return among, draws


def _why_renumbered(own: PreparedLog, log: PreparedLog, episodes: Episodes) -> str | None:
    """Rows that nothing tells apart are dealt to the splits by number, and new ones renumber them."""
    if _has_ids(log) or "timestamp" in log.summary.role_columns or own.fingerprint == log.fingerprint:
        return None
    alike = 1 - len(np.unique(_feature_hashes(episodes, own.split_rule.key))) / episodes.count
    return "the table has changed, and many of its rows are alike" if alike > _MOST_ALIKE else None


def _has_ids(log: PreparedLog) -> bool:
    return bool(_unit_of(log)) or "decision_id" in log.summary.role_columns

"""Rows that belong together although no `unit_id` says so, by the intraclass correlation of actions and rewards."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from assay.audit.log import FALSE_ALARM, TRIFLE, AuditedLog, Fault, codes, row_hashes
from assay.audit.residuals import commonest_actions, residuals_of
from assay.core.arrays import Floats, Integers
from assay.core.names import words_of
from assay.core.wording import percent

_ASSIGNED = 0.5
"""Groups explain this share of the actions' variance where one draw decided for each."""
_LEAST_GROUPS = 4
_LEAST_THINGS = 12
"""Fewer things that differ in reward are parts of the actions, as a page in three languages is."""
_REWARDS_DIFFER = 0.01
_MOST_VISITS = 50
"""On average. Larger groups with no common draw are kinds of customer, not customers."""
_MOST_FEATURES = 30
_ACTIONS_TESTED = 4

# No statistic tells forty schools that were assigned from forty templates that came with the action. Names must.
_COMES_OF_THE_ACTION = re.compile(
    r"\b(action|arm|variant|variation|treatment|offer|coupon|promo|voucher|creative|template|subject|message|banner|"
    r"model|version|price|discount|amount|cost|revenue|spend|value|total|paid|cents|seconds|ms|duration|latency|count|"
    r"score)s?\b"
)
_SHOWN_OR_ASSIGNED = re.compile(r"\b(ad|item|product|sku|content|campaign|policy|page|url|listing)s?\b")
_NAMES_SOMEONE = re.compile(
    r"id\b|\b(key|user|customer|client|member|visitor|account|household|person|patient|player|session|device)s?\b"
)


@dataclass(frozen=True)
class _Grouping:
    column: str | None
    """None for rows with the same features."""
    group: Integers
    """[U], counted from 0."""
    is_unused: bool

    @property
    def sizes(self) -> Integers:
        return np.bincount(self.group)

    @property
    def repeats(self) -> float:
        """The share of units that follow another of their group."""
        return 1 - len(self.sizes) / len(self.group)


def check_dependence(log: AuditedLog) -> Iterator[Fault]:
    """At most one finding that isn't accepted: whole groups that were assigned, or else the likeliest customers."""
    first = np.unique(log.unit, return_index=True)[1]
    groupings = [each for each in _groupings(log, first) if len(each.sizes) >= _LEAST_GROUPS and each.repeats]
    if not groupings:
        return
    residuals = _action_residuals(log)
    actions, weighted = _by_unit(log, residuals), _by_unit(log, residuals * log.weight[:, None])
    rewards = _by_unit(log, _reward_residuals(log)[:, None])
    alarm = FALSE_ALARM / len(groupings) / (actions.shape[1] + 1)
    assigned, dependent = [], []
    for each in groupings:
        # Rows that were kept for their outcome agree in action more than decisions do, and weights blur a real link.
        # So the weighted residuals prove it, and the plain ones measure it.
        agreement = _agreement(each.group, weighted, alarm) and _agreement(each.group, actions, alarm)
        if agreement >= _ASSIGNED and each.sizes.mean() > _MOST_VISITS and _may_be_ignored(each, rewards[:, 0]):
            continue
        if _SHOWN_OR_ASSIGNED.search(_words(each.column or "")):
            if agreement >= _ASSIGNED and each.is_unused:
                dependent.append(each)
        elif agreement >= _ASSIGNED and each.repeats > TRIFLE:
            assigned.append((agreement, each))
        elif each.is_unused and each.sizes.mean() <= _MOST_VISITS and _are_customers(log, each, first):
            if agreement or _correlation(each.group, rewards[:, 0], alarm):
                dependent.append(each)
        elif agreement >= _ASSIGNED:
            dependent.append(each)
    # The coarsest of the groupings that explain the draws about as well is the one that was assigned.
    best = max((agreement for agreement, _ in assigned), default=0.0)
    assigned.sort(key=lambda pair: (not pair[1].is_unused, pair[0] < 0.9 * best, pair[1].column is not None))
    faults = [_assigned(log, each) for _, each in assigned] + [_dependent(log, each) for each in dependent]
    for fault in faults:
        yield fault
        if fault.name not in log.accepted:
            return


def group_of(episodes_groups: Integers) -> Integers:
    """Codes for a column's hashes, in which each missing value stands alone."""
    return codes(np.where(episodes_groups == -1, -1 - np.arange(len(episodes_groups)), episodes_groups))


def _groupings(log: AuditedLog, first: Integers) -> Iterator[_Grouping]:
    """Unused columns first, the coarser before the finer."""
    unused = [
        _Grouping(name, group_of(values[first]), True)
        for name, values in log.episodes.groups.items()
        if not _COMES_OF_THE_ACTION.search(_words(name)) and not _follows_the_action(log, codes(values))
    ]
    yield from sorted(unused, key=lambda each: len(each.sizes))
    if log.propensity is None or log.label is None:
        return  # a logger may well treat equal features alike, and only its propensities would say that it didn't
    if log.features:
        yield _Grouping(None, codes(row_hashes(*(values[first] for values in log.features.values()))), False)
    for name, values in list(log.features.items())[:_MOST_FEATURES]:
        if not _COMES_OF_THE_ACTION.search(_words(name)) and not _follows_the_action(log, group := codes(values)):
            yield _Grouping(name, codes(group[first]), False)


def _follows_the_action(log: AuditedLog, group: Integers) -> bool:
    """Whether nearly all of some action's rows share a value, as in a column that is empty for the control arm."""
    own = (group[log.episodes.action == action] for action in commonest_actions(log, _ACTIONS_TESTED))
    return any(len(values) > _MOST_VISITS and np.bincount(values).max() > 0.9 * len(values) for values in own)


def _may_be_ignored(grouping: _Grouping, rewards: Floats) -> bool:
    """Large groups that each have one action do no harm if they are alike in `rewards` [U], or are part of it."""
    name = _words(grouping.column or "")
    if _SHOWN_OR_ASSIGNED.search(name):
        return len(grouping.sizes) < _LEAST_THINGS or not _correlation(grouping.group, rewards, _REWARDS_DIFFER)
    return grouping.is_unused and not name.endswith("id") and not _correlation(grouping.group, rewards, _REWARDS_DIFFER)


def _are_customers(log: AuditedLog, grouping: _Grouping, first: Integers) -> bool:
    """By the column's name, or since some feature stays the same within a group."""
    if _NAMES_SOMEONE.search(_words(grouping.column or "")):
        return True
    for values in list(log.features.values())[:_MOST_FEATURES]:
        code = codes(values[first])
        kinds = len(np.unique(row_hashes(code, grouping.group))) - len(grouping.sizes)
        shuffled = len(np.unique(row_hashes(np.roll(code, len(code) // 2), grouping.group))) - len(grouping.sizes)
        if kinds < shuffled / 10:
            return True
    return False


def _action_residuals(log: AuditedLog) -> Floats:
    """[N, up to 4]"""
    if not len(actions := commonest_actions(log, _ACTIONS_TESTED)):
        return np.zeros((len(log), 0))
    if log.propensity is None:
        return (log.episodes.action[:, None] == actions).astype(float)
    return residuals_of(log, log.propensity, actions).single


def _reward_residuals(log: AuditedLog) -> Floats:
    """[N]: the ranks of the rewards, less their action's mean."""
    _, place, counts = np.unique(log.episodes.reward, return_inverse=True, return_counts=True)
    rank = (np.cumsum(counts) - counts / 2)[place]
    action = np.zeros(len(log), int) if log.label is None else log.label
    return np.asarray(rank - (np.bincount(action, rank) / np.bincount(action).clip(min=1))[action])


def _by_unit(log: AuditedLog, values: Floats) -> Floats:
    """[U, C]: each unit's mean, centred."""
    rows = np.bincount(log.unit)
    means = np.array([np.bincount(log.unit, column) / rows for column in values.T]).reshape(-1, len(rows)).T
    return np.asarray(means - means.mean(0))


def _agreement(group: Integers, actions: Floats, alarm: float) -> float:
    return max((_correlation(group, column, alarm) for column in actions.T), default=0.0)


def _correlation(group: Integers, values: Floats, alarm: float) -> float:
    """The intraclass correlation of centred `values` [U], or 0 where chance could give it more often than `alarm`."""
    size = np.bincount(group)
    total, squares, fourths = (np.bincount(group, values**power)[size > 1] for power in (1, 2, 4))
    size = size[size > 1]
    if not squares.any():
        return 0.0
    products = float(((total**2 - squares) / (size - 1)).sum())
    # Under independence, given the values' sizes or, since few groups may lack the rare large ones, whatever they are.
    given_sizes = ((squares**2 - fourths) / (size - 1) ** 2).sum()
    deviation = np.sqrt(2 * max(given_sizes, np.mean(values**2) ** 2 * (size / (size - 1)).sum()))
    freedom = (squares / size).sum() ** 2 / np.square(squares / size).sum()  # Satterthwaite's
    chance = chdtrc(freedom, max(freedom + products / deviation * np.sqrt(2 * freedom), 0))
    return products / float(squares.sum()) if chance < alarm else 0.0


def _assigned(log: AuditedLog, grouping: _Grouping) -> Fault:
    example = grouping.group[log.unit] == grouping.sizes.argmax()
    column, remedy = grouping.column, "Name the column that says who a row is about as columns.unit_id."
    if column is not None:
        remedy = f"Set columns.unit_id to '{column}', so that a group stays in one split and counts once."
        if not grouping.is_unused:
            remedy += " If it was read after the decision, take it out of state_features."
    return Fault(
        kind="assigned_groups",
        column=column,
        groups=grouping.group[log.unit],
        message=(
            f"Rows with the same {_subject(grouping)} nearly always got the same action{log.examples(example)}, so the "
            f"{len(grouping.group):,} draws that the log seems to hold are only {len(grouping.sizes):,}. Whole groups "
            f"were probably assigned, or customers were assigned once and return. {remedy}"
        ),
    )


def _dependent(log: AuditedLog, grouping: _Grouping) -> Fault:
    example = grouping.group[log.unit] == grouping.sizes.argmax()
    found = f"Rows with the same {_subject(grouping)} are not independent{log.examples(example)}"
    message = f"{found}: {percent(grouping.repeats)} share another's draw. Name who they are as columns.unit_id."
    if grouping.is_unused:
        message = (
            f"{found}, as where customers return or share a draw. The intervals count each of these "
            f"{len(grouping.sizes):,} groups once. Set columns.unit_id to '{grouping.column}' to keep each in one "
            "split too."
        )
    share, groups = 0.0 if grouping.is_unused else grouping.repeats, grouping.group[log.unit]
    return Fault(
        kind="dependent_rows", column=grouping.column, blocks=False, share=share, groups=groups, message=message
    )


def _subject(grouping: _Grouping) -> str:
    return "features" if grouping.column is None else f"'{grouping.column}'"


def _words(name: str) -> str:
    return " ".join(words_of(name))

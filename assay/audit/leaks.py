"""Features that give away the reward, and so were known only after the decision."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.audit.log import AuditedLog, Fault
from assay.core.arrays import Flags, Floats, Integers
from assay.features.spec import present_values

LEAST_ROWS = 100
_MOST_ROWS = 50_000
_BINS = 32
_MOST_TERMS = 200
_NEARLY_ALL = 0.95
_STANDARD_ERRORS = 4.0


def check_leaks(log: AuditedLog) -> Iterator[Fault]:
    episodes, rows = log.episodes, slice(None, None, len(log) // _MOST_ROWS + 1)
    features = {name: values[rows] for name, values in log.features.items()}
    action = None if log.label is None else log.label[rows]
    # Over several steps a state may well settle the reward, with actions paying through the next state.
    leaks = {} if log.schema.sequential else find_leaks(features, episodes.reward[rows], action)
    for name, values in features.items():
        if name.lower() in log.outcome_columns and _groups(values).any():
            leaks[name] = log.outcome_columns[name.lower()]
    for name, reason in leaks.items():
        yield Fault(
            kind="leak",
            column=name,
            message=(
                f"The feature '{name}' leaks the outcome: {reason}. It was probably read after the decision. "
                "Take it out of state_features, or log it as the decision saw it."
            ),
        )


def find_leaks(columns: Mapping[str, NDArray[Any]], reward: Floats, action: Integers | None) -> dict[str, str]:
    """Why each suspect column of single decisions is suspect. Columns are [N]: floats with NaN, or text with ""."""
    if len(reward) < LEAST_ROWS or (action is not None and not np.ptp(action)):
        return {}
    leaks = dict.fromkeys(_terms_of_reward(columns, reward), "the reward is computed from it")
    for name, values in columns.items():
        if name not in leaks and _marks_rewarded_rows(values, reward):
            leaks[name] = "it is set just where there is a reward"
        elif name not in leaks and _gives_away_reward(values, reward, action):
            leaks[name] = "it all but gives away the reward, and the action adds nothing to it"
    return leaks


def _terms_of_reward(columns: Mapping[str, NDArray[Any]], reward: Floats) -> list[str]:
    """The columns of which the reward is an exact weighted sum, if there are such."""

    def term(name: str) -> Floats:
        values = np.nan_to_num(columns[name], posinf=0, neginf=0)
        return _standard(values) if np.ptp(values) else np.zeros(len(values))

    if not np.ptp(reward):
        return []
    target = _standard(reward)
    closeness = {name: abs(term(name) @ target) for name, values in columns.items() if values.dtype != object}
    names = sorted(closeness, key=lambda name: -closeness[name])[: min(_MOST_TERMS, len(reward) // 5)]
    if not names:
        return []
    terms = np.fromiter(map(term, names), (float, len(reward)), len(names))  # [T, N]
    # The normal equations need no copy of the terms.
    weights = np.linalg.lstsq(terms @ terms.T, terms @ target)[0]
    if np.var(target - weights @ terms) > 1e-6:
        return []
    return [name for name, weight in zip(names, weights, strict=True) if abs(weight) > 1e-2]


def _marks_rewarded_rows(values: NDArray[Any], reward: Floats) -> bool:
    """As the time of a click or the size of an order does."""
    rewarded = reward != 0
    if not 10 <= rewarded.sum() <= len(reward) - 10:
        return False
    is_set: Flags = values != "" if values.dtype == object else ~np.isnan(values) & (values != 0)
    return bool((is_set != rewarded).sum() <= (1 - _NEARLY_ALL) * min(rewarded.sum(), (~rewarded).sum()))


def _gives_away_reward(values: NDArray[Any], reward: Floats, action: Integers | None) -> bool:
    """Last month's spend may predict this month's as well as that, but then the action's effect shows beside it."""
    if not np.ptp(reward) or action is None:
        return False
    reward, groups = _standard(reward), _groups(values)
    # The means come from the other half of the rows.
    fitted, tested, size = slice(0, None, 2), slice(1, None, 2), groups.max() + 1
    means = np.bincount(groups[fitted], reward[fitted], size) / np.bincount(groups[fitted], minlength=size).clip(1)
    missed = reward[tested] - means[groups[tested]]
    if np.mean(missed**2) > (1 - _NEARLY_ALL) * np.var(reward[tested]):
        return False
    cell = np.unique(np.c_[groups[tested] * 4 // size, action[tested]], axis=0, return_inverse=True)[1]
    # Centred within each group, so that only a difference between actions counts.
    own = groups[tested]
    missed -= (np.bincount(own, missed) / np.bincount(own).clip(1))[own]
    scores = np.bincount(cell, missed) / np.sqrt(np.bincount(cell, missed**2) + 1e-12)
    return bool(np.abs(scores).max() < _STANDARD_ERRORS)


def _groups(values: NDArray[Any]) -> Integers:
    """A code for each value, or for each quantile's bin where numbers have many values."""
    if values.dtype != object and len(distinct := np.unique(present_values(values))) > 4 * _BINS:
        edges = np.quantile(distinct, np.linspace(0, 1, _BINS + 1)[1:-1], method="lower")
        return np.where(np.isnan(values), _BINS, np.searchsorted(edges, values))
    return np.unique(values, return_inverse=True)[1]


def _standard(values: Floats) -> Floats:
    scaled = values / np.abs(values).max()  # keeps the squares of huge values finite
    return (scaled - scaled.mean()) / scaled.std()

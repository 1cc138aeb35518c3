"""The traffic split of a log without propensities, where its actions look drawn at random.

No log proves that they were: a logger may have gone by something that the table lacks. So this is only a question.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from assay.audit.log import FALSE_ALARM, AuditedLog
from assay.audit.propensities import check_propensities
from assay.core.arrays import Floats
from assay.core.weights import typical_weight

_DENOMINATORS = (*range(3, 11), 20, 12, 16, 25, 50, 100, 200, 1000)
"""Teams choose round shares, so the roundest that the counts allow is the likeliest."""
_LEAST_DRAWS_AN_ACTION = 10
_MOST_NAMED = 20
_UNLIKELY = 10 * FALSE_ALARM


def likely_split(log: AuditedLog) -> dict[str, str] | str | None:
    """As a config writes it. None unless the audit would find nothing wrong with it."""
    if log.episodes.propensity is not None or log.label is None:
        return None
    action, allowed = log.label, log.episodes.states.allowed[: len(log)]
    # A group that was assigned whole is one draw.
    first = np.unique(log.unit, return_index=True)[1]
    draws = np.bincount(action[first], log.weight[first] / typical_weight(log.weight[first]), allowed.shape[1])
    if len(draws) < 2 or draws.min() < _LEAST_DRAWS_AN_ACTION:
        return None
    parts = next(_fitting_parts(draws.astype(float)), None) if allowed.all() else np.ones(len(draws))
    if parts is None:
        return None
    stated = replace(log.episodes, propensity=parts[action] / (allowed @ parts))
    if any(check_propensities(replace(log, episodes=stated), log.unit)):
        return None
    if not np.ptp(parts):
        return "uniform"
    return {name: _written(part, parts.sum()) for name, part in zip(log.schema.actions, parts, strict=True)}


def _fitting_parts(draws: Floats) -> Iterator[Floats]:
    """[A] whole numbers in whose ratio the `draws` [A] could have come, by Pearson's test."""
    rounded = (np.round(draws / draws.sum() * total) for total in _DENOMINATORS if len(draws) <= _MOST_NAMED)
    exact = (parts for parts, total in zip(rounded, _DENOMINATORS, strict=False) if parts.sum() == total)
    for parts in (np.ones(len(draws)), *exact):
        due = parts / parts.sum() * draws.sum()
        if parts.all() and chdtrc(len(draws) - 1, np.sum((draws - due) ** 2 / due)) > _UNLIKELY:
            yield parts


def _written(part: float, total: float) -> str:
    return f"{part / total:g}" if 1000 % total == 0 else f"{part:g}/{total:g}"

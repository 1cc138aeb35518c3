"""A few rewards that dwarf all the others."""

from collections.abc import Iterator

import numpy as np

from assay.audit.log import AuditedLog, Fault
from assay.core.wording import figure

_MOST_ROWS = 5
_LEAST_OTHERS = 30
_GAP = 30.0
"""Even in a tail as heavy as Pareto's with shape 2, the largest value is this many times the next once in 900 logs."""


def check_extreme_rewards(log: AuditedLog) -> Iterator[Fault]:
    reward = log.episodes.reward
    distance = np.abs(reward - np.median(reward))
    order = np.argsort(-distance)[: _MOST_ROWS + _LEAST_OTHERS]
    if len(order) < _MOST_ROWS + _LEAST_OTHERS or not distance[order[-1]]:
        return  # where all other rewards are the same, these few are the rare event that the log is about
    gaps = np.flatnonzero(distance[order[:_MOST_ROWS]] > _GAP * distance[order[1 : _MOST_ROWS + 1]])
    if len(gaps):
        extreme, others = order[: gaps[-1] + 1], np.delete(reward, order[: gaps[-1] + 1])
        capped = "least(reward, LIMIT)" if reward[extreme].min() > others.max() else "greatest(reward, LIMIT)"
        if reward[extreme].min() < others.min() and reward[extreme].max() > others.max():
            capped = "greatest(least(reward, LIMIT), -LIMIT)"
        yield Fault(
            kind="extreme_reward",
            message=(
                f"Extreme rewards{log.examples(extreme)} outweigh the whole log: "
                f"{', '.join(figure(value) for value in reward[extreme])}, where the others go from "
                f"{figure(others.min())} to {figure(others.max())}. That is often a placeholder, a test order or "
                f"another unit. Mend those rows, or cap the reward with custom_reward_expression: {capped}."
            ),
        )

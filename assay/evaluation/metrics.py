"""The figures that a `Selector` gives, on which epochs and trials can compete."""

import math
from collections.abc import Mapping, Sequence

METRICS = {
    "cautious_value": ("max", "The value on the eval split, less what the log can't vouch for."),
    "value": ("max", "The estimated value on the eval split."),
    "standard_error": ("min", "How uncertain that value is. It grows as the policy leaves the log."),
}
"""By name: which way is better, and the meaning."""

CORRECTED_STATES = "corrected_states"
"""A figure of the epoch that got a tabular correction."""
_STANDARD_ERRORS = 2.0


def scores_of(epochs: Sequence[Mapping[str, float]], metric: str) -> list[float]:
    """Higher is better, also for a loss."""
    sign = 1 if metric in METRICS and METRICS[metric][0] == "max" else -1
    figures = (epoch.get(metric, math.nan) for epoch in epochs)
    return [sign * figure if math.isfinite(figure) else -math.inf for figure in figures]


def best_of(epochs: Sequence[Mapping[str, float]], metric: str) -> int:
    """The index of the first of the best, or of the last where none has a figure.

    A corrected epoch is kept unless it is clearly worse. What it has counted on the train split is as a rule too
    faint for the smaller eval split to see, and the best of several noisy estimates is mostly the luckiest.
    """
    scores = scores_of(epochs, metric)
    if max(scores) == -math.inf:
        return len(epochs) - 1
    best = scores.index(max(scores))
    for index, epoch in reversed(list(enumerate(epochs))):
        if CORRECTED_STATES in epoch and metric != "standard_error":
            error = math.hypot(*(each.get("standard_error", 0.0) for each in (epoch, epochs[best])))
            if scores[index] >= scores[best] - _STANDARD_ERRORS * error:
                return index
    return best

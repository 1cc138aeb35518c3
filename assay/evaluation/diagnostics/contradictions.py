"""Estimators that are all right if the assumptions hold must agree. This is the test of Hausman (1978)."""

from collections.abc import Iterable, Mapping

from assay.core.wording import figure
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate

CONFIDENCE = 0.998


def contradictions(
    estimates: Mapping[str, PerEpisodeEstimate], primary: str, rivals: Iterable[str], shrunk_toward: float | None = None
) -> list[str]:
    """A sentence for each of the `rivals` that differs from the primary estimate by more than their paired error.

    Rivals that are `shrunk_toward` a value may lie anywhere between that and the primary estimate.
    """
    found, main = [], estimates[primary]
    for name in rivals:
        value = estimates[name].value
        if shrunk_toward is not None and min(shrunk_toward, main.value) < value < max(shrunk_toward, main.value):
            continue
        gap = (main.mean() - estimates[name].mean()).interval(CONFIDENCE)
        if max(gap.lower, -gap.upper) > 1e-6 * abs(main.value):
            found.append(
                f"The estimators contradict each other: {primary} says {figure(main.value)}, and {name} says "
                f"{figure(value)}. Check the propensities, and log what else the logger saw."
            )
    return found

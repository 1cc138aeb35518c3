"""Estimators that are all right if the assumptions hold must agree. This is the test of Hausman (1978)."""

from collections.abc import Iterable, Mapping

from assay.core.wording import figure
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate

CONFIDENCE = 0.998


def contradictions(estimates: Mapping[str, PerEpisodeEstimate], primary: str, rivals: Iterable[str]) -> list[str]:
    """A sentence for each of the `rivals` that differs from the primary estimate by more than their paired error."""
    found, main = [], estimates[primary]
    for name in rivals:
        gap = (main.mean() - estimates[name].mean()).interval(CONFIDENCE)
        if max(gap.lower, -gap.upper) > 1e-6 * abs(main.value):
            found.append(
                f"The estimators contradict each other: {primary} says {figure(main.value)}, and {name} says "
                f"{figure(estimates[name].value)}. Check the propensities, and log what else the logger saw."
            )
    return found

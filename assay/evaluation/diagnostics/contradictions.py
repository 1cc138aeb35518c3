"""Estimators that are all right if the assumptions hold must agree. This is the test of Hausman (1978)."""

from collections.abc import Iterable, Mapping

from assay.core.wording import figure
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate

CONFIDENCE = 0.998
_STANDARD_ERRORS = 2.0


def contradictions(
    estimates: Mapping[str, PerEpisodeEstimate],
    primary: str,
    rivals: Iterable[str],
    shrunk_toward: PerEpisodeEstimate | None = None,
) -> list[str]:
    """A sentence for each of the `rivals` that differs from the primary estimate by more than their paired error.

    A rival that is `shrunk_toward` another estimate may fall short, if it clearly leaves that one the same way.
    """
    found, main = [], estimates[primary]
    for name in rivals:
        value = estimates[name].value
        if shrunk_toward is not None and _is_on_the_way(estimates[name], shrunk_toward, main.value):
            continue
        gap = (main.mean() - estimates[name].mean()).interval(CONFIDENCE)
        if max(gap.lower, -gap.upper) > 1e-6 * abs(main.value):
            found.append(
                f"The estimators contradict each other: {primary} says {figure(main.value)}, and {name} says "
                f"{figure(value)}. Check the propensities, and log what else the logger saw."
            )
    return found


def _is_on_the_way(rival: PerEpisodeEstimate, start: PerEpisodeEstimate, end: float) -> bool:
    """Where nothing changes, chance alone puts every second rival on the side of `end`."""
    change = rival.mean() - start.mean()
    is_between = min(start.value, end) < rival.value < max(start.value, end)
    return is_between and abs(change.value) > _STANDARD_ERRORS * change.standard_error

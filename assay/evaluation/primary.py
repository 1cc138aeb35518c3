"""Which estimate of episodes the verdict rests on. The rule reads diagnostics, and never which estimate is higher."""

from dataclasses import dataclass
from typing import Literal

from assay.core.wording import percent

_NEARLY_ALL = 0.9
_FAR_WIDER = 2.0

_WHAT_HELPS = (
    "It would help to add features for what the logger saw and for how often each action was used lately, to log "
    "longer runs of what the policy does, or to lower gamma."
)


@dataclass(frozen=True, kw_only=True)
class Candidates:
    """What is known of the estimators, for one policy."""

    sequential: bool
    continuous: bool
    estimated: bool
    """The log has no propensities."""
    reach: float
    """The share of the policy's discounted decisions that logged episodes follow with a usable importance weight."""
    weights_are_usable: bool
    confounded: bool
    """The logger saw something that lasts, which only whole products of weights undo."""
    model_fault: str | None
    """Why rollouts can't count. None for a validated model."""
    error_ratio: float
    """Of the doubly robust estimate's standard error to the rollouts'."""


@dataclass(frozen=True)
class Primary:
    name: str
    rests_on: Literal["propensities", "estimated_propensities", "model"]
    reason: str
    alternatives: tuple[str, ...] = ()
    """Other estimators that are valid too."""
    doubts: tuple[str, ...] = ()


def choose_primary(known: Candidates) -> Primary:
    if not known.sequential:
        reason = "Continuous actions have no importance weights, so balancing ones correct the model."
        return Primary("doubly_robust", "model", reason)
    weights: Literal["propensities", "estimated_propensities"]
    weights = "estimated_propensities" if known.estimated else "propensities"
    followed = f"Importance weights follow the policy for {percent(round(known.reach, 2))} of its decisions"
    validated = known.model_fault is None
    if known.confounded:
        if known.reach >= _NEARLY_ALL:
            return Primary("sequential_doubly_robust", weights, f"{followed}, and undo what the logger saw.")
    elif known.weights_are_usable and not (validated and known.error_ratio > _FAR_WIDER):
        reason = f"{followed}, which is enough to correct FQE."
        return Primary("doubly_robust", weights, reason, ("rollouts",) * validated)
    lacking = f"{followed}, too few or too unevenly to judge it"
    if known.continuous:
        lacking = "Continuous actions have no importance weights"
    if validated:
        reason = f"{lacking}, and the learned model is right on the held-out steps that the policy would take."
        return Primary("rollouts", "model", reason, ("doubly_robust",) * known.weights_are_usable)
    reason = f"{lacking}, and no model of the next state counts: {known.model_fault}."
    return Primary("doubly_robust", "model", reason, doubts=(f"{reason} {_WHAT_HELPS}",))

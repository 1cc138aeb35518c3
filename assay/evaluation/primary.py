"""Which estimate the verdict rests on. The rule reads diagnostics, and never which estimate is higher."""

from dataclasses import dataclass
from typing import Literal

from assay.core.wording import percent

RestsOn = Literal["propensities", "estimated_propensities", "model"]

_NEARLY_ALL = 0.9
_FAR_WIDER = 2.0

_WHAT_HELPS = (
    "It would help to add features for what the logger saw and for how often each action was used lately, to log "
    "longer runs of what the policy does, or to lower gamma."
)


@dataclass(frozen=True, kw_only=True)
class Diagnostics:
    """What is known of the estimators, for one policy."""

    sequential: bool
    no_weights: str | None = None
    """Why this kind of action has no importance weights."""
    estimated: bool
    """The log has no propensities."""
    followed_share: float = 1.0
    """The share of the policy's discounted decisions that logged episodes follow with a usable importance weight."""
    weights_are_usable: bool = True
    q_is_stable: bool = True
    confounded: bool = False
    """The logger saw something that lasts, which only whole products of weights undo."""
    model_fault: str | None = "none can be learned from this log"
    """Why rollouts can't count. None for a validated model."""
    error_ratio: float = 1.0
    """Of the doubly robust estimate's standard error to the rollouts'."""


@dataclass(frozen=True)
class Primary:
    name: str
    rests_on: RestsOn
    reason: str
    alternatives: tuple[str, ...] = ()
    """Other estimators that are valid too."""
    doubts: tuple[str, ...] = ()


def choose_primary(known: Diagnostics) -> Primary:
    weights: RestsOn = "estimated_propensities" if known.estimated else "propensities"
    if not known.sequential:
        if known.no_weights:
            return Primary("doubly_robust", "model", f"{known.no_weights}, so balancing weights correct the model.")
        why = "it is right if either the propensities or the reward model are"
        return Primary(
            "doubly_robust", weights, f"For single decisions the doubly robust estimate always counts: {why}."
        )
    followed = f"Importance weights follow the policy for {percent(round(known.followed_share, 2))} of its decisions"
    validated = known.model_fault is None
    if known.confounded:
        if known.followed_share >= _NEARLY_ALL:
            return Primary("sequential_doubly_robust", weights, f"{followed}, and undo what the logger saw.")
    elif known.weights_are_usable and not (validated and known.error_ratio > _FAR_WIDER):
        reason = f"{followed}, which is enough to correct the fitted Q function."
        return Primary("doubly_robust", weights, reason, ("rollouts",) * validated)
    lacking = known.no_weights or f"{followed}, too few or too unevenly to judge it"
    if validated:
        reason = f"{lacking}, and the learned model is right on the held-out steps that the policy would take."
        return Primary("rollouts", "model", reason, ("doubly_robust",) * known.weights_are_usable)
    reason = f"{lacking}, and no model of the next state counts: {known.model_fault}."
    return Primary("doubly_robust", "model", reason, doubts=(f"{reason} {_WHAT_HELPS}",))

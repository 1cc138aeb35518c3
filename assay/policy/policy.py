"""A policy as evaluation sees it: raw states in, decisions out."""

from collections.abc import Callable
from dataclasses import dataclass

from assay.core.arrays import Floats
from assay.policy.states import States


@dataclass(frozen=True)
class Decisions:
    """What a policy does in S states, exploration included."""

    probabilities: Floats | None = None
    """float64 [S, A], in the order of `States.allowed`; None for continuous actions."""
    action: Floats | None = None
    """float64 [S, D] in the log's units; None for discrete and parametric actions."""
    spread: Floats | None = None
    """[S]: the standard deviation of Gaussian exploration around `action`, if any."""


Policy = Callable[[States], Decisions]

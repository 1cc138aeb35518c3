"""A policy as evaluation sees it: raw states in, decisions out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from assay.core.arrays import Floats, Integers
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

    @classmethod
    def gathered(cls, parts: Sequence[tuple[Integers, "Decisions"]], states: States) -> "Decisions":
        """From the decisions on some rows of the `states` at a time. Not for continuous actions."""
        probabilities = np.zeros((len(states), states.widths.max(initial=1)))
        for rows, decisions in parts:
            own = np.asarray(decisions.probabilities)
            probabilities[rows, : own.shape[1]] = own  # these rows' lists of candidates may all be shorter
        return cls(probabilities)


Policy = Callable[[States], Decisions]

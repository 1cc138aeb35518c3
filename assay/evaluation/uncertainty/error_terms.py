"""Every term that widens an interval beyond its sampling error, and the one constant among them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from assay.core.arrays import Floats

MEMBERS = 6
"""The networks of a nuisance ensemble."""

Bias = Literal[
    "unsupported_actions",
    "unseen_states",
    "unseen_history",
    "model_bias",
    "log_faults",
    "carry_over",
    "interference",
]

SELECTION_LEFT = 0.1
"""The share of the logger's selection that remains where a fitted logger and a reward model blur the same sharp edge.
A heuristic: residuals can't show that bias, which is a product of both models' errors."""


@dataclass(frozen=True, kw_only=True)
class ErrorTerms:
    """What the scatter between episodes doesn't show. Pairs are how far down, and how far up."""

    members: Floats = field(default_factory=lambda: np.zeros(MEMBERS))
    """[K]: each member's distance from their mean. Fits to halves vary as a fit to all does (McCarthy, 1969)."""
    model_error: float = 0.0
    """A standard deviation for what all members get wrong, as measured on held-out rows."""
    rare_event: Floats = field(default_factory=lambda: np.zeros(2))
    """How far one more decision, with the lowest or the highest reward, would move the value (Wilson, 1927)."""
    bias_bounds: Mapping[Bias, Floats] = field(default_factory=dict)
    """Where the log says nothing, the worst and the best case (Manski, 1990). More such data doesn't shrink them."""
    fold_overlap: float = 0.0
    """The share of the sampling variance that is added where the judged rows trained other folds' policies."""
    smoothing: Floats = field(default_factory=lambda: np.zeros((1, 2)))
    """[M, 2]: the shift and the added variance of each estimate that a kernel leaves open, this one first.
    The interval is the union of theirs."""

    @property
    def bias_bound(self) -> Floats:
        return sum(self.bias_bounds.values(), np.zeros(2))

    @property
    def model_variance(self) -> float:
        return float(np.square(self.members).mean() + self.model_error**2)

    def scaled_smoothing(self, factor: float) -> Floats:
        return self.smoothing * np.array([factor, factor**2])

    def with_bias_bounds(self, bounds: Mapping[Bias, Floats]) -> "ErrorTerms":
        added = {name: self.bias_bounds.get(name, 0) + bound for name, bound in bounds.items()}
        return replace(self, bias_bounds={**self.bias_bounds, **added})

    def mixed_with(self, other: "ErrorTerms", share: float) -> "ErrorTerms":
        """Of `share` times one value, plus the rest times another."""
        own = {name: share * bound for name, bound in self.bias_bounds.items()}
        return ErrorTerms(
            members=share * self.members + (1 - share) * other.members,
            model_error=share * self.model_error + (1 - share) * other.model_error,
            rare_event=share * self.rare_event + (1 - share) * other.rare_event,
            bias_bounds=own,
            fold_overlap=max(self.fold_overlap, other.fold_overlap),
            smoothing=_combined(self.scaled_smoothing(share), other.scaled_smoothing(1 - share)),
        ).with_bias_bounds({name: (1 - share) * bound for name, bound in other.bias_bounds.items()})

    def __sub__(self, other: "ErrorTerms") -> "ErrorTerms":
        """Model errors count as independent, which overstates what one model gets wrong of both policies alike."""
        terms = ErrorTerms(
            members=self.members - other.members,
            model_error=math.hypot(self.model_error, other.model_error),
            rare_event=np.hypot(self.rare_event, other.rare_event[::-1]),
            bias_bounds=self.bias_bounds,
            fold_overlap=max(self.fold_overlap, other.fold_overlap),
            smoothing=_combined(self.smoothing, other.scaled_smoothing(-1)),
        )
        return terms.with_bias_bounds({name: bound[::-1] for name, bound in other.bias_bounds.items()})


def _combined(first: Floats, second: Floats) -> Floats:
    """The `smoothing` of a sum: each of one term's with each of the other's."""
    return np.asarray(first[:, None] + second).reshape(-1, 2)


def rare_deviations(rewards: Floats, judged: int) -> Floats:
    """[2]: the root mean square, below and above the mean, of the `rewards` so rare that `judged` rows hold four.

    Wilson's interval leaves room for about four such rows. One that the whole log holds once is not that likely.
    """
    count = math.ceil(4 * len(rewards) / judged)
    ordered = np.sort(rewards - rewards.mean())
    return np.sqrt([np.square(ordered[:count].clip(max=0)).mean(), np.square(ordered[-count:].clip(min=0)).mean()])


def trimming_bound(values: Floats, share: float) -> float:
    """The most that a mean moves if that `share` of rows like its highest or lowest was lost or added (Lee, 2009)."""
    ordered = np.sort(values) - values.mean()
    count = math.ceil(share * len(values))
    return share * float(max(ordered[-count:].mean(), -ordered[:count].mean())) if count else 0.0

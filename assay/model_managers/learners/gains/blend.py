"""Choosing among models and their blends (Breiman, 1996), by the R-loss on rows that each didn't learn from.

That loss compares two models on every row, where their policies' values differ only on those where they disagree.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import lsq_linear

from assay.core.arrays import Floats
from assay.core.results.solution import Candidate
from assay.model_managers.learners.gains.residuals import Residualized

CONSTANT, LINEAR, TREES, NETWORK = "constant", "linear", "trees", "network"
_MOST_WEIGHT = 2.0
"""Above 1 undoes some of the shrinkage that a model needed on fewer rows."""

_NEGLIGIBLE = 0.05
"""Of what the best model explains, or of what it leaves if that is less. A large log can prove so small a gap, but
closing it mostly mends the sizes of the gains, and adds noise to their order."""


@dataclass
class Stacking:
    residuals: Residualized
    constant: Floats
    """[N]: what the constant explains."""
    entries: dict[str, Floats] = field(default_factory=dict)
    """[N] each: what a model explains beyond that. The simplest first."""

    def candidates(self) -> list[Candidate]:
        """Every blend, the simplest first. The first wins whose gap to the best is negligible, or may be chance."""
        names = list(self.entries)
        blends: list[dict[str, float]] = [{}]
        for flags in itertools.product([False, True], repeat=len(names)):
            if any(flags):
                weights = self.weights(list(itertools.compress(names, flags[::-1])))
                blends += [weights] * (len(weights) == 1 or all(weights.values()))
        losses = [self.losses(weights) for weights in blends]
        best, whole = min(losses, key=np.sum), losses[0].sum() or 1.0
        errors = [self.standard_error(each - best) for each in losses]
        negligible = _NEGLIGIBLE * (whole - best.sum()) * best.sum() / whole
        # The other models' penalties, rounds and weights were chosen on these rows, which is worth about one more.
        margins = np.maximum([2 * errors[0], *errors[1:]], negligible)
        chosen = next(number for number, each in enumerate(losses) if (each - best).sum() <= margins[number])
        return [
            Candidate(
                name=" + ".join(weights) or CONSTANT,
                gain=float((losses[0] - losses[number]).sum() / whole),
                standard_error=float(errors[number] / whole),
                weights=weights,
                is_chosen=number == chosen,
            )
            for number, weights in enumerate(blends)
        ]

    def weights(self, names: list[str]) -> dict[str, float]:
        root = np.sqrt(self.residuals.weight)
        columns = np.stack([self.entries[name] * root for name in names], 1)
        solved = lsq_linear(columns, (self.residuals.values - self.constant) * root, (0, _MOST_WEIGHT), "bvls")
        return dict(zip(names, solved.x.round(6).tolist(), strict=True))

    def explained(self, weights: Mapping[str, float]) -> Floats:
        """[N], like `losses`."""
        return self.constant + sum(weight * self.entries[name] for name, weight in weights.items())

    def losses(self, weights: Mapping[str, float]) -> Floats:
        return np.asarray(self.residuals.weight * (self.residuals.values - self.explained(weights)) ** 2)

    def noise(self, losses: Floats) -> float:
        """What fitting one more number to noise takes off their sum."""
        return float(np.mean(self.residuals.weight * losses))

    def standard_error(self, differences: Floats) -> float:
        """Of their sum."""
        return float(np.linalg.norm(np.bincount(self.residuals.rows.unit, differences - differences.mean())))

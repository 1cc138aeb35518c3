"""A live version against its holdback: a randomised comparison, which needs no model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.data.episodes import Episodes
from assay.evaluation.diagnostics.overlap import LEAST_UNITS
from assay.evaluation.uncertainty.error_terms import ErrorTerms, rare_deviations
from assay.evaluation.uncertainty.intervals import Uncertain


@dataclass(frozen=True)
class HoldbackArms:
    served: Uncertain
    held_back: Uncertain
    held_back_count: int
    """Of decisions or, under a discount, of episodes."""

    @property
    def lift(self) -> Uncertain:
        return self.served - self.held_back


def holdback_arms(episodes: Episodes, roles: Mapping[str, str], version: int, gamma: float) -> HoldbackArms | None:
    """None where an arm has too few units. `roles` gives each role's column.

    An episode counts by its first decision, with its return as logged: the window cuts off both arms alike.
    """
    if not {"policy_version", "held_back_from", "holdback_share"} <= roles.keys():
        return None
    rows = episodes.first_row[episodes.is_start] if gamma else np.arange(len(episodes))
    earned = episodes.returns(gamma)[episodes.is_start] if gamma else episodes.reward
    share, unit = episodes.columns[roles["holdback_share"]][rows], episodes.unit[episodes.episode[rows]]
    weights = []
    for role, chance in (("policy_version", 1 - share), ("held_back_from", share)):
        in_arm = (share > 0) & (share < 1) & (episodes.columns[roles[role]][rows] == str(version))
        if len(np.unique(unit[in_arm])) < LEAST_UNITS:
            return None
        # By the inverse of its chance, so that a share which changed with the season favours no arm.
        weights.append(np.divide(episodes.row_weight[rows], chance, out=np.zeros(len(rows)), where=in_arm))
    served, held_back = (_mean(earned, weight, unit) for weight in weights)
    return HoldbackArms(served, held_back, int(np.count_nonzero(weights[1])))


def _mean(values: Floats, weight: Floats, unit: Integers) -> Uncertain:
    """Hájek's estimator, with errors by unit."""
    value, count = float(np.average(values, weights=weight)), int(np.count_nonzero(weight))
    errors = np.bincount(unit, weight * (values - value)) / weight.sum()
    return Uncertain(value, errors, ErrorTerms(rare_event=rare_deviations(values, count) / count))

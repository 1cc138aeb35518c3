"""How much of a log of slates speaks for a policy, place by place. Weights are [N, C], as in `SlateSample`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from assay.core.arrays import Flags, Floats
from assay.data.support import CERTAIN
from assay.evaluation.diagnostics.overlap import LEAST_EFFECTIVE_ROWS, Overlap, effective_sample_size
from assay.evaluation.slates.behaviour import SlateBehaviour
from assay.evaluation.slates.estimators import CASCADE, CORRECTED, INDEPENDENT, Chances, to_uniform
from assay.evaluation.slates.model import SlateSample

_LEAST_MEAN_WEIGHT = 0.5


@dataclass(frozen=True)
class PlaceOverlap:
    slates: SlateSample
    behaviour: SlateBehaviour

    def effective_rows(self, weight: Floats) -> Floats:
        """[C]: each place's effective sample size, were all slates to fill it. Infinite where none does."""
        sizes = np.array([effective_sample_size(np.abs(column) * self.slates.sample.weight) for column in weight.T])
        shares = self.slates.counted.mean(0)
        return np.divide(sizes, shares, out=np.full(len(sizes), np.inf), where=shares > 0)

    def is_usable(self, weight: Floats) -> Flags:
        """[C]. Where no logged slate agrees with the policy, only its exploration has weight, and that evenly."""
        has_weight = self.slates.mean(weight) >= _LEAST_MEAN_WEIGHT * self.slates.shares
        return has_weight & (self.effective_rows(weight) >= LEAST_EFFECTIVE_ROWS)

    def by_column(self, estimator: str, weight: Floats, chances: Chances) -> list[Overlap]:
        """Shares are of all slates. Where the logger's item was certain, no other had a chance."""
        places, counted, mass = self.slates.places, self.slates.counted, np.zeros_like(weight)
        if estimator in (INDEPENDENT, CORRECTED):
            mass = (places.propensity > CERTAIN) * (1 - chances.at_place)
        elif estimator == CASCADE and places.given_above is not None:
            reached = np.pad(weight[:, :-1], ((0, 0), (1, 0)), constant_values=1)
            mass = np.cumsum(reached * (places.given_above > CERTAIN) * (1 - chances.given_above), 1)
        columns = zip(weight.T, (weight + 1 - counted).T, (counted * mass).T, strict=True)
        return [self.behaviour.overlap_with(*each) for each in columns]

    def pooled(self, estimator: str, weight: Floats, chances: Chances) -> Overlap:
        """With the effective sample size of the thinnest place."""
        overlaps, length = self.by_column(estimator, weight, chances), float(self.slates.shares.sum())
        return replace(
            Overlap.from_weights(self.slates.sample, np.abs(weight).sum(1), 0.0),
            effective_rows=float(min(self.effective_rows(weight).min(), len(weight))),
            unsupported=min(sum(each.unsupported for each in overlaps) / length, 1.0),
            mean_ratio=max(1 + sum(each.mean_ratio - 1 for each in overlaps) / length, 0.0),
        )

    @cached_property
    def lacks_slates(self) -> bool:
        """A slate that the pseudo-inverse misses may have had any weight, so no bound on its reward makes up for it."""
        places, counts = self.slates.places, self.slates.sample.states.option_counts
        ratio = to_uniform(np.asarray(places.given_above), places.filled, counts)[:, 0]
        return self.behaviour.overlap_with(ratio, ratio, np.zeros(len(ratio))).unsupported > 0

"""The logger of slates, of which nothing is known but its logged propensities."""

from dataclasses import replace

import numpy as np
import torch

from assay.core.arrays import Floats, Rows
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.models.behaviour.base import BehaviourModel
from assay.evaluation.samples.quadrature import Quadrature
from assay.evaluation.samples.sample import Sample
from assay.policy.blocks import by_block
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States


class SlateBehaviour(BehaviourModel):
    """A log of slates always has propensities, so nothing that would stand in for them is ever asked for."""

    is_fitted = False

    def __call__(self, states: States) -> Decisions:
        raise NotImplementedError

    def _fitted_propensities(self, sample: Sample) -> Floats:
        raise NotImplementedError

    def has_favourites(self) -> bool:
        return False

    def ratios(self, policy: Policy, sample: Sample, widening: float | None = None) -> tuple[Floats, Quadrature]:
        """For diagnostics: less 1, and times a slate's reward, they add up the places' effects. No action is given."""
        action = sample.episodes.action

        def chances(rows: Rows, states: States) -> Floats:
            return np.asarray(self._space.probability(policy(states), action[rows]))

        at_places = by_block(chances, sample.states) / self.propensities(sample)
        return 1 + np.sum(at_places - 1, 1, where=action >= 0), Quadrature(torch.empty(0), np.empty(0))

    def likelihoods(self, actions: Quadrature, sample: Sample) -> Floats:
        raise NotImplementedError

    def overlap(self, policy: Policy, weight: Floats, ratio: Floats) -> Overlap:
        return self.overlap_with(weight, ratio, np.zeros(len(ratio)))

    def overlap_with(self, weight: Floats, ratio: Floats, mass: Floats) -> Overlap:
        """`mass` [N] is the policy's on what is known to have had no chance in the judged rows."""
        support = replace(self._support, episodes=self._judged.episodes)
        return Overlap.from_ratios(self._judged, weight, ratio, mass, support)

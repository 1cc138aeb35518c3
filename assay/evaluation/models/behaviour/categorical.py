"""A logger that chooses among actions or candidates: a classifier, with temperature scaling (Guo et al., 2017)."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from assay.core.arrays import Floats, Integers, Rows
from assay.core.weights import in_proportion
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.models.behaviour.base import BehaviourModel
from assay.evaluation.models.ensemble import BATCH_ROWS, MEMBERS, Ensemble, fit_ensemble, gather
from assay.evaluation.samples.quadrature import Quadrature
from assay.evaluation.samples.sample import Sample
from assay.policy.blocks import by_block
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States

_UPDATES, _ROUGH_UPDATES = 350, 150
_CALIBRATION_BATCHES = 16
_TEMPERATURES = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5, 2.0)
_LEAST_PROPENSITY, _LEAST_OF_AN_EVEN_CHANCE = 1e-4, 0.1
_NEARLY_UNIFORM = 0.15


class CategoricalBehaviour(BehaviourModel):
    def __call__(self, states: States) -> Decisions:
        return Decisions(probabilities=self._by_member(states).mean(0))

    def likelihoods(self, actions: Quadrature, sample: Sample) -> Floats:
        return np.asarray(actions.logged_probability)

    def overlap(self, policy: Policy, weight: Floats, ratio: Floats) -> Overlap:
        return Overlap.from_ratios(self._judged, weight, ratio, self._support.mass(policy), self._support)

    def _fitted_propensities(self, sample: Sample) -> Floats:
        """By the members that didn't learn from the row."""
        chances = self._logged_chances(sample.states, sample.episodes.action)
        least = np.minimum(_LEAST_PROPENSITY, _LEAST_OF_AN_EVEN_CHANCE / sample.states.option_counts)
        return np.asarray(sample.held_out_mean(chances).clip(min=least))

    def _logged_chances(self, states: States, action: Integers) -> Floats:
        """[K, N]"""

        def chances(rows: Rows, some: States) -> Floats:
            return self._by_member(some)[:, np.arange(len(some)), action[rows]].T

        return by_block(chances, states).T

    def has_favourites(self) -> bool:
        relative = self.propensities(self._judged) * self._judged.states.option_counts
        return bool(self._judged.episodes.mean(np.abs(relative - 1)) >= _NEARLY_UNIFORM)

    def _by_member(self, states: States) -> Floats:
        """[K, S, A]"""
        (network, temperature), inputs = self._classifier, self._encoder.behaviour_inputs(states)
        logits = _logits(network, inputs.expand(MEMBERS, *inputs.shape), torch.tensor(states.allowed))
        return (logits.double() / temperature).softmax(1).mT.numpy()

    @cached_property
    def _classifier(self) -> tuple[Ensemble, float]:
        """With the temperature under which held-out actions are likeliest."""
        sample = self._fitted_on
        states, logged = self._encoder.choice_sets(sample.states, sample.episodes.action, self._seed)
        inputs = self._encoder.behaviour_inputs(states)
        allowed, action = torch.tensor(states.allowed), torch.tensor(logged)

        def loss(network: Ensemble, rows: Tensor) -> Tensor:
            return cross_entropy(_logits(network, gather(inputs, rows), gather(allowed, rows)), gather(action, rows))

        by_candidate = inputs.ndim == 3
        batch_rows = max(BATCH_ROWS // allowed.shape[1], 16) if by_candidate else BATCH_ROWS
        network = Ensemble(inputs.shape[-1], 1 if by_candidate else allowed.shape[1], self._seed)
        updates = _UPDATES if self.estimates_propensities else _ROUGH_UPDATES
        network = fit_ensemble(network, loss, sample.held_out, updates, self._seed, batch_rows, weight=sample.weight)
        rows = in_proportion(sample.weight, len(action))[:: max(len(action) // (_CALIBRATION_BATCHES * batch_rows), 1)]
        held_out = torch.from_numpy(sample.held_out[:, rows])
        logits = _logits(network, inputs[rows].expand(MEMBERS, *inputs[rows].shape), allowed[rows]).mT[held_out]
        taken = action[rows].expand(MEMBERS, -1)[held_out]
        return network, min(_TEMPERATURES, key=lambda temperature: float(cross_entropy(logits / temperature, taken)))


def _logits(network: Ensemble, inputs: Tensor, allowed: Tensor) -> Tensor:
    """[K, A, S], since a softmax along a short last axis is several times slower."""
    return network(inputs.flatten(1, -2)).view(*inputs.shape[:2], -1).mT.masked_fill(~allowed.mT, -torch.inf)

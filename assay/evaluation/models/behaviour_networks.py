"""Models of what the logging policy does."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from assay.core.arrays import Flags
from assay.evaluation.models.ensemble import BATCH_ROWS, MEMBERS, Ensemble, fit_ensemble

_MOST_UPDATES, _ROUGH_UPDATES = 700, 250
_CALIBRATION_BATCHES = 16
_TEMPERATURES = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5, 2.0)
_LEAST_LOG_SPREAD = -5.0


@dataclass(frozen=True)
class ChoiceModel:
    """Chances of discrete actions, from `inputs` [S, W]; or of candidates, from `inputs` [S, A, W]."""

    network: Ensemble
    temperature: float = 1.0

    @classmethod
    def fit(cls, inputs: Tensor, allowed: Tensor, action: Tensor, held_out: Flags, seed: int, rough: bool) -> Self:
        def loss(network: Ensemble, rows: Tensor) -> Tensor:
            return cross_entropy(_logits(network, inputs[rows], allowed[rows]).mT, action[rows])

        by_candidate = inputs.ndim == 3
        batch_rows = max(BATCH_ROWS // allowed.shape[1], 16) if by_candidate else BATCH_ROWS
        network = Ensemble(inputs.shape[-1], 1 if by_candidate else allowed.shape[1], seed)
        updates = _ROUGH_UPDATES if rough else _MOST_UPDATES
        model = cls(fit_ensemble(network, loss, held_out, updates, seed, batch_rows))
        rows = slice(None, None, max(len(action) // (_CALIBRATION_BATCHES * batch_rows), 1))
        return model._calibrated(inputs[rows], allowed[rows], action[rows], torch.from_numpy(held_out[:, rows]))

    def probabilities(self, inputs: Tensor, allowed: Tensor) -> Tensor:
        """[K, S, A]"""
        logits = _logits(self.network, inputs.expand(MEMBERS, *inputs.shape), allowed)
        return (logits.double() / self.temperature).softmax(2)

    def _calibrated(self, inputs: Tensor, allowed: Tensor, action: Tensor, held_out: Tensor) -> Self:
        """With the temperature under which held-out actions are likeliest."""
        logits = _logits(self.network, inputs.expand(MEMBERS, *inputs.shape), allowed)[held_out]
        taken = action.expand(MEMBERS, -1)[held_out]
        return replace(self, temperature=min(_TEMPERATURES, key=lambda t: float(cross_entropy(logits / t, taken))))


def _logits(network: Ensemble, inputs: Tensor, allowed: Tensor) -> Tensor:
    """[K, S, A]"""
    return network(inputs.flatten(1, -2)).view(*inputs.shape[:2], -1).masked_fill(~allowed, -torch.inf)


@dataclass(frozen=True)
class GaussianModel:
    """Continuous actions, scaled to about [-1, 1], as independent Gaussians."""

    network: Ensemble

    @classmethod
    def fit(cls, inputs: Tensor, action: Tensor, held_out: Flags, seed: int) -> Self:
        def loss(network: Ensemble, rows: Tensor) -> Tensor:
            mean, spread = _gaussian(network, inputs[rows])
            return (((action[rows] - mean) / spread).square() / 2 + spread.log()).sum(2).mean()

        network = Ensemble(inputs.shape[1], 2 * action.shape[1], seed)
        return cls(fit_ensemble(network, loss, held_out, _ROUGH_UPDATES, seed))

    def mean_and_spread(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """[S, D] each, averaged over the members."""
        mean, spread = _gaussian(self.network, inputs.expand(MEMBERS, *inputs.shape))
        return mean.mean(0), spread.mean(0)


def _gaussian(network: Ensemble, inputs: Tensor) -> tuple[Tensor, Tensor]:
    mean, log_spread = network(inputs).chunk(2, 2)
    return mean, log_spread.clamp(min=_LEAST_LOG_SPREAD).exp()

"""A model of the reward, given a state and an action."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from assay.core.arrays import Flags, Floats
from assay.evaluation.models.ensemble import MEMBERS, Ensemble, fit_ensemble, gather

_UPDATES, _ROUGH_UPDATES = 350, 200
_NOISE_FLOOR = 1e-3


@dataclass(frozen=True)
class RewardModel:
    """Fitted by squared error, so that it predicts the mean even of a reward that is rare and large."""

    network: Ensemble
    mean: Floats
    deviation: Floats

    @classmethod
    def fit(
        cls,
        inputs: Tensor,
        outcomes: Floats,
        held_out: Flags,
        seed: int,
        rough: bool = False,
        *,
        weight: Floats,
    ) -> Self:
        """`outcomes` [N, T] starts with the reward, and is NaN where a further one doesn't apply."""
        counted = weight[:, None] * ~np.isnan(outcomes)  # [N, T]
        mean = np.average(np.nan_to_num(outcomes), 0, counted)
        deviation = np.sqrt(np.average(np.nan_to_num(outcomes - mean) ** 2, 0, counted))
        scaled = torch.from_numpy((outcomes - mean) / np.where(deviation > 0, deviation, 1)).float()
        targets, applies = scaled.nan_to_num(), scaled.isfinite().float()
        share = torch.from_numpy(counted.sum(0) / weight.sum()).float()

        def loss(network: Ensemble, rows: Tensor) -> Tensor:
            # The logarithm makes this a Gaussian likelihood, in which a noisy outcome doesn't drown an exact one.
            errors = network(gather(inputs, rows)) - gather(targets, rows)
            squared_errors = (errors.square() * gather(applies, rows)).mean((0, 1)) / share
            return (squared_errors + _NOISE_FLOOR).log() @ share / 2

        network = Ensemble(inputs.shape[1], outcomes.shape[1], seed)
        updates = _ROUGH_UPDATES if rough else _UPDATES
        return cls(fit_ensemble(network, loss, held_out, updates, seed, weight=weight), mean, deviation)

    def outcomes(self, inputs: Tensor) -> Floats:
        """[K, B, T], from each member's own `inputs` [K, B, I] or from shared ones [B, I]."""
        return self.mean + self.deviation * self.network(inputs.expand(MEMBERS, -1, -1)).double().numpy()

    def rewards(self, inputs: Tensor) -> Floats:
        """[K, B]"""
        return self.outcomes(inputs)[:, :, 0]

"""The cross-fitted ensemble behind every model that evaluation fits.

Each member learns from a different half of the units. That one arrangement gives cross-fitting, since every row has
members that never saw it, and a measure of model error, since fits to halves vary about as much as a fit to all would.
"""

import copy
import itertools
import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from assay.core.arrays import Flags, Floats, Integers
from assay.nets.gradients import Differentiator
from assay.nets.optimizers import AdamW
from assay.nets.stepper import OptimizerSpec, Stepper, StepSettings, TargetNetwork
from assay.nets.threads import one_thread

MEMBERS = 6
WIDTH = 64
BATCH_ROWS = 128
EVERY_MEMBER = slice(None)

_LEARNING_RATE = 1e-2
_WEIGHT_DECAY = 0.1
_SPARSITY = 0.5
_FULL_EFFORT_ROWS = 4500
"""A member with fewer rows than this gets fewer updates, in proportion."""
_LEAST_UPDATES = 40
_CHECKS = 12
_CHECK_BATCHES = 16
_PATIENCE = 3
_ROWS_AT_ONCE = 256
"""The hidden layers of more rows would leave the cache, and take twice as long a row."""


class Ensemble(nn.Module):
    """K networks with two hidden layers, run as one batched product a layer. Tensors are [K, B, ...]."""

    def __init__(self, inputs: int, outputs: int, seed: int) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)

        def layer(rows: int, columns: int, gain: float) -> nn.Parameter:
            return nn.Parameter(torch.randn(MEMBERS, rows, columns, generator=generator) * (gain / math.sqrt(rows)))

        self.first, self.first_bias = layer(inputs, WIDTH, 1), layer(1, WIDTH, 0.5)
        self.second, self.second_bias = layer(WIDTH, WIDTH, 1), layer(1, WIDTH, 0)
        self.last, self.last_bias = layer(WIDTH, outputs, 0), layer(1, outputs, 0)

    def hidden(self, inputs: Tensor, members: slice = EVERY_MEMBER) -> tuple[Tensor, Tensor]:
        def layer(bias: Tensor, values: Tensor, weight: Tensor) -> Tensor:
            if members != EVERY_MEMBER:  # even a whole slice would copy its gradient
                bias, weight = bias[members], weight[members]
            return silu(torch.baddbmm(bias, values, weight))

        first = layer(self.first_bias, inputs, self.first)
        return first, layer(self.second_bias, first, self.second)

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.shape[1] > 2 * _ROWS_AT_ONCE:
            return torch.cat([self(piece) for piece in inputs.split(_ROWS_AT_ONCE, 1)], 1)
        return torch.baddbmm(self.last_bias, self.hidden(inputs)[1], self.last)


Loss = Callable[[Ensemble, Tensor], Tensor]
"""The mean loss of an ensemble on rows [K, B], in nats a row."""


def hold_out_halves(unit: Integers, seed: int) -> Flags:
    """[K, len(unit)]: whom each member may not learn from. Every unit is held out by half of the members."""
    with_first = [(0, *others) for others in itertools.combinations(range(1, MEMBERS), MEMBERS // 2 - 1)]
    halves = [np.isin(np.arange(MEMBERS), members) for members in with_first]
    # Each half stands next to its opposite, so that even two units leave every member one of each kind.
    patterns = np.array([pattern for half in halves for pattern in (half, ~half)])
    order = np.random.default_rng(seed).permutation(unit.max() + 1)
    return patterns[order[unit] % len(patterns)].T


@one_thread
@torch.inference_mode(False)
@torch.enable_grad()
def fit_ensemble(
    network: Ensemble,
    loss: Loss,
    held_out: Flags,
    most_updates: int,
    seed: int,
    batch_rows: int = BATCH_ROWS,
    weight: Floats | None = None,
) -> Ensemble:
    """Train `network`, and return the running average of its weights from when it did best on held-out rows [K, N].

    Rows are drawn in proportion to their `weight` [N].
    """
    rng, rows = np.random.default_rng(seed), math.ceil(held_out.shape[1] / 2)
    updates = max(_LEAST_UPDATES, int(most_updates * min(rows / _FULL_EFFORT_ROWS, 1.0)))
    period = max(updates // _CHECKS, 10)
    check_rows = _draw(held_out, (min(_CHECK_BATCHES * batch_rows, 2 * rows),), rng, weight)
    batches = _draw(~held_out, (updates, min(batch_rows, rows)), rng, weight)
    average = copy.deepcopy(network).requires_grad_(False).eval()
    best, best_loss, best_update = copy.deepcopy(average), float(loss(average, check_rows)), 0

    def losses(batch: tuple[Tensor]) -> dict[str, Tensor]:
        # A group lasso on each input's weights, so that a wide table's irrelevant columns drop out.
        inputs_in_use = torch.linalg.vector_norm(network.first, dim=2).sum() / MEMBERS
        return {"fit": loss(network, *batch), "lasso": _SPARSITY / math.sqrt(WIDTH * rows) * inputs_in_use}

    optimizer = OptimizerSpec(AdamW(lr=_LEARNING_RATE, weight_decay=_WEIGHT_DECAY), [network])
    stepper = Stepper([optimizer], [TargetNetwork(average, network, 3 / period)], StepSettings(), torch.device("cpu"))
    differentiator = Differentiator(losses, stepper.parameters, stepper.loss_weight)
    for update in range(1, updates + 1):
        stepper.descend(differentiator.replayed((batches[:, update - 1],)).gradients, update / updates)
        if update % period == 0:
            if (held_out_loss := float(loss(average, check_rows))) < best_loss:
                best, best_loss, best_update = copy.deepcopy(average), held_out_loss, update
            elif update - best_update >= _PATIENCE * period:
                break
    return best


def _draw(among: Flags, shape: tuple[int, ...], rng: np.random.Generator, weight: Floats | None) -> Tensor:
    """[K, *shape] rows, each member's from its own. A log of one unit leaves some members none; they draw from all."""
    pools = [np.flatnonzero(own | ~own.any()) for own in among]
    chances = [None if weight is None else weight[pool] / weight[pool].sum() for pool in pools]
    return torch.from_numpy(np.stack([rng.choice(pool, shape, p=p) for pool, p in zip(pools, chances, strict=True)]))

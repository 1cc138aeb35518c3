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
from assay.evaluation.uncertainty.error_terms import MEMBERS
from assay.nets.gradients import Differentiator
from assay.nets.optimizers import AdamW
from assay.nets.stepper import OptimizerSpec, Stepper, StepSettings, TargetNetwork
from assay.nets.threads import one_thread

WIDTH = 64
BATCH_ROWS = 128
EVERY_MEMBER = slice(None)

_OPTIMIZER = AdamW(lr=3e-2, betas=(0.9, 0.95), weight_decay=0.1)
"""A fit is too short for Adam's usual memory of a thousand updates. Averaging absorbs the high rate's noise."""
_SPARSITY = 0.5
_FULL_EFFORT_ROWS = 4500
_LEAST_UPDATES = 40
_CHECKS = 7
_CHECK_BATCHES = 24
_PATIENCE, _TOLERANCE = 2, 1e-3
"""A fit has converged when its held-out loss gains less than so many nats a row in so many checks."""
_LEAST_PASSES = 4
"""Before that, a flat loss proves nothing: a faint or rare effect is still lost in the noise of the updates."""
_ROWS_AT_ONCE = 256
"""The hidden layers of more rows would leave the cache, and take twice as long a row."""


class Ensemble(nn.Module):
    """K networks with two hidden layers, run as one batched product a layer.

    Within it the rows are the last axis, since a product whose last axis is a few outputs is several times slower.
    """

    def __init__(self, inputs: int, outputs: int, seed: int) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)

        def layer(units: int, reads: int, gain: float) -> nn.Parameter:
            return nn.Parameter(torch.randn(MEMBERS, units, reads, generator=generator) * (gain / math.sqrt(reads)))

        self.first, self.first_bias = layer(WIDTH, inputs, 1), layer(WIDTH, 1, 0.5)
        self.second, self.second_bias = layer(WIDTH, WIDTH, 1), layer(WIDTH, 1, 0)
        self.last, self.last_bias = layer(outputs, WIDTH, 0), layer(outputs, 1, 0)

    def hidden(self, inputs: Tensor, members: slice = EVERY_MEMBER) -> tuple[Tensor, Tensor]:
        """[K, WIDTH, B] each, from `inputs` [K, B, I]."""

        def layer(bias: Tensor, weight: Tensor, values: Tensor) -> Tensor:
            if members != EVERY_MEMBER:  # even a whole slice would copy its gradient
                bias, weight = bias[members], weight[members]
            return silu(torch.baddbmm(bias, weight, values), inplace=not self.training)

        first = layer(self.first_bias, self.first, inputs.mT)
        return first, layer(self.second_bias, self.second, first)

    def forward(self, inputs: Tensor) -> Tensor:
        """[K, B, O], from `inputs` [K, B, I]."""
        pieces = inputs.split(_ROWS_AT_ONCE, 1) if inputs.shape[1] > 2 * _ROWS_AT_ONCE else [inputs]
        outputs = [torch.baddbmm(self.last_bias, self.last, self.hidden(piece)[1]) for piece in pieces]
        return (torch.cat(outputs, 2) if len(outputs) > 1 else outputs[0]).mT


def gather(values: Tensor, rows: Tensor | Integers) -> Tensor:
    """`values[rows]`, several times faster."""
    return values.index_select(0, torch.as_tensor(rows).flatten()).unflatten(0, rows.shape)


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
    usual_updates: int,
    seed: int,
    batch_rows: int = BATCH_ROWS,
    *,
    weight: Floats,
) -> Ensemble:
    """Train `network`, and return the running average of its weights from when it did best on held-out rows [K, N].

    Rows are drawn in proportion to their `weight` [N]: the sample's, times any that the model adds.
    """
    rng, rows = np.random.default_rng(seed), math.ceil(held_out.shape[1] / 2)
    updates = _updates(usual_updates, rows)
    period, batch_rows = max(updates // _CHECKS, 10), min(batch_rows, rows)
    # In its first pass over the rows a network can't have overfitted them.
    checks = {updates, *range(updates, max(rows // batch_rows, period - 1), -period)}
    check_rows = _draw(held_out, min(_CHECK_BATCHES * batch_rows, rows), rng, weight)
    batches = _draw(~held_out, updates * batch_rows, rng, weight).view(MEMBERS, updates, -1)
    average = copy.deepcopy(network).requires_grad_(False).eval()
    best, best_losses = copy.deepcopy(average), [float(loss(average, check_rows))]

    def losses(batch: tuple[Tensor]) -> dict[str, Tensor]:
        # A group lasso on each input's weights, so that a wide table's irrelevant columns drop out.
        inputs_in_use = (network.first.square().sum(1) + 1e-12).sqrt().sum() / MEMBERS
        return {"fit": loss(network, *batch), "lasso": _SPARSITY / math.sqrt(WIDTH * rows) * inputs_in_use}

    optimizer, target = OptimizerSpec(_OPTIMIZER, [network]), TargetNetwork(average, network, 3 / period)
    stepper = Stepper([optimizer], [target], StepSettings(), torch.device("cpu"))
    differentiator = Differentiator(losses, stepper.parameters, stepper.loss_weight)
    for update, batch in enumerate(batches.transpose(0, 1).contiguous(), 1):
        stepper.descend(differentiator.replayed((batch,)).gradients, update / updates)
        if update in checks:
            if (held_out_loss := float(loss(average, check_rows))) < best_losses[-1]:
                best.load_state_dict(average.state_dict())
            best_losses.append(min(best_losses[-1], held_out_loss))
            is_flat = len(best_losses) > _PATIENCE and best_losses[-1 - _PATIENCE] - best_losses[-1] < _TOLERANCE
            if is_flat and update * batch_rows >= _LEAST_PASSES * rows:
                break
    return best


def _updates(usual: int, rows: int) -> int:
    """Fewer for a member with few `rows`, in proportion. Up to twice as many where one pass over them takes more."""
    in_proportion = int(usual * min(rows / _FULL_EFFORT_ROWS, 1.0))
    return max(_LEAST_UPDATES, in_proportion, min(rows // BATCH_ROWS, 2 * usual))


def _draw(among: Flags, count: int, rng: np.random.Generator, weight: Floats) -> Tensor:
    """[K, count] rows, each member's from its own. A log of one unit leaves some members none; they draw from all."""

    def draw(pool: Integers) -> Integers:
        shares = weight[pool]
        # Systematic resampling (Kitagawa, 1996): each row comes as often as is due, give or take one.
        due = np.floor(np.r_[0, shares.cumsum()] * (count / shares.sum()) + rng.random()).astype(int)
        return np.resize(rng.permutation(pool.repeat(np.diff(due))), count)

    return torch.from_numpy(np.stack([draw(np.flatnonzero(own | ~own.any())) for own in among]))

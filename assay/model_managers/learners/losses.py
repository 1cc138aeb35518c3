"""Pieces of update rules that several algorithms use."""

import math

import torch
from torch import Tensor, nn

from assay.data.batches.batch import Batch
from assay.model_managers.value_scale import ValueScale
from assay.nets.layers import DuelingHead

_MANY_INPUTS = 50
_LEAST_EXPONENT = -60.0  # keeps the sum of weights above 0 in float32


def pick(values: Tensor, action: Tensor) -> Tensor:
    """Each row's entry for its action: [B, A, ...], [B] -> [B, ...]."""
    index = action.view(-1, *[1] * (values.dim() - 1)).expand(-1, 1, *values.shape[2:])
    return values.gather(1, index).squeeze(1)


def forbid(scores: Tensor, allowed: Tensor) -> Tensor:
    """Scores [B, A] whose maximum and softmax pass over the forbidden actions.

    They stay finite, so that a probability of 0 times its logarithm is 0.
    """
    return torch.where(allowed, scores, torch.finfo(scores.dtype).min / 2)


def log_likelihood(logits: Tensor, action: Tensor) -> Tensor:
    """[B, A], [B] -> [B]. On a CPU a softmax along the first axis is many times faster than along a short last one."""
    return logits.t().log_softmax(0).gather(0, action.unsqueeze(0)).squeeze(0)


def advantage_weights(advantage: Tensor, beta: float, max_weight: float) -> Tensor:
    """exp(advantage / beta), capped and scaled to a mean of 1, with standardised advantages."""
    std = advantage.std(correction=0).clamp_min(1e-6)
    weights = (advantage / (beta * std)).clamp(_LEAST_EXPONENT, math.log(max_weight)).exp()
    # They shrink as the actor improves, and an optimizer that remembers larger gradients would then stall.
    return weights / weights.mean()


def conservative_penalty(q: Tensor, batch: Batch, scale: ValueScale) -> Tensor:
    """logsumexp Q(s, .) - Q(s, a), of Kumar et al. (2020), for q [B, A].

    Q is counted in standard deviations of one step's reward, so the penalty's weight means the same at any horizon.
    """
    steps = scale.steps_per_unit
    return log_likelihood(forbid(q * steps, batch.allowed), batch.action).mean() / -(steps**2)


def sparsity_penalty(network: nn.Module, error: Tensor, rows: int) -> Tensor:
    """A group lasso (Yuan and Lin, 2006) on each input's first-layer weights, so that irrelevant features drop out.

    It goes by what chance can make of a column: the RMS of the network's `error` [B] over the root of the train
    split's `rows`. Among a few inputs there are few such chances, and it is weaker. Add it in training alone:
    it says nothing of how well held-out rows are fitted, which is what the eval loss is watched for.
    """
    first = next(layer for layer in network.modules() if isinstance(layer, nn.Linear | DuelingHead))
    weight = first.weight if isinstance(first, nn.Linear) else torch.cat([first.value.weight, first.advantage.weight])
    strength = min(weight.size(1) / _MANY_INPUTS, 1) / math.sqrt(rows * len(error))
    return strength * torch.linalg.vector_norm(error.detach()) * torch.linalg.vector_norm(weight, dim=0).sum()

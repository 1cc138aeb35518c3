"""From a batch to its losses and their gradients, eagerly or by replaying a captured graph."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from typing import Generic, NamedTuple

import torch
from torch import Tensor, nn

from assay.nets.graph_capture.checked import CheckedGraph, Inputs

Gradients = dict[nn.Parameter, Tensor]
"""Only of the parameters that the losses reached. Each is contiguous, and has memory of its own."""


class BackwardPass(NamedTuple):
    losses: dict[str, Tensor]
    gradients: Gradients


class Differentiator(Generic[Inputs]):
    def __init__(
        self,
        losses: Callable[[Inputs], dict[str, Tensor]],
        parameters: Sequence[nn.Parameter],
        loss_weight: Callable[[], Tensor],
        mixed_precision: torch.dtype | None = None,
    ) -> None:
        self._losses = losses
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._mixed_precision = mixed_precision
        self._loss_weight = loss_weight
        self._graphs: defaultdict[Hashable, CheckedGraph[Inputs]] = defaultdict(lambda: CheckedGraph([self.eager]))

    def eager(self, batch: Inputs) -> BackwardPass:
        dtype = self._mixed_precision
        with nullcontext() if dtype is None else torch.autocast(self._parameters[0].device.type, dtype):
            losses = self._losses(batch)
        moving = [loss for loss in losses.values() if loss.requires_grad]
        weight = self._loss_weight()
        found = torch.autograd.grad(moving, self._parameters, [weight] * len(moving), allow_unused=True)
        gradients, storages = {}, set()
        for parameter, gradient in zip(self._parameters, found, strict=True):
            if gradient is not None:
                # The two terms of a sum get one tensor, which clipping would then shrink twice.
                is_shared = gradient.untyped_storage() in storages
                storages.add(gradient.untyped_storage())
                gradients[parameter] = (gradient.clone() if is_shared else gradient).contiguous()
        return BackwardPass({name: loss.detach() for name, loss in losses.items()}, gradients)

    def replayed(self, batch: Inputs, branch: Hashable = None) -> BackwardPass:
        """The first two batches of each size and `branch` run eagerly, and the rest too if no graph can be had.

        The losses are computed twice for the first, so they must change no state.
        """
        [backward] = self._graphs[len(batch[0]), branch]([batch])
        return BackwardPass(*backward)

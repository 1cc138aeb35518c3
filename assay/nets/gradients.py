"""From a batch to its losses and their gradients, eagerly or by replaying a captured graph."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from assay.nets.graph_capture.capture import GraphCapture

Inputs = TypeVar("Inputs", bound=tuple[Any, ...])
"""Tensors, the first with an entry for each row. Any other may be None, if it always is."""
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
        self._graphs: dict[Hashable, Callable[[Inputs], BackwardPass]] = {}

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
        """The first batch of each size and `branch` runs eagerly, and is captured."""
        key = (len(batch[0]), branch)
        if key in self._graphs:
            return self._graphs[key](batch)
        with GraphCapture() as capture:
            backward = self.eager(batch)
        names, parameters = list(backward.losses), list(backward.gradients)
        graph = capture.graph(_tensors(batch), [*backward.losses.values(), *backward.gradients.values()])

        def replay(batch: Inputs) -> BackwardPass:
            if graph is None:
                return self.eager(batch)
            outputs = iter(graph(_tensors(batch)))
            return BackwardPass(dict(zip(names, outputs, strict=False)), dict(zip(parameters, outputs, strict=True)))

        self._graphs[key] = replay
        return backward


def _tensors(batch: tuple[Any, ...]) -> list[Tensor]:
    return [part for part in batch if part is not None]

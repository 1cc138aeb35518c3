"""From a batch to its losses and their gradients, by autograd or by replaying what autograd did."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from assay.nets.graph_capture.recording import GraphCapture

Inputs = TypeVar("Inputs", bound=tuple[Any, ...])
"""Tensors, the first with an entry for each row. Any other may be None, if it always is."""
Gradients = dict[nn.Parameter, Tensor]
"""Only of the parameters that the losses reached. Each is contiguous, and has memory of its own."""


class Backward(NamedTuple):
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
        self._replays: dict[Hashable, Callable[[Inputs], Backward]] = {}

    def eager(self, batch: Inputs) -> Backward:
        dtype = self._mixed_precision
        with nullcontext() if dtype is None else torch.autocast(batch[0].device.type, dtype):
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
        return Backward({name: loss.detach() for name, loss in losses.items()}, gradients)

    def replayed(self, batch: Inputs, branch: Hashable = None) -> Backward:
        """The first batch of each size and `branch` is eager and recorded."""
        key = (len(batch[0]), branch)
        if key in self._replays:
            return self._replays[key](batch)
        with GraphCapture() as recording:
            outcome = self.eager(batch)
        names, parameters = list(outcome.losses), list(outcome.gradients)
        replay = recording.replay(_tensors(batch), [*outcome.losses.values(), *outcome.gradients.values()])

        def repeat(batch: Inputs) -> Backward:
            if replay is None:
                return self.eager(batch)
            outputs = iter(replay(_tensors(batch)))
            return Backward(dict(zip(names, outputs, strict=False)), dict(zip(parameters, outputs, strict=True)))

        self._replays[key] = repeat
        return outcome


def _tensors(batch: tuple[Any, ...]) -> list[Tensor]:
    return [part for part in batch if part is not None]

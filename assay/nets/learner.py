"""The Lightning module that every algorithm subclasses, and the one update loop."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import ClassVar, TypeVar

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn

from assay.data.batches.batch import AnyBatch, Batch
from assay.data.batches.module import TrainingData
from assay.nets.gradients import BackwardPass, Differentiator
from assay.nets.means import RowMeans
from assay.nets.optimizers import Optimizer
from assay.nets.stepper import OptimizerSpec, Stepper, StepSettings, TargetNetwork

Network = TypeVar("Network", bound=nn.Module)
Losses = TypeVar("Losses", bound=Callable[..., dict[str, Tensor]])


class Learner(LightningModule):
    """An algorithm's networks and losses.

    A subclass makes its networks in `__init__`, names their optimizers with `optimize`, and writes `losses`.
    One that names no optimizer overrides `learn` instead.

    Checkpoints and warm starts carry `state_dict()`. Keep figures of the log, such as the scale of its rewards,
    out of it, so that a warm start takes them from the new log.
    """

    fitted_anew: ClassVar[tuple[str, ...]] = ()
    """How the keys begin that `finish` adds to `state_dict()`. A warm start leaves them behind."""
    stepper: Stepper
    differentiator: Differentiator[AnyBatch]

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.optimizer_specs: list[OptimizerSpec] = []
        self.updates = 0
        """Made so far, over all epochs."""
        self.planned_updates = 1
        self.train_losses = RowMeans()
        self._targets: list[TargetNetwork] = []
        self._figures: dict[str, Tensor] = {}

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Scalars by name, each a mean over the batch. Their sum is minimised, in one backward pass.

        `torch.no_grad` and `frozen` keep one network's loss from moving another. This also runs on the eval split,
        in eval mode and without gradients, so it must change no state.
        """
        raise NotImplementedError(f"{type(self).__name__} must define `losses`.")

    def optimize(self, optimizer: Optimizer, *parts: nn.Module | nn.Parameter) -> None:
        """Have `optimizer` move `parts`. The first call names the learning rate that is logged."""
        self.optimizer_specs.append(OptimizerSpec(optimizer, parts))

    def target_of(self, network: Network, rate: float) -> Network:
        """A copy that moves `rate` of the way to `network` after each update. Keep it as an attribute."""
        target = copy.deepcopy(network).requires_grad_(False).eval()
        self._targets.append(TargetNetwork(target, network, rate))
        return target

    def record(self, name: str, values: Tensor) -> None:
        """Log the mean of `values` on the eval split as `eval/<name>`. In training this costs nothing."""
        if not self.training:
            self._figures[name] = values.float().mean()

    @property
    def progress(self) -> float:
        """The share of the planned updates that has been made."""
        return min(self.updates / self.planned_updates, 1.0)

    @property
    def branch(self) -> Hashable:
        """Whatever a `replayable` `losses` branches on from one update to the next. Each value is captured once."""
        return None

    def before_update(self) -> None:
        """Write what follows `progress` into buffers, which a `replayable` `losses` reads anew in each update."""

    def finish(self, data: TrainingData) -> dict[str, float]:
        """Called in eval mode after the last planned update. It returns further figures for that epoch."""
        return {}

    def learn(self, batches: Iterable[AnyBatch]) -> None:
        """Make the updates of one Lightning step.

        A learner without optimizers is called once an epoch, with every training transition exactly once.
        """
        differentiator = self.differentiator
        for batch in batches:
            self.before_update()
            if self._replays and isinstance(batch, Batch):
                backward = differentiator.replayed(batch, (self.branch, batch.allowed.shape))
            else:
                backward = differentiator.eager(batch)
            self.descend(backward, len(batch.reward))

    def descend(self, backward: BackwardPass, rows: int) -> None:
        self.train_losses.add(backward.losses, rows)
        if self.stepper.descend(backward.gradients, self.progress):
            self.updates += 1

    def measure(self, batch: Batch) -> dict[str, Tensor]:
        """The losses and the recorded figures of a batch that is not learned from."""
        self._figures = {}
        with torch.no_grad():
            losses = self.losses(batch)
        return {f"loss/{name}": loss for name, loss in losses.items()} | self._figures

    def train(self, mode: bool = True) -> "Learner":
        super().train(mode)
        for pair in self._targets:
            pair.target.eval()  # dropout would make the targets noisy
        return self

    def get_ready(self, settings: StepSettings, planned_updates: int) -> None:
        """Build the optimizers, once the networks are on their device."""
        self.stepper = stepper = Stepper(self.optimizer_specs, self._targets, settings, self.device)
        self.differentiator = Differentiator(
            self._mean_losses, stepper.parameters, stepper.loss_weight, settings.mixed_precision
        )
        self.planned_updates = planned_updates
        self._replays = settings.replays and is_replayable(self)

    def configure_optimizers(self) -> None:
        """Lightning gets none: its wrappers cost a good part of a small network's update."""

    def training_step(self, batches: Iterable[AnyBatch]) -> None:
        self.learn(batches)

    def _mean_losses(self, batch: AnyBatch) -> dict[str, Tensor]:
        if isinstance(batch, Batch):
            return self.losses(batch)
        means: dict[str, Tensor] = {}
        for part in batch.parts:
            for name, loss in self.losses(part).items():
                means[name] = loss * (len(part.reward) / len(batch.reward)) + means.get(name, 0.0)
        return means


def replayable(losses: Losses) -> Losses:
    """Mark a `losses` whose tensor operations are the same in every update. That about doubles its speed.

    Its Python then runs for the first two batches alone, so nothing else that changes, such as `progress`, may
    steer it; name a condition that does in `branch`, and set a number in `before_update`. Random tensors are drawn
    anew each time.

    No check could prove that of other people's code, so a model with a plug-in in it is never replayed, marked or not.
    """
    losses.is_replayable = True  # type: ignore[attr-defined]
    return losses


def is_replayable(learner: Learner) -> bool:
    return getattr(learner.losses, "is_replayable", False)


@contextmanager
def frozen(*networks: nn.Module) -> Iterator[None]:
    """Gradients pass through `networks` to their inputs, and leave their weights alone."""
    parameters = [parameter for network in networks for parameter in network.parameters() if parameter.requires_grad]
    for parameter in parameters:
        parameter.requires_grad = False
    try:
        yield
    finally:
        for parameter in parameters:
            parameter.requires_grad = True


def per_action(layer: Network) -> Network:
    """Mark a layer whose own weights and buffers each hold, along their first axis, one equal run for every action.

    `nn.Linear(width, actions * atoms)` does, if its output is viewed as [B, actions, atoms].
    A warm start moves those runs by the actions' names.
    """
    layer.is_per_action = True  # type: ignore[assignment]
    return layer

"""The union of optimizers. torch is imported when one is built, so that a config is read without it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field

from assay.core.config.base import Member
from assay.core.config.fields import Flag, Fraction, NonNegative, Positive, Tunable
from assay.core.config.union import ONE_OR_MANY, OpenUnion
from assay.nets.schedules import AnySchedule, CosineDecay

if TYPE_CHECKING:
    from torch import nn, optim

Decay = Annotated[Fraction, Field(lt=1)]
WeightDecay = Annotated[NonNegative, Tunable()]


@dataclass(frozen=True, kw_only=True)
class Optimizer(Member):
    """An optimizer's settings. A subclass writes `build`."""

    lr: Annotated[Positive, Tunable(loguniform=(2e-3, 1.2e-2))] = 4e-3
    """The learning rate, before the schedules."""
    lr_schedulers: Annotated[tuple[AnySchedule, ...], ONE_OR_MANY] = (CosineDecay(),)
    """One schedule, or a list whose factors multiply. `[]` keeps the rate constant."""

    def build(self, parameters: Iterable["nn.Parameter"]) -> "optim.Optimizer":
        """The torch optimizer that moves these parameters."""
        raise NotImplementedError

    def for_rows(self, rows: int) -> Self:
        """With the settings filled in that go by the size of the train split."""
        return self

    def rate_factor(self, progress: float) -> float:
        """What multiplies `lr` when `progress`, from 0 to 1, of the updates have been made."""
        return math.prod(schedule.factor(progress) for schedule in self.lr_schedulers)


@dataclass(frozen=True, kw_only=True)
class _Moments(Optimizer):
    betas: tuple[Decay, Decay] = (0.9, 0.999)
    """How slowly the running means of the gradient and of its square forget."""
    eps: Positive = 1e-8
    """Added to the denominator."""
    amsgrad: Flag = False
    """Divide by the largest running mean of squares so far."""


@dataclass(frozen=True, kw_only=True)
class Adam(_Moments):
    """`torch.optim.Adam`."""

    weight_decay: WeightDecay = 0.0
    """The weight of the L2 penalty. Values are scaled to about 1, so even 0.01 can outweigh the loss: see `AdamW`."""

    def build(self, parameters: Iterable["nn.Parameter"]) -> "optim.Optimizer":
        from torch import optim

        return optim.Adam(parameters, self.lr, self.betas, self.eps, self.weight_decay, self.amsgrad, fused=True)


@dataclass(frozen=True, kw_only=True)
class AdamW(_Moments):
    """`torch.optim.AdamW`."""

    weight_decay: Annotated[NonNegative | None, Tunable()] = None
    """Each update shrinks the weights by this share of the learning rate. The default is 40 / sqrt(train rows),
    at most 2, since a network can learn a small log's noise by heart."""

    def for_rows(self, rows: int) -> Self:
        return replace(self, weight_decay=min(40 / math.sqrt(rows), 2.0)) if self.weight_decay is None else self

    def build(self, parameters: Iterable["nn.Parameter"]) -> "optim.Optimizer":
        from torch import optim

        decay = self.weight_decay or 0.0
        return optim.AdamW(parameters, self.lr, self.betas, self.eps, decay, self.amsgrad, fused=True)


@dataclass(frozen=True, kw_only=True)
class SGD(Optimizer):
    """`torch.optim.SGD`."""

    weight_decay: WeightDecay = 0.0
    """The weight of the L2 penalty."""
    momentum: Annotated[Decay, Tunable()] = 0.0
    """The share of the last step that is added to the next."""
    nesterov: Flag = False
    """Use Nesterov's momentum."""

    def check(self) -> None:
        if self.nesterov and not self.momentum:
            raise ValueError("nesterov needs a momentum above 0, such as 0.9.")

    def build(self, parameters: Iterable["nn.Parameter"]) -> "optim.Optimizer":
        from torch import optim

        return optim.SGD(
            parameters, self.lr, self.momentum, weight_decay=self.weight_decay, nesterov=self.nesterov, fused=True
        )


@dataclass(frozen=True, kw_only=True)
class RMSprop(Optimizer):
    """`torch.optim.RMSprop`."""

    weight_decay: WeightDecay = 0.0
    """The weight of the L2 penalty."""
    alpha: Decay = 0.99
    """How slowly the running mean of the squared gradient forgets."""
    eps: Positive = 1e-8
    """Added to the denominator."""
    momentum: Annotated[Decay, Tunable()] = 0.0
    """The share of the last step that is added to the next."""

    def build(self, parameters: Iterable["nn.Parameter"]) -> "optim.Optimizer":
        from torch import optim

        return optim.RMSprop(parameters, self.lr, self.alpha, self.eps, self.weight_decay, self.momentum, foreach=True)


AnyOptimizer = Annotated[Optimizer, OpenUnion(Optimizer, (Adam, AdamW, SGD, RMSprop), "assay.optimizers")]

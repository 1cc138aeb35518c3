"""Learning-rate schedules. They go by the share of training that is done, so they fit any number of epochs."""

import math
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from assay.core.config.base import Member
from assay.core.config.fields import Count, Fraction, Positive, Tunable
from assay.core.config.union import OpenUnion


@dataclass(frozen=True, kw_only=True)
class Schedule(Member):
    """A schedule of the learning rate. A subclass writes `factor`."""

    def factor(self, progress: float) -> float:
        """What multiplies the learning rate when `progress`, from 0 to 1, of the updates have been made."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class CosineDecay(Schedule):
    """The rate falls along half a cosine wave."""

    end_factor: Annotated[Fraction, Tunable()] = 0.0
    """The share of the rate that is left at the end."""

    def factor(self, progress: float) -> float:
        return self.end_factor + (1 - self.end_factor) * (1 + math.cos(math.pi * progress)) / 2


@dataclass(frozen=True, kw_only=True)
class LinearDecay(Schedule):
    """The rate falls along a straight line."""

    end_factor: Annotated[Fraction, Tunable()] = 0.0
    """The share of the rate that is left at the end."""

    def factor(self, progress: float) -> float:
        return 1 - (1 - self.end_factor) * progress


@dataclass(frozen=True, kw_only=True)
class StepDecay(Schedule):
    """The rate is constant within each of several stages of equal length."""

    stages: Annotated[Count, Tunable()] = 3
    """The number of stages."""
    stage_factor: Annotated[Positive, Field(le=1), Tunable()] = 0.3
    """What multiplies the rate from one stage to the next."""

    def factor(self, progress: float) -> float:
        return self.stage_factor ** min(int(progress * self.stages), self.stages - 1)


@dataclass(frozen=True, kw_only=True)
class Warmup(Schedule):
    """The rate rises from 0 at the start."""

    share: Annotated[Positive, Field(le=1), Tunable()] = 0.05
    """The share of training over which it rises."""

    def factor(self, progress: float) -> float:
        return min(progress / self.share, 1.0)


AnySchedule = Annotated[Schedule, OpenUnion(Schedule, (CosineDecay, LinearDecay, StepDecay, Warmup), "assay.schedules")]

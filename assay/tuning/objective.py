"""The metric that trials compete on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from assay.evaluation.metrics import METRICS

EPOCH = "training_iteration"
"""Ray's name for the count that its schedulers go by."""

T = TypeVar("T")


@dataclass(frozen=True)
class Objective:
    name: str

    @property
    def mode(self) -> str:
        """`max` or `min`."""
        return METRICS[self.name][0]

    @property
    def best_key(self) -> str:
        """Under this name a trial reports its best value so far."""
        return f"best_{self.name}"

    def best(self, items: Iterable[T], value: Callable[[T], float]) -> T | None:
        """Of equals, the first."""
        return (max if self.mode == "max" else min)(items, key=value, default=None)

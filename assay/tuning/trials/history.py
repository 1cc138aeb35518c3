"""A trial's epochs so far. The file lies beside the checkpoint that they led to, and travels with it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from assay.core.records import Record
from assay.evaluation.metrics import best_of
from assay.tuning.objective import Objective

HISTORY_FILE = "history.json"


@dataclass(frozen=True, kw_only=True)
class Epoch(Record):
    number: int
    params: dict[str, Any]
    """Population-based training changes them between epochs."""
    metrics: dict[str, Any]
    seconds: float


@dataclass(frozen=True)
class TrialHistory(Record):
    epochs: list[Epoch] = field(default_factory=list)

    @classmethod
    def of(cls, folder: Path) -> Self:
        return cls.load(folder / HISTORY_FILE) if (folder / HISTORY_FILE).exists() else cls()

    def best(self, objective: Objective) -> Epoch | None:
        metrics = [epoch.metrics for epoch in self.epochs]
        return self.epochs[best_of(metrics, objective.name)] if metrics else None

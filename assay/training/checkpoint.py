"""All that a resume needs, and its stored form."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from assay.core.files.atomic import atomic
from assay.core.files.run_files import BEST_WEIGHTS_FILE
from assay.core.records import FORMAT_VERSION, check_format_version
from assay.core.results.training import TrainingReport
from assay.model_managers.learners.solved import SOLUTION, read_solution
from assay.nets.learner import Learner
from assay.nets.means import Sums
from assay.training.startup.earlier_run import unreadable

LAST = Path("training/last.pt")

Weights = dict[str, Tensor]
Row = dict[str, float]


@dataclass(kw_only=True)
class Checkpoint:
    """Batches and random numbers follow from the seed and `updates`, so no generator's state is stored."""

    manager: str
    weights: Weights
    batch_size: int = 512
    updates_per_epoch: int | None = None
    """With `batch_size`, as the training began. The first release stored neither, and had 512 and the manager's."""
    stepper: dict[str, Any] | None = None
    updates: int = 0
    history: list[Row] = field(default_factory=list)
    """One row of metrics for each finished epoch."""
    epoch_losses: Sums = field(default_factory=dict)
    """Of the epoch that is under way, like `epoch_seconds`."""
    epoch_seconds: float = 0.0
    best_epoch: int = 0
    best_weights: Weights = field(default_factory=dict)
    found_learning_rate: float | None = None
    found_batch_size: int | None = None
    diverged: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def epoch_updates(self) -> int:
        return self.updates - (int(self.history[-1]["updates"]) if self.history else 0)

    def capture(self, learner: Learner) -> None:
        self.weights, self.stepper = weights_of(learner), learner.stepper.state_dict()

    def end_epoch(self, row: Row) -> None:
        self.history.append({name: value if isinstance(value, int) else float(value) for name, value in row.items()})
        self.epoch_losses, self.epoch_seconds = {}, 0.0

    def report(self) -> TrainingReport:
        return TrainingReport(
            updates=self.updates,
            best_epoch=self.best_epoch,
            warnings=list(self.warnings),
            epochs=len(self.history),
            found_learning_rate=self.found_learning_rate,
            found_batch_size=self.found_batch_size,
            solutions=[read_solution(self.best_weights[SOLUTION])] if SOLUTION in self.best_weights else [],
        )

    def save(self, folder: Path) -> None:
        _save(folder / LAST, vars(self))

    def save_best(self, folder: Path) -> None:
        _save(
            folder / BEST_WEIGHTS_FILE,
            {"manager": self.manager, "epoch": self.best_epoch, "weights": self.best_weights},
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**_load(folder / LAST))


def read_best(folder: Path) -> tuple[str, Weights]:
    """The manager's tag, and the weights of the epoch that was kept."""
    stored = _load(folder / BEST_WEIGHTS_FILE)
    return stored["manager"], stored["weights"]


def weights_of(module: nn.Module) -> Weights:
    return {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}


def _save(path: Path, contents: dict[str, Any]) -> None:
    # Through memory, since torch reports a full disk as a RuntimeError about stream positions.
    buffer = io.BytesIO()
    torch.save({"format_version": FORMAT_VERSION, **contents}, buffer)
    with atomic(path) as partial:
        partial.write_bytes(buffer.getbuffer())


def _load(path: Path) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise unreadable(path, error) from None
    check_format_version(stored, str(path))
    del stored["format_version"]
    return stored

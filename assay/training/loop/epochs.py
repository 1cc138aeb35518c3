"""The end of an epoch: measure it, keep it if it is the best so far, save, and tell the caller."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lightning.pytorch import Callback, Trainer

from assay.nets.learner import Learner
from assay.training.checkpoint import Checkpoint, Row
from assay.training.loop.best_epoch import BestEpochSelector
from assay.training.loop.curves import Curves
from assay.training.loop.epoch_evaluator import EpochEvaluator, loss_figures
from assay.training.loop.monitor import ResourceMonitor


@dataclass(kw_only=True, eq=False)
class EpochEnds(Callback):
    learner: Learner
    planned_epochs: int
    progress: Checkpoint
    folder: Path
    examiner: EpochEvaluator
    choice: BestEpochSelector
    curves: Curves
    monitor: ResourceMonitor
    on_epoch: Callable[[int, Row], None] | None

    def on_train_epoch_end(self, trainer: Trainer, *_: object) -> None:
        progress = self.progress
        row = self._measure()
        progress.end_epoch(row)
        self.learner.train_losses.clear()
        progress.capture(self.learner)
        is_best = self.choice.best_epoch(progress.history) == len(progress.history)
        if is_best:
            progress.best_epoch, progress.best_weights = len(progress.history), progress.weights
        progress.save(self.folder)
        if is_best:
            progress.save_best(self.folder)
        self.curves.show(progress.history)
        trainer.should_stop = self.choice.has_stalled(progress.history)
        if self.on_epoch is not None:
            self.on_epoch(len(progress.history), dict(row))

    def _measure(self) -> Row:
        progress, began = self.progress, time.perf_counter()
        epoch = len(progress.history) + 1
        train_losses = {f"loss/{name}": mean for name, mean in self.learner.train_losses.means().items()}
        row = {"epoch": epoch, "updates": progress.updates} | loss_figures(train_losses, "train")
        row |= self.examiner.examine(self.learner)
        if self.learner.optimizer_specs:
            row["learning_rate"] = self.learner.stepper.learning_rate
        eval_seconds = time.perf_counter() - began
        earlier_seconds = progress.history[-1]["total_seconds"] if progress.history else 0.0
        seconds = progress.epoch_seconds + eval_seconds
        rows = max(rows for _, rows in progress.epoch_losses.values())
        times = {
            "train_seconds": progress.epoch_seconds,
            "eval_seconds": eval_seconds,
            "total_seconds": earlier_seconds + seconds,
            "rows_per_second": rows / progress.epoch_seconds,
            "seconds_left": seconds * (self.planned_epochs - epoch),
        }
        return row | times | self.monitor.read()

"""An epoch as Lightning steps of many updates each, and the bookkeeping after each step and each epoch."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import torch
from lightning.pytorch import Callback, Trainer

from assay.core import console
from assay.core.overrides import silenced
from assay.data.batches.batch import AnyBatch
from assay.data.batches.module import StepModule, TrainingData
from assay.training.checkpoint import Checkpoint, Row
from assay.training.loading import Feed, ready_learner
from assay.training.loop.best_epoch import BestEpochSelector
from assay.training.loop.curves import open_curves
from assay.training.loop.epoch_evaluator import Diverged, EpochEvaluator, loss_figures
from assay.training.loop.monitor import ResourceMonitor
from assay.training.loop.signals import Halt, HeldSignals
from assay.training.plan import TrainingPlan
from assay.training.process_group import lead_group

UPDATES_PER_STEP = 64


@dataclass(eq=False)
class TrainingLoop(Callback):
    """Between two steps, `checkpoint` is exact but for the weights, which saving adds."""

    plan: TrainingPlan
    folder: Path
    checkpoint: Checkpoint
    evaluator: EpochEvaluator
    selector: BestEpochSelector
    on_epoch: Callable[[int, Row], None] | None

    def run(self, trainer: Callable[[Callback], Trainer], data: TrainingData, quiet: bool) -> None:
        plan, folder, checkpoint = self.plan, self.folder, self.checkpoint
        with ExitStack() as stack:
            is_parallel = plan.hardware.processes > 1
            self._group = stack.enter_context(lead_group(plan, checkpoint, folder)) if is_parallel else None
            self._learner = ready_learner(plan, data, checkpoint, self._group.average if self._group else None)
            self._learner.train_losses.merge(checkpoint.epoch_losses)
            self._feed = Feed(plan, data, checkpoint)
            if checkpoint.history:
                checkpoint.save_best(folder)
            total = self._learner.planned_updates if self._learner.optimizer_specs else plan.epochs
            bar = console.progress("Training", total, checkpoint.updates)
            self._advance_bar = (lambda _: None) if quiet else stack.enter_context(bar)
            self._signals = stack.enter_context(HeldSignals())
            self._write_curves = stack.enter_context(open_curves(folder))
            self._monitor = stack.enter_context(ResourceMonitor(data.device))
            with silenced(logging.getLogger("lightning.pytorch"), logging.ERROR, "lightning"):
                trainer(self).fit(self._learner, StepModule(self._steps))

    def on_train_start(self, *_: object) -> None:
        self._signals.take_over()  # from Lightning's handler, which would exit with status 0

    def on_train_batch_start(self, *_: object) -> None:
        if self._signals.received:
            self.checkpoint.capture(self._learner)
            self.checkpoint.save(self.folder)
            raise Halt
        self._began = time.perf_counter()

    def on_train_batch_end(self, *_: object) -> None:
        learner, checkpoint = self._learner, self.checkpoint
        if self._group:
            self._group.end_step(learner.train_losses)
        if not learner.optimizer_specs:  # it has just been solved
            learner.updates = checkpoint.updates + 1
            with torch.no_grad():
                for batch in self._feed.one_pass():
                    learner.train_losses.add(learner.losses(batch), len(batch.reward))
        checkpoint.epoch_losses = learner.train_losses.sums()  # the one place where a step waits for a GPU
        checkpoint.epoch_seconds += time.perf_counter() - self._began
        self._advance_bar(learner.updates - checkpoint.updates)
        checkpoint.updates = learner.updates
        if not all(math.isfinite(total) for total, _ in checkpoint.epoch_losses.values()):
            raise Diverged("the loss was no longer finite")

    def on_train_epoch_end(self, trainer: Trainer, *_: object) -> None:
        checkpoint, row = self.checkpoint, self._epoch_metrics()
        checkpoint.end_epoch(row)
        self._learner.train_losses.clear()
        checkpoint.capture(self._learner)
        is_best = self.selector.best_epoch(checkpoint.history) == len(checkpoint.history)
        if is_best:
            checkpoint.best_epoch, checkpoint.best_weights = len(checkpoint.history), checkpoint.weights
        checkpoint.save(self.folder)
        if is_best:
            checkpoint.save_best(self.folder)
        self._write_curves(checkpoint.history)
        trainer.should_stop = self.selector.has_stalled(checkpoint.history)
        if self.on_epoch is not None:
            self.on_epoch(len(checkpoint.history), dict(row))

    def _steps(self) -> Iterator[Iterable[AnyBatch]]:
        if not self._learner.optimizer_specs:
            yield self._feed.one_pass()
            return
        left = self.plan.updates_per_epoch - self.checkpoint.epoch_updates
        for done in range(0, left, UPDATES_PER_STEP):
            yield self._updates(min(UPDATES_PER_STEP, left - done))

    def _updates(self, count: int) -> Iterator[AnyBatch]:
        """A generator, so that nothing happens when Lightning fetches a step ahead."""
        if self._group:
            self._group.next_step(count)
        yield from self._feed.take(count)

    def _epoch_metrics(self) -> Row:
        learner, checkpoint, began = self._learner, self.checkpoint, time.perf_counter()
        epoch = len(checkpoint.history) + 1
        train_losses = {f"loss/{name}": mean for name, mean in learner.train_losses.means().items()}
        row = {"epoch": epoch, "updates": checkpoint.updates} | loss_figures(train_losses, "train")
        row |= self.evaluator.evaluate(learner)
        if learner.optimizer_specs:
            row["learning_rate"] = learner.stepper.learning_rate
        eval_seconds = time.perf_counter() - began
        earlier_seconds = checkpoint.history[-1]["total_seconds"] if checkpoint.history else 0.0
        seconds = checkpoint.epoch_seconds + eval_seconds
        rows = max(rows for _, rows in checkpoint.epoch_losses.values())
        times = {
            "train_seconds": checkpoint.epoch_seconds,
            "eval_seconds": eval_seconds,
            "total_seconds": earlier_seconds + seconds,
            "rows_per_second": rows / checkpoint.epoch_seconds,
            "seconds_left": seconds * (self.plan.epochs - epoch),
        }
        return row | times | self._monitor.read()

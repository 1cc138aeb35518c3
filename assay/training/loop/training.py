"""One model's part in the loop: its learner, its batches, and what is stored of it after each step and epoch."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch

from assay.data.batches.module import TrainingData
from assay.evaluation.selection import Selector
from assay.model_managers.learners.solved import Assignment, SolvedLearner
from assay.training.checkpoint import LAST, Checkpoint, Row
from assay.training.loading import BatchStream, ready_learner, seed_torch
from assay.training.loop.best_epoch import BestEpochSelector
from assay.training.loop.curves import open_curves
from assay.training.loop.epoch_evaluator import Diverged, EpochEvaluator, loss_figures, watched_loss
from assay.training.loop.monitor import ResourceMonitor
from assay.training.plan import TrainingPlan
from assay.training.process_group import lead_group
from assay.training.startup.start import start

DEFAULT_METRIC = "cautious_value"


class Training:
    """Takes up the folder's checkpoint, or stores the first. Between two steps that is exact but for the weights."""

    def __init__(
        self,
        plan: TrainingPlan,
        folder: Path,
        data: TrainingData,
        selector: Selector | None,
        metric: str = DEFAULT_METRIC,
        on_epoch: Callable[[int, Row], None] | None = None,
    ) -> None:
        if not (folder / LAST).exists():
            start(plan, data).save(folder)
        self.plan, self.folder, self.data, self.checkpoint = plan, folder, data, Checkpoint.load(folder)
        self._selector, self._on_epoch = selector, on_epoch
        stopping = plan.trainer_options.early_stopping
        self._epochs = BestEpochSelector(metric if selector else None, watched_loss(data), stopping)

    @property
    def epochs_left(self) -> int:
        history = self.checkpoint.history
        if self.plan.manager.is_solved:
            return 0 if history else 1
        has_stopped = self.checkpoint.diverged or self._epochs.has_stalled(history)
        return 0 if has_stopped else max(self.plan.epochs - len(history), 0)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Within this there are a `learner`, its `feed`, and with several processes their `group`."""
        plan, folder, data, checkpoint = self.plan, self.folder, self.data, self.checkpoint
        self._evaluator = EpochEvaluator(plan, data, self._selector)
        with ExitStack() as stack:
            is_parallel = plan.hardware.processes > 1
            self.group = stack.enter_context(lead_group(plan, checkpoint, folder)) if is_parallel else None
            self.learner = ready_learner(plan, data, checkpoint, self.group.average if self.group else None)
            self.learner.train_losses.merge(checkpoint.epoch_losses)
            self.feed = BatchStream(plan, data, checkpoint)
            if checkpoint.history:
                checkpoint.save_best(folder)
            self._write_curves = stack.enter_context(open_curves(folder))
            yield

    def solve(self) -> None:
        """All the work of a `SolvedLearner`, as one epoch. A stop loses that work, and nothing else."""
        plan, checkpoint = self.plan, self.checkpoint
        assignment = Assignment(
            rows=self.data.setup.log.train,
            memory_bytes=self.data.memory_bytes,
            threads=plan.resource_options.threads,
            seed=plan.seed,
            updates=plan.epochs * plan.updates_per_epoch,
            batch_size=plan.batch_size,
        )
        with self.running(), ResourceMonitor(self.data.device) as monitor:
            learner, began = self.learner, time.perf_counter()
            assert isinstance(learner, SolvedLearner)
            seed_torch(plan.seed, self.data.device)
            learner.keep(solution := learner.solve(assignment))
            checkpoint.updates, seconds = 1, time.perf_counter() - began
            checkpoint.warnings += solution.notes
            row = {"epoch": 1, "updates": 1} | self._evaluator.evaluate(learner)
            self.end_epoch(
                row | {"train_seconds": seconds, "total_seconds": time.perf_counter() - began} | monitor.read()
            )

    def save(self) -> None:
        self.checkpoint.capture(self.learner)
        self.checkpoint.save(self.folder)

    def end_step(self, began: float) -> None:
        learner, checkpoint = self.learner, self.checkpoint
        if self.group:
            self.group.end_step(learner.train_losses)
        if not learner.optimizer_specs:  # it has just been solved
            learner.updates = checkpoint.updates + 1
            with torch.no_grad():
                for batch in self.feed.one_pass():
                    learner.train_losses.add(learner.losses(batch), len(batch.reward))
        checkpoint.epoch_losses = learner.train_losses.sums()  # the one place where a step waits for a GPU
        checkpoint.epoch_seconds += time.perf_counter() - began
        checkpoint.updates = learner.updates
        if not all(math.isfinite(total) for total, _ in checkpoint.epoch_losses.values()):
            raise Diverged("the loss was no longer finite")

    def measure_epoch(self) -> Row:
        learner, checkpoint, began = self.learner, self.checkpoint, time.perf_counter()
        epoch = len(checkpoint.history) + 1
        train_losses = {f"loss/{name}": mean for name, mean in learner.train_losses.means().items()}
        row = {"epoch": epoch, "updates": checkpoint.updates} | loss_figures(train_losses, "train")
        row |= self._evaluator.evaluate(learner)
        if learner.optimizer_specs:
            row["learning_rate"] = learner.stepper.learning_rate
        eval_seconds = time.perf_counter() - began
        earlier_seconds = checkpoint.history[-1]["total_seconds"] if checkpoint.history else 0.0
        seconds = checkpoint.epoch_seconds + eval_seconds
        rows = max(rows for _, rows in checkpoint.epoch_losses.values())
        return row | {
            "train_seconds": checkpoint.epoch_seconds,
            "eval_seconds": eval_seconds,
            "total_seconds": earlier_seconds + seconds,
            "rows_per_second": rows / checkpoint.epoch_seconds,
            "seconds_left": seconds * (self.plan.epochs - epoch),
        }

    def end_epoch(self, row: Row) -> None:
        checkpoint = self.checkpoint
        checkpoint.end_epoch(row)
        self.learner.train_losses.clear()
        checkpoint.capture(self.learner)
        is_best = self._epochs.best_epoch(checkpoint.history) == len(checkpoint.history)
        if is_best:
            checkpoint.best_epoch, checkpoint.best_weights = len(checkpoint.history), checkpoint.weights
        checkpoint.save(self.folder)
        if is_best:
            checkpoint.save_best(self.folder)
        self._write_curves(checkpoint.history)
        if self._on_epoch is not None:
            self._on_epoch(len(checkpoint.history), dict(row))

"""Epochs as Lightning steps of many updates each, for one training or for several in step."""

import functools
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.profilers import AdvancedProfiler, Profiler, PyTorchProfiler, SimpleProfiler

from assay.core import console
from assay.core.overrides import silenced
from assay.data.batches.module import StepModule
from assay.nets.stack import LearnerStack
from assay.training.checkpoint import Row
from assay.training.loop.monitor import ResourceMonitor
from assay.training.loop.signals import Halt, HeldSignals
from assay.training.loop.training import Training

UPDATES_PER_STEP = 64
PROFILERS: dict[str, Callable[..., Profiler]] = {
    "simple": SimpleProfiler,
    "advanced": AdvancedProfiler,
    # Naming the modules hooks into them, which a replay passes by and a serving module can't copy.
    "pytorch": functools.partial(PyTorchProfiler, record_module_names=False),
}


class TrainingLoop(Callback):
    """Runs until any of the trainings ends. They must be at the same update, with the same seed and epochs."""

    def __init__(self, trainings: Sequence[Training]) -> None:
        self._trainings = trainings
        self._first = trainings[0]

    def run(self, quiet: bool = False) -> None:
        first, count = self._first, len(self._trainings)
        with ExitStack() as stack:
            for training in self._trainings:
                stack.enter_context(training.running())
            module = first.learner if count == 1 else LearnerStack([each.learner for each in self._trainings])
            total = first.learner.planned_updates if first.learner.optimizer_specs else first.plan.epochs
            label = "Training" if count == 1 else f"Training {count} models together"
            bar = console.progress(label, total, first.checkpoint.updates)
            self._advance_bar = (lambda _: None) if quiet else stack.enter_context(bar)
            self._signals = stack.enter_context(HeldSignals())
            self._monitor = stack.enter_context(ResourceMonitor(first.data.device))
            with silenced(logging.getLogger("lightning.pytorch"), logging.ERROR, "lightning"):
                self._trainer().fit(module, StepModule(self._steps))
        # Lightning's objects refer to one another and to this loop, so they'd hold the log until a full collection.
        del self._trainings, self._first

    def on_train_start(self, *_: object) -> None:
        self._signals.take_over()  # from Lightning's handler, which would exit with status 0

    def on_train_batch_start(self, *_: object) -> None:
        if self._signals.received:
            for training in self._trainings:
                training.save()
            raise Halt
        self._began = time.perf_counter()

    def on_train_batch_end(self, *_: object) -> None:
        earlier = self._first.checkpoint.updates
        for training in self._trainings:
            training.end_step(self._began)
        self._advance_bar(self._first.checkpoint.updates - earlier)

    def on_train_epoch_end(self, trainer: Trainer, *_: object) -> None:
        finished = [_finish(training) for training in self._trainings]
        rows = [training.measure_epoch() | own for training, own in zip(self._trainings, finished, strict=True)]
        usage = self._monitor.read()
        for training, row in zip(self._trainings, rows, strict=True):
            training.end_epoch(row | usage)
        trainer.should_stop = not all(training.epochs_left for training in self._trainings)

    def _trainer(self) -> Trainer:
        plan, folder = self._first.plan, self._first.folder / "training"
        profiler = plan.trainer_options.profiler
        return Trainer(
            accelerator="cuda" if plan.hardware.on_gpu else "cpu",
            devices=1,  # any others belong to the group's workers
            plugins=[LightningEnvironment()],  # or Lightning would take over a SLURM or MPI job
            max_epochs=self._first.epochs_left,
            callbacks=[self],
            profiler=profiler and PROFILERS[profiler](dirpath=folder, filename="profile"),
            default_root_dir=folder,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )

    def _steps(self) -> Iterator[Iterable[Any]]:
        first = self._first
        if not first.learner.optimizer_specs:
            yield first.feed.one_pass()
            return
        left = first.plan.updates_per_epoch - first.checkpoint.epoch_updates
        for done in range(0, left, UPDATES_PER_STEP):
            yield self._updates(min(UPDATES_PER_STEP, left - done))

    def _updates(self, count: int) -> Iterator[Any]:
        """A generator, so that nothing happens when Lightning fetches a step ahead."""
        if self._first.group:
            self._first.group.next_step(count)
        feeds = [training.feed.take(count) for training in self._trainings]
        yield from zip(*feeds, strict=True) if feeds[1:] else feeds[0]


def _finish(training: Training) -> Row:
    learner = training.learner
    if learner.progress < 1:
        return {}
    learner.eval()
    figures = learner.finish(training.data)
    learner.train()
    return figures

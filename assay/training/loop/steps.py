"""An epoch as Lightning steps of many updates each, and the bookkeeping between two steps."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import torch
from lightning.pytorch import Callback

from assay.data.batches.batch import Batch
from assay.nets.learner import Learner
from assay.training.checkpoint import Checkpoint
from assay.training.loading import Feed
from assay.training.loop.signals import HeldSignals
from assay.training.process_group import ProcessGroup

UPDATES_PER_STEP = 64


class Diverged(Exception):
    """Its message says how that showed."""


@dataclass(kw_only=True, eq=False)
class Steps(Callback):
    """Between two steps, `progress` is exact but for the weights, which saving adds."""

    learner: Learner
    feed: Feed
    updates_per_epoch: int
    progress: Checkpoint
    folder: Path
    signals: HeldSignals
    team: ProcessGroup | None
    advance_bar: Callable[[int], None]
    _began: float = field(default=0.0, init=False)

    def of_epoch(self) -> Iterator[Iterable[Batch]]:
        if not self.learner.optimizer_specs:
            yield self.feed.one_pass()
            return
        left = self.updates_per_epoch - self.progress.epoch_updates
        for done in range(0, left, UPDATES_PER_STEP):
            yield self._updates(min(UPDATES_PER_STEP, left - done))

    def _updates(self, count: int) -> Iterator[Batch]:
        """A generator, so that nothing happens when Lightning fetches a step ahead."""
        if self.team:
            self.team.next_step(count)
        yield from self.feed.take(count)

    def on_train_start(self, *_: object) -> None:
        self.signals.take_over()  # from Lightning's handler, which would exit with status 0

    def on_train_batch_start(self, *_: object) -> None:
        if self.signals.received:
            self.progress.capture(self.learner)
            self.progress.save(self.folder)
            self.signals.halt()
        self._began = time.perf_counter()

    def on_train_batch_end(self, *_: object) -> None:
        learner, progress = self.learner, self.progress
        if self.team:
            self.team.end_step(learner.train_losses)
        if not learner.optimizer_specs:
            learner.updates = progress.updates + 1
            self._add_losses_of_solution()
        progress.epoch_losses = learner.train_losses.sums()  # the one place where a step waits for a GPU
        progress.epoch_seconds += time.perf_counter() - self._began
        self.advance_bar(learner.updates - progress.updates)
        progress.updates = learner.updates
        if not all(math.isfinite(total) for total, _ in progress.epoch_losses.values()):
            raise Diverged("the loss was no longer finite")

    @torch.no_grad()
    def _add_losses_of_solution(self) -> None:
        for batch in self.feed.one_pass():
            self.learner.train_losses.add(self.learner.losses(batch), len(batch.reward))

"""Short trial trainings that find a learning rate or a batch size. Their weights are thrown away.

Lightning's own finders can't drive a learner that makes its own updates.
"""

import math
from dataclasses import replace
from time import perf_counter

import torch

from assay.core.errors import AssayError
from assay.data.batches.module import TrainingData
from assay.training.checkpoint import Checkpoint
from assay.training.loading import BatchStream, ready_learner
from assay.training.loop.epoch_evaluator import measure_losses, watched_loss
from assay.training.plan import TrainingPlan

RATES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1, 3e-1)
UPDATES_PER_RATE = 50
NEAR_BEST = 0.1
"""As a share of the way from the least loss to that of the lowest rate."""
TIMED_UPDATES = 10
CLEAR_GAIN = 1.2


def find_learning_rate(plan: TrainingPlan, data: TrainingData, start: Checkpoint) -> float:
    """The lowest rate that does nearly as well as the best, since a short training flatters high rates."""
    losses = {}
    for rate in RATES:
        trial = replace(start, found_learning_rate=rate)
        learner = ready_learner(plan, data, trial)
        learner.planned_updates = UPDATES_PER_RATE
        learner.learn(BatchStream(plan, data, trial).take(UPDATES_PER_RATE))
        loss = measure_losses(learner, data).get(watched_loss(data), math.nan)
        if not math.isfinite(loss):
            break
        losses[rate] = loss
    if not losses:
        raise AssayError("No learning rate gave a finite loss to compare. Turn trainer_options.find_learning_rate off.")
    least = min(losses.values())
    return min(rate for rate, loss in losses.items() if loss <= least + NEAR_BEST * (losses[RATES[0]] - least))


def find_batch_size(plan: TrainingPlan, data: TrainingData, start: Checkpoint) -> int:
    size = plan.batch_size
    speed = _rows_per_second(plan, data, replace(start, found_batch_size=size))
    while 2 * size <= plan.setup.log.train.rows // data.shard.processes:
        try:
            doubled = _rows_per_second(plan, data, replace(start, found_batch_size=2 * size))
        except torch.OutOfMemoryError:
            break
        if doubled < CLEAR_GAIN * speed:
            break
        size, speed = 2 * size, doubled
    return size


def _rows_per_second(plan: TrainingPlan, data: TrainingData, trial: Checkpoint) -> float:
    """The faster of two rounds: the first pays for loading and for allocations."""
    learner, feed = ready_learner(plan, data, trial), BatchStream(plan, data, trial)
    seconds = []
    for _ in range(2):
        began = perf_counter()
        learner.learn(feed.take(TIMED_UPDATES))
        learner.train_losses.sums()  # waits for a GPU
        seconds.append(perf_counter() - began)
    return feed.batch_size * TIMED_UPDATES / min(seconds)

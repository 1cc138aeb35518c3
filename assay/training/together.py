"""Training several models, such as a run's folds: in step as batched matrix multiplications, where that is quicker."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from assay.core.results.training import TrainingReport
from assay.data.batches.module import TrainingData
from assay.evaluation.selection import Selector
from assay.nets.learner import is_replayable
from assay.nets.shortcuts import shortcuts_allowed
from assay.nets.stack import NotStackable
from assay.training.action_kinds import KINDS
from assay.training.checkpoint import LAST, Checkpoint
from assay.training.fit import fit, restore_outputs
from assay.training.loading import has_plug_in, load_data, new_learner
from assay.training.loop.epoch_evaluator import Diverged
from assay.training.loop.training import Training
from assay.training.loop.training_loop import TrainingLoop
from assay.training.plan import TrainingPlan
from assay.training.runtime import training_runtime, work_of_update

MOST_WORK_TO_STACK = 2**22
"""Weights times batch rows, on a CPU. Stacking saves the cost of calling each kernel, and none of the arithmetic.
With more work than this it gains less than it loses by leaving the cache."""


@dataclass(frozen=True)
class Job:
    plan: TrainingPlan
    folder: Path
    make_selector: Callable[[], Selector | None]
    """Called at most once, when the job's turn comes, and not for one that has all its epochs."""


def fit_together(jobs: Sequence[Job]) -> list[TrainingReport]:
    """Leaves in each job's folder what `fit` would, on a CPU to the bit, and goes on from what is there."""
    reports: dict[Path, TrainingReport] = {}
    groups: dict[Hashable, list[Job]] = {}
    for job in jobs:
        checkpoint = Checkpoint.load(job.folder) if (job.folder / LAST).exists() else None
        plan = job.plan.as_begun(checkpoint) if checkpoint else job.plan
        if checkpoint and len(checkpoint.history) >= plan.epochs:
            reports[job.folder] = restore_outputs(job.folder)
        else:
            groups.setdefault(_pace(plan, checkpoint.updates if checkpoint else 0), []).append(replace(job, plan=plan))
    for group in groups.values():
        reports.update(zip((job.folder for job in group), _fit_group(group), strict=True))
    return [reports[job.folder] for job in jobs]


def _gains_by_stacking(plan: TrainingPlan) -> bool:
    options, hardware = plan.trainer_options, plan.hardware
    if options.profiler or options.find_batch_size or hardware.processes > 1:
        return False
    if has_plug_in(plan.manager) or not shortcuts_allowed() or not KINDS[plan.setup.log.schema.kind].fixed_shapes:
        return False
    return is_replayable(new_learner(plan)) and (hardware.on_gpu or work_of_update(plan) <= MOST_WORK_TO_STACK)


def _pace(plan: TrainingPlan, updates: int) -> Hashable:
    """Equal for trainings that can go in step. Their random numbers follow from the seed and the count of updates."""
    sizes = (plan.epochs, plan.updates_per_epoch, plan.batch_size)
    return plan.manager.tag, plan.seed, updates, sizes, plan.trainer_options, plan.hardware


def _fit_group(jobs: list[Job]) -> list[TrainingReport]:
    if len(jobs) > 1 and all(_gains_by_stacking(job.plan) for job in jobs):
        data = [load_data(job.plan) for job in jobs]
        if sum(each.memory_share for each in data) <= 1:
            return _fit_stacked(jobs, data)
    return [fit(job.plan, job.folder, job.make_selector()) for job in jobs]


def _fit_stacked(jobs: list[Job], data: list[TrainingData]) -> list[TrainingReport]:
    """Once one of them stops early or diverges, or if they can't be stacked, each goes on alone from its checkpoint."""
    members = [(job.plan, job.folder, own, job.make_selector()) for job, own in zip(jobs, data, strict=True)]
    with training_runtime(jobs[0].plan, data[0].device), suppress(Diverged, NotStackable):
        trainings = [Training(*member) for member in members]
        if unfinished := [training for training in trainings if training.epochs_left]:
            TrainingLoop(unfinished).run()
    return [fit(plan, folder, selector, data=own) for plan, folder, own, selector in members]

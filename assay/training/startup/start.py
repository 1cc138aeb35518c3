"""A training's state before its first update."""

from assay.core.console import note
from assay.data.batches.module import TrainingData
from assay.training.checkpoint import Checkpoint, weights_of
from assay.training.loading import new_learner
from assay.training.plan import TrainingPlan
from assay.training.startup.controls import refuse_unusable_controls
from assay.training.startup.finders import find_batch_size, find_learning_rate
from assay.training.startup.warm_start import carry_weights


def start(plan: TrainingPlan, data: TrainingData) -> Checkpoint:
    refuse_unusable_controls(plan)
    learner = new_learner(plan)
    changes = [] if plan.warm_start is None else carry_weights(plan, plan.warm_start, learner)
    checkpoint = Checkpoint(
        manager=plan.manager.tag,
        weights=weights_of(learner),
        batch_size=plan.batch_size,
        updates_per_epoch=plan.updates_per_epoch,
        warnings=changes,
    )
    if plan.trainer_options.find_batch_size:
        checkpoint.found_batch_size = find_batch_size(plan, data, checkpoint)
        note(f"Found the batch size {checkpoint.found_batch_size:,}.")
    if plan.trainer_options.find_learning_rate:
        checkpoint.found_learning_rate = find_learning_rate(plan, data, checkpoint)
        note(f"Found the learning rate {checkpoint.found_learning_rate:g}.")
    return checkpoint

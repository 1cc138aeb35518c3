"""A training's state before its first update, and the refusal of controls that its learner can't use."""

from assay.core.console import note
from assay.core.errors import ConfigError
from assay.data.batches.module import TrainingData
from assay.training.checkpoint import Checkpoint, weights_of
from assay.training.loading import new_learner
from assay.training.options import TrainerOptions
from assay.training.plan import TrainingPlan
from assay.training.startup.finders import find_batch_size, find_learning_rate
from assay.training.startup.warm_start import carry_weights

_NEED_GRADIENTS = (
    "updates_per_epoch",
    "gradient_clip_val",
    "accumulate_grad_batches",
    "find_learning_rate",
    "find_batch_size",
)


def start(plan: TrainingPlan, data: TrainingData) -> Checkpoint:
    refuse_unusable_controls(plan)
    learner = new_learner(plan)
    changes = [] if plan.warm_start is None else carry_weights(plan, plan.warm_start, learner)
    checkpoint = Checkpoint(manager=plan.manager.tag, weights=weights_of(learner), warnings=changes)
    if plan.trainer_options.find_batch_size:
        checkpoint.found_batch_size = find_batch_size(plan, data, checkpoint)
        note(f"Found the batch size {checkpoint.found_batch_size:,}.")
    if plan.trainer_options.find_learning_rate:
        checkpoint.found_learning_rate = find_learning_rate(plan, data, checkpoint)
        note(f"Found the learning rate {checkpoint.found_learning_rate:g}.")
    return checkpoint


def refuse_unusable_controls(plan: TrainingPlan) -> None:
    options, tag, learner = plan.trainer_options, plan.manager.tag, new_learner(plan)
    if not learner.optimizer_specs:
        unusable = [key for key in _NEED_GRADIENTS if getattr(options, key) != getattr(TrainerOptions, key)]
        unusable += ["precision"] if options.precision.endswith("mixed") else []
        unusable += ["devices or num_nodes"] if plan.hardware.processes > 1 else []
        if unusable:
            raise ConfigError(
                f"As it is set up, {tag} is solved in one pass without gradients, "
                f"so it can't use trainer_options.{unusable[0]}. Remove that key."
            )
    if options.find_learning_rate and not learner.lower_loss_is_better:
        raise ConfigError(
            f"trainer_options.find_learning_rate compares losses, and the loss of {tag} also falls when its critic "
            "overrates its actor. Remove that key, and sweep the rate with `tuning`."
        )

"""The refusal of a plan that its manager can't train by. For a built-in manager it needs no torch."""

from assay.core.errors import ConfigError
from assay.training.hardware import count_processes
from assay.training.options import TrainerOptions
from assay.training.plan import TrainingPlan
from assay.training.startup.network_size import refuse_oversized_networks

_NEED_GRADIENTS = (
    "updates_per_epoch",
    "gradient_clip_val",
    "accumulate_grad_batches",
    "find_learning_rate",
    "find_batch_size",
)
_NEED_EPOCHS = ("early_stopping", "find_learning_rate", "find_batch_size", "profiler")


def refuse_unusable_controls(plan: TrainingPlan) -> None:
    options, manager, problem = plan.trainer_options, plan.manager, plan.setup.problem()
    manager.check_problem(problem)
    refuse_oversized_networks(plan)
    if not manager.uses_gradients(problem):
        unusable = [key for key in _NEED_GRADIENTS if getattr(options, key) != getattr(TrainerOptions, key)]
        unusable += ["precision"] if options.precision.endswith("mixed") else []
        unusable += ["devices or num_nodes"] if count_processes(plan.resource_options, options) > 1 else []
        if unusable:
            raise ConfigError(
                f"As it is set up, {manager.tag} is solved in one pass without gradients, "
                f"so it can't use trainer_options.{unusable[0]}. Remove that key."
            )
    if manager.is_solved:
        unusable = [key for key in _NEED_EPOCHS if getattr(options, key)]
        unusable += ["devices or num_nodes"] if count_processes(plan.resource_options, options) > 1 else []
        if unusable:
            raise ConfigError(
                f"As it is set up, {manager.tag} is solved in one go, without epochs, so it can't use "
                f"trainer_options.{unusable[0]}. Remove that key, or use the method RewardRegression."
            )
    if options.find_learning_rate and not manager.lower_loss_is_better:
        raise ConfigError(
            f"trainer_options.find_learning_rate compares losses, and the loss of {manager.tag} also falls when its "
            "critic overrates its actor. Remove that key, and sweep the rate with `tuning`."
        )

"""Training one model, from the start or from where its folder says that it stopped."""

from collections.abc import Callable
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.results.training import TrainingReport
from assay.data.batches.module import TrainingData
from assay.evaluation.selection import Selector
from assay.nets.learner import Learner
from assay.training.checkpoint import LAST, Checkpoint, Row, read_best
from assay.training.loading import load_data, new_learner
from assay.training.loop.curves import open_curves
from assay.training.loop.epoch_evaluator import Diverged
from assay.training.loop.training import DEFAULT_METRIC, Training
from assay.training.loop.training_loop import TrainingLoop
from assay.training.plan import TrainingPlan
from assay.training.runtime import training_runtime


def fit(
    plan: TrainingPlan,
    folder: Path,
    selector: Selector | None,
    on_epoch: Callable[[int, Row], None] | None = None,
    *,
    data: TrainingData | None = None,
    metric: str = DEFAULT_METRIC,
    quiet: bool = False,
) -> TrainingReport:
    """Keeps the epoch with the selector's best `metric`, or with no selector the last.

    `on_epoch` gets each epoch's number and metrics once the folder holds that epoch. `data`, from `load_data`, saves
    loading it again. SIGINT and SIGTERM save and raise `Interrupted`.
    """
    data = data or load_data(plan)
    plan = plan.as_begun(Checkpoint.load(folder)) if (folder / LAST).exists() else plan
    with training_runtime(plan, data.device):
        training = Training(plan, folder, data, selector, metric, on_epoch)
        if training.epochs_left and plan.manager.is_solved:
            training.solve()
        elif training.epochs_left:
            try:
                TrainingLoop([training]).run(quiet)
            except Diverged as symptom:
                _record_divergence(training.checkpoint, symptom)
                training.checkpoint.save(folder)
    return restore_outputs(folder)


def restore_outputs(folder: Path) -> TrainingReport:
    """Write the best weights and the curves anew from the last checkpoint, which is all that they need."""
    checkpoint = Checkpoint.load(folder)
    checkpoint.save_best(folder)
    with open_curves(folder) as write_curves:
        write_curves(checkpoint.history)
    return checkpoint.report()


def load_best(plan: TrainingPlan, folder: Path) -> Learner:
    """On the CPU and in eval mode, ready to be exported."""
    learner = new_learner(plan)
    learner.load_state_dict(read_best(folder)[1])
    return learner.eval()


def _record_divergence(checkpoint: Checkpoint, symptom: Diverged) -> None:
    news = f"Training diverged in epoch {len(checkpoint.history) + 1}: {symptom}."
    remedy = "Lower the optimizer's lr, or set trainer_options.gradient_clip_val."
    if not checkpoint.history:
        raise AssayError(f"{news} There is no earlier epoch to keep. {remedy}") from None
    checkpoint.diverged = True
    checkpoint.warnings.append(f"{news} Epoch {checkpoint.best_epoch} was kept. {remedy}")

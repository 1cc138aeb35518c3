"""Training one model, from the start or from where its folder says that it stopped."""

import functools
from collections.abc import Callable
from pathlib import Path

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.profilers import AdvancedProfiler, Profiler, PyTorchProfiler, SimpleProfiler

from assay.core.errors import AssayError
from assay.core.results.training import TrainingReport
from assay.data.batches.module import TrainingData
from assay.evaluation.selection import Selector
from assay.nets.learner import Learner
from assay.training.checkpoint import LAST, Checkpoint, Row, read_best
from assay.training.loading import load_data, new_learner
from assay.training.loop.best_epoch import BestEpochSelector
from assay.training.loop.curves import open_curves
from assay.training.loop.epoch_evaluator import Diverged, EpochEvaluator, watched_loss
from assay.training.loop.training_loop import TrainingLoop
from assay.training.plan import TrainingPlan
from assay.training.runtime import training_runtime
from assay.training.startup.start import start

PROFILERS: dict[str, Callable[..., Profiler]] = {
    "simple": SimpleProfiler,
    "advanced": AdvancedProfiler,
    # Naming the modules hooks into them, which a replay passes by and a serving module can't copy.
    "pytorch": functools.partial(PyTorchProfiler, record_module_names=False),
}


def fit(
    plan: TrainingPlan,
    folder: Path,
    selector: Selector | None,
    on_epoch: Callable[[int, Row], None] | None = None,
    *,
    data: TrainingData | None = None,
    metric: str = "cautious_value",
    quiet: bool = False,
) -> TrainingReport:
    """Keeps the epoch with the selector's best `metric`, or with no selector the last.

    `on_epoch` gets each epoch's number and metrics once the folder holds that epoch. `data`, from `load_data`, saves
    loading it again. SIGINT and SIGTERM save and raise `Interrupted`.
    """
    data = data or load_data(plan)
    with training_runtime(plan, data.device):
        if not (folder / LAST).exists():
            start(plan, data).save(folder)
        checkpoint = Checkpoint.load(folder)
        stopping = plan.trainer_options.early_stopping
        epoch_selector = BestEpochSelector(metric if selector else None, watched_loss(data), stopping)
        epochs_left = plan.epochs - len(checkpoint.history)
        if epochs_left > 0 and not checkpoint.diverged and not epoch_selector.has_stalled(checkpoint.history):
            evaluator = EpochEvaluator(plan, data, selector)
            loop = TrainingLoop(plan, folder, checkpoint, evaluator, epoch_selector, on_epoch)
            try:
                loop.run(functools.partial(_trainer, plan, folder, epochs_left), data, quiet)
            except Diverged as symptom:
                _record_divergence(checkpoint, symptom)
                checkpoint.save(folder)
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


def _trainer(plan: TrainingPlan, folder: Path, epochs: int, loop: Callback) -> Trainer:
    profiler = plan.trainer_options.profiler
    return Trainer(
        accelerator="cuda" if plan.hardware.on_gpu else "cpu",
        devices=1,  # any others belong to the group's workers
        plugins=[LightningEnvironment()],  # or Lightning would take over a SLURM or MPI job
        max_epochs=epochs,
        callbacks=[loop],
        profiler=profiler and PROFILERS[profiler](dirpath=folder / "training", filename="profile"),
        default_root_dir=folder / "training",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def _record_divergence(checkpoint: Checkpoint, symptom: Diverged) -> None:
    news = f"Training diverged in epoch {len(checkpoint.history) + 1}: {symptom}."
    remedy = "Lower the optimizer's lr, or set trainer_options.gradient_clip_val."
    if not checkpoint.history:
        raise AssayError(f"{news} There is no earlier epoch to keep. {remedy}") from None
    checkpoint.diverged = True
    checkpoint.warnings.append(f"{news} Epoch {checkpoint.best_epoch} was kept. {remedy}")

"""Training one model, from the start or from where its folder says that it stopped."""

import functools
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.profilers import AdvancedProfiler, Profiler, PyTorchProfiler, SimpleProfiler

from assay.core import console
from assay.core.errors import AssayError
from assay.core.results.training import TrainingReport
from assay.data.batches.module import StepModule, TrainingData
from assay.evaluation.selection import METRICS, Selector
from assay.nets.learner import Learner
from assay.training.checkpoint import LAST, Checkpoint, Row, read_best
from assay.training.loading import Feed, load_data, new_learner, ready_learner
from assay.training.loop.best_epoch import BestEpochSelector
from assay.training.loop.curves import open_curves
from assay.training.loop.epoch_evaluator import EpochEvaluator, watched_loss
from assay.training.loop.epochs import EpochEnds
from assay.training.loop.monitor import ResourceMonitor
from assay.training.loop.signals import HeldSignals
from assay.training.loop.steps import Diverged, Steps
from assay.training.plan import TrainingPlan
from assay.training.process_group import lead_group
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
        progress = Checkpoint.load(folder)
        choice = _choice(plan, data, metric if selector else None)
        if not (progress.diverged or choice.has_stalled(progress.history) or len(progress.history) >= plan.epochs):
            try:
                _train(plan, folder, data, progress, EpochEvaluator(plan, data, selector), choice, on_epoch, quiet)
            except Diverged as symptom:
                _record_divergence(progress, symptom)
                progress.save(folder)
    return restore_outputs(folder)


def restore_outputs(folder: Path) -> TrainingReport:
    """Write the best weights and the curves anew from the last checkpoint, which is all that they need."""
    progress = Checkpoint.load(folder)
    progress.save_best(folder)
    with open_curves(folder) as curves:
        curves.show(progress.history)
    return progress.report()


def load_best(plan: TrainingPlan, folder: Path) -> Learner:
    """On the CPU and in eval mode, ready to be exported."""
    learner = new_learner(plan)
    learner.load_state_dict(read_best(folder)[1])
    return learner.eval()


def _choice(plan: TrainingPlan, data: TrainingData, metric: str | None) -> BestEpochSelector:
    return BestEpochSelector(
        metric=metric or watched_loss(data),
        higher_is_better=metric is not None and METRICS[metric][0] == "max",
        keeps_last=metric is None,
        early_stopping=plan.trainer_options.early_stopping,
    )


def _train(
    plan: TrainingPlan,
    folder: Path,
    data: TrainingData,
    progress: Checkpoint,
    examiner: EpochEvaluator,
    choice: BestEpochSelector,
    on_epoch: Callable[[int, Row], None] | None,
    quiet: bool,
) -> None:
    with ExitStack() as stack:
        team = stack.enter_context(lead_group(plan, progress, folder)) if plan.hardware.processes > 1 else None
        learner = ready_learner(plan, data, progress, team.average if team else None)
        learner.train_losses.merge(progress.epoch_losses)
        if progress.history:
            progress.save_best(folder)
        total = learner.planned_updates if learner.optimizer_specs else plan.epochs
        bar = console.progress("Training", total, progress.updates)
        steps = Steps(
            learner=learner,
            feed=Feed(plan, data, progress),
            updates_per_epoch=plan.updates_per_epoch,
            progress=progress,
            folder=folder,
            team=team,
            advance_bar=(lambda _: None) if quiet else stack.enter_context(bar),
            signals=stack.enter_context(HeldSignals()),
        )
        epoch_ends = EpochEnds(
            learner=learner,
            planned_epochs=plan.epochs,
            progress=progress,
            folder=folder,
            examiner=examiner,
            choice=choice,
            curves=stack.enter_context(open_curves(folder)),
            monitor=stack.enter_context(ResourceMonitor(data.device)),
            on_epoch=on_epoch,
        )
        with _without_lightning_chatter():
            trainer = _trainer(plan, folder, plan.epochs - len(progress.history), [steps, epoch_ends])
            trainer.fit(learner, StepModule(steps.of_epoch))


def _trainer(plan: TrainingPlan, folder: Path, epochs: int, callbacks: list[Callback]) -> Trainer:
    profiler = plan.trainer_options.profiler
    return Trainer(
        accelerator="cuda" if plan.hardware.on_gpu else "cpu",
        devices=1,  # any others belong to the team's workers
        plugins=[LightningEnvironment()],  # or Lightning would take over a SLURM or MPI job
        max_epochs=epochs,
        callbacks=callbacks,
        profiler=profiler and PROFILERS[profiler](dirpath=folder / "training", filename="profile"),
        default_root_dir=folder / "training",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


@contextmanager
def _without_lightning_chatter() -> Iterator[None]:
    logger = logging.getLogger("lightning.pytorch")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        logger.setLevel(level)


def _record_divergence(progress: Checkpoint, symptom: Diverged) -> None:
    news = f"Training diverged in epoch {len(progress.history) + 1}: {symptom}."
    remedy = "Lower the optimizer's lr, or set trainer_options.gradient_clip_val."
    if not progress.history:
        raise AssayError(f"{news} There is no earlier epoch to keep. {remedy}") from None
    progress.diverged = True
    progress.warnings.append(f"{news} Epoch {progress.best_epoch} was kept. {remedy}")

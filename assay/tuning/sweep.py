"""A sweep from its plan to its winner, which is left in the run folder as one training would leave it."""

import functools
import os
import shutil
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from ray import tune

from assay.core.console import note
from assay.core.errors import AssayError
from assay.core.files.atomic import atomic
from assay.core.results.training import TrainingReport
from assay.core.results.tuning import SWEEP_RESULT_FILE, TuningResult
from assay.evaluation.selection import Selector
from assay.model_managers.union import require_fit
from assay.training.checkpoint import LAST
from assay.training.fit import fit, restore_outputs
from assay.training.plan import TrainingPlan
from assay.tuning.check import check_sweep
from assay.tuning.display import winner_text
from assay.tuning.experiment import run_experiment
from assay.tuning.layout import SWEEP_FOLDER, rays_checkpoints
from assay.tuning.objective import Objective
from assay.tuning.options import TuningOptions
from assay.tuning.replay import replay_winner
from assay.tuning.runtime.session import SharedSession
from assay.tuning.runtime.storage import remove_stored
from assay.tuning.search.memory import SweepMemory
from assay.tuning.search.space import SearchSpace
from assay.tuning.search.tunables import TrialConfig
from assay.tuning.state import SweepState
from assay.tuning.trials.history import TrialHistory

RESULT = Path(SWEEP_RESULT_FILE)


@dataclass(frozen=True)
class SweepOutcome:
    plan: TrainingPlan
    """With the winner's settings, and at most the one GPU that a trial had."""
    tuning_result: TuningResult
    training_report: TrainingReport


def sweep(
    plan: TrainingPlan,
    options: TuningOptions,
    folder: Path,
    make_selector: Callable[[], Selector],
    shared: SharedSession | None = None,
    memory: SweepMemory | None = None,
    repeated: TuningResult | None = None,
) -> SweepOutcome:
    """Goes on from what `folder` holds. Epochs that were added since the sweep began go to its winner alone.

    The selector is made once Ray is up, so that its fit overlaps the workers' imports. Of a sweep that is
    `repeated`, only the winner is trained.
    """
    make_selector = functools.cache(make_selector)
    base, warm_start = _own_config(plan, options), plan.warm_start is not None
    space = check_sweep(options, base, plan.resource_options, plan.num_epochs, plan.use_gpu, warm_start)
    for variant in space.variants():
        require_fit(variant.model, plan.setup.log.schema)
    state = SweepState(folder / SWEEP_FOLDER, options, plan.epochs, memory)
    if repeated and not (folder / RESULT).exists():
        replay_winner(repeated, replace(plan, num_epochs=state.epochs), options, space, folder, make_selector())
        repeated.save(folder / RESULT)
    if not (folder / RESULT).exists():
        with nullcontext(shared) if shared else SharedSession() as session:
            location = run_experiment(
                replace(plan, num_epochs=state.epochs), options, space, state, make_selector, session
            )
        _conclude(state, space, location, folder, plan.seed, options.uses_pbt).save(folder / RESULT)
    result = TuningResult.load(folder / RESULT)
    note(winner_text(result, options))
    resources = replace(plan.resource_options, gpu=plan.resource_options.gpu and 1)
    winner = replace(plan, num_epochs=plan.epochs, resource_options=resources)
    winner = space.config(result.best_params).put_into(winner)
    if plan.epochs > state.epochs:
        return SweepOutcome(winner, result, fit(winner, folder, make_selector(), metric=options.metric))
    return SweepOutcome(winner, result, restore_outputs(folder))


def result_grid(run_folder: str | os.PathLike[str]) -> tune.ResultGrid:
    """Ray's view of a run's sweep. Ray's files are pickles, so open only a folder that you trust."""
    result = TuningResult.load(Path(run_folder) / RESULT)
    location, objective = result.ray_experiment, Objective(result.metric)
    path = location if "://" in location else str(Path(run_folder).absolute() / location)
    return tune.ResultGrid(
        tune.ExperimentAnalysis(path, default_metric=objective.best_key, default_mode=objective.mode)
    )


def _own_config(plan: TrainingPlan, options: TuningOptions) -> TrialConfig:
    """A size that is swept and goes by the log is given as its number, which a scheduler can then perturb."""
    reader, trainer = plan.reader_options, plan.trainer_options
    if "reader_options.minibatch_size" in options.search_space:
        reader = replace(reader, minibatch_size=plan.batch_size)
    if "trainer_options.updates_per_epoch" in options.search_space:
        trainer = replace(trainer, updates_per_epoch=plan.updates_per_epoch)
    return TrialConfig(plan.manager, reader, trainer)


def _conclude(
    state: SweepState, space: SearchSpace, location: str, folder: Path, seed: int, uses_pbt: bool
) -> TuningResult:
    """Copy the winner's checkpoint into the run folder."""
    summaries = map(state.summary, state.entries)
    trials = {trial.name: replace(trial, params=space.effective(trial.params)) for trial in summaries}
    winner = state.leader()
    remove_stored(location, rays_checkpoints(but_of=winner))
    if winner is None:
        state.discard()
        causes = [f"  {trial.name}: {trial.error}" for trial in trials.values()]
        raise AssayError("\n".join([f"Every trial failed, so there is no model. Logs are in {state.home}.", *causes]))
    best = state.best_folder(winner)
    assert best is not None
    with atomic(folder / LAST) as partial:
        shutil.copyfile(best / LAST, partial)
    epochs = TrialHistory.of(best).epochs if uses_pbt else []
    is_inside = Path(location).is_relative_to(folder.absolute())
    return TuningResult(
        best_params=trials[winner].params,
        trials=list(trials.values()),
        best_trial=winner,
        metric=state.objective.name,
        seed=seed,
        seconds=state.seconds,
        ray_experiment=os.path.relpath(location, folder) if is_inside else location,
        params_by_epoch=[epoch.params for epoch in epochs],
    )

"""A sweep from its plan to its winner, which is left in the run folder as one training would leave it."""

import functools
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import ray
from ray import cloudpickle, tune

from assay.core.console import note
from assay.core.errors import AssayError
from assay.core.files.atomic import atomic
from assay.core.results.training import TrainingReport
from assay.core.results.tuning import TuningResult
from assay.evaluation.selection import Selector
from assay.model_managers.union import require_fit
from assay.training.checkpoint import LAST
from assay.training.fit import fit, restore_outputs
from assay.training.plan import TrainingPlan
from assay.tuning.check import check_sweep
from assay.tuning.display import watch_trials, winner_text
from assay.tuning.experiment import run_experiment
from assay.tuning.layout import SWEEP_FOLDER
from assay.tuning.objective import Objective
from assay.tuning.options import TuningOptions
from assay.tuning.runtime.session import is_embedded, ray_session
from assay.tuning.runtime.storage import remove_checkpoints
from assay.tuning.search.proposer import Proposer
from assay.tuning.search.schedulers import build_scheduler, uses_pbt
from assay.tuning.search.searchers import build_searcher
from assay.tuning.search.space import SearchSpace
from assay.tuning.state import SweepState
from assay.tuning.trials.payload import EarlierAttempt, TrialPayload, TrialSpec, put_inputs, put_trial
from assay.tuning.trials.resources import TrialResources

RESULT = Path(SWEEP_FOLDER, "result.json")


@dataclass(frozen=True)
class SweepOutcome:
    plan: TrainingPlan
    """With the winner's settings, and at most the one GPU that a trial had."""
    tuning_result: TuningResult
    training_report: TrainingReport


def sweep(
    plan: TrainingPlan, options: TuningOptions, folder: Path, make_selector: Callable[[], Selector]
) -> SweepOutcome:
    """Goes on from what `folder` holds. Epochs that were added since the sweep began go to its winner alone.

    The selector is made once Ray is up, so that its fit overlaps the workers' imports.
    """
    make_selector = functools.cache(make_selector)
    space = check_sweep(
        options,
        plan.manager,
        reader_options=plan.reader_options,
        trainer_options=plan.trainer_options,
        resource_options=plan.resource_options,
        num_epochs=plan.num_epochs,
        use_gpu=plan.use_gpu,
        warm_start=plan.warm_start is not None,
    )
    for variant in space.variants():
        require_fit(variant.model, plan.setup.log.schema)
    ledger = SweepState(folder / SWEEP_FOLDER, options, plan.epochs)
    if not (folder / RESULT).exists():
        location = _search(replace(plan, num_epochs=ledger.epochs), options, space, ledger, make_selector)
        _conclude(ledger, space, location, folder, plan.seed).save(folder / RESULT)
    result = TuningResult.load(folder / RESULT)
    note(winner_text(result, options))
    resources = replace(plan.resource_options, gpu=plan.resource_options.gpu and 1)
    winner = replace(plan, num_epochs=plan.epochs, resource_options=resources)
    winner = space.candidate(result.best_params).put_into(winner)
    if plan.epochs > ledger.epochs:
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


def _search(
    plan: TrainingPlan,
    options: TuningOptions,
    space: SearchSpace,
    ledger: SweepState,
    make_selector: Callable[[], Selector],
) -> str:
    objective, embedded = ledger.objective, is_embedded(options)
    proposer = Proposer(options, space, build_searcher(options, space, objective, plan.seed), ledger, plan.seed)
    if proposer.total < space.grid_size:
        note(f"tuning.num_samples is {proposer.total}, so only part of the grid's {space.grid_size} cells is tried.")
    # A cluster is measured once it is joined.
    allotment = TrialResources.of_machine(plan, options, proposer.total) if embedded else None
    with ray_session(options, allotment):
        allotment = allotment or TrialResources.of_cluster(plan, options, proposer.total, ray.cluster_resources())
        job = TrialSpec(
            plan=allotment.confine(plan),
            space=space,
            selector=make_selector(),
            objective=objective,
            replays=not uses_pbt(options),
        )
        shipment = TrialPayload(cloudpickle.dumps(job), {} if embedded else put_inputs(plan), _past(ledger))
        note(f"Sweeping {', '.join(space.domains)} in up to {proposer.total} trials, {allotment.workers} at a time.")
        with watch_trials(options, space, ledger, allotment.workers) as show:
            location = run_experiment(
                options,
                ledger,
                proposer=proposer,
                scheduler=build_scheduler(options, space, objective, plan.epochs),
                shipment=shipment,
                allotment=allotment,
                seed=plan.seed,
                show=show,
            )
            for name in [entry.name for entry in ledger.entries.values() if not entry.ended]:
                ledger.end(name)
                show(name)
    return location


def _past(ledger: SweepState) -> dict[str, EarlierAttempt]:
    return {
        name: EarlierAttempt(
            history=ledger.history(name),
            ended=entry.ended,
            error=entry.error,
            files=put_trial(ledger.home / name) if ledger.history(name).epochs and not entry.ended else {},
        )
        for name, entry in ledger.entries.items()
    }


def _conclude(ledger: SweepState, space: SearchSpace, location: str, folder: Path, seed: int) -> TuningResult:
    """Copy the winner's checkpoint into the run folder."""
    summaries = map(ledger.summary, ledger.entries)
    trials = {trial.name: replace(trial, params=space.effective(trial.params)) for trial in summaries}
    winner = ledger.leader()
    remove_checkpoints(location, but_of=winner)
    if winner is None:
        ledger.discard()
        causes = [f"  {trial.name}: {trial.error}" for trial in trials.values()]
        raise AssayError("\n".join([f"Every trial failed, so there is no model. Logs are in {ledger.home}.", *causes]))
    with atomic(folder / LAST) as partial:
        shutil.copyfile(f"{ledger.best_folder(winner)}/{LAST}", partial)
    is_inside = Path(location).is_relative_to(folder.absolute())
    return TuningResult(
        best_params=trials[winner].params,
        trials=list(trials.values()),
        best_trial=winner,
        metric=ledger.objective.name,
        seed=seed,
        seconds=ledger.seconds,
        ray_experiment=os.path.relpath(location, folder) if is_inside else location,
    )

"""One attempt at a sweep as an experiment of Ray Tune, whose every event goes into the sweep's state."""

import random
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import ray
from lightning.pytorch.utilities.seed import isolate_rng
from ray import cloudpickle, tune
from ray.exceptions import RayActorError
from ray.tune.search import BasicVariantGenerator, ConcurrencyLimiter
from ray.tune.stopper import NoopStopper
from rich.text import Text

from assay.core.console import note
from assay.core.errors import AssayError
from assay.core.files.layout import own_files
from assay.core.files.locations import below
from assay.core.overrides import environment
from assay.core.redaction import redact
from assay.core.system.pickling import pickled
from assay.evaluation.selection import Selector
from assay.training.loop.signals import HeldSignals
from assay.training.plan import TrainingPlan
from assay.tuning.display import watch_trials
from assay.tuning.layout import TRIAL
from assay.tuning.options import TuningOptions
from assay.tuning.runtime.ray_internals import hyperband_rungs
from assay.tuning.runtime.session import SharedSession
from assay.tuning.runtime.storage import fresh_storage
from assay.tuning.search.proposer import Proposer
from assay.tuning.search.schedulers import build_scheduler
from assay.tuning.search.searchers import build_searcher
from assay.tuning.search.space import SearchSpace
from assay.tuning.state import SweepState
from assay.tuning.trials.payload import EarlierAttempt, TrialPayload, TrialSpec, put_files, put_inputs
from assay.tuning.trials.resources import TrialResources
from assay.tuning.trials.trial import NAME_KEY, run_trial

KEPT_CHECKPOINTS = 4
TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_INIT": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output writes to stdout at any verbosity
}


class Recorder(tune.Callback):
    def __init__(self, state: SweepState, signals: HeldSignals, show: Callable[[str], None]) -> None:
        self.disk_fault: OSError | None = None
        self._state, self._signals, self._show = state, signals, show

    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        with self._changing(trial) as name:
            self._state.start(name)

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: Any, **info: Any) -> None:
        if result.get("checkpoint_dir_name"):  # a replayed epoch has none
            stored = f"{trial.storage.trial_fs_path}/{result['checkpoint_dir_name']}"
            checkpoint = tune.Checkpoint(stored, trial.storage.storage_filesystem)
            with self._changing(trial) as name:
                self._state.take_checkpoint(name, checkpoint.to_directory)

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        with self._changing(trial) as name:
            self._state.end(name)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        if self._signals.received is None:  # a signal to the whole process group also ends the workers
            with self._changing(trial) as name:
                details = redact(Text.from_ansi(Path(trial.error_file).read_text()).plain)
                self._state.end(name, redact(_cause(trial, details)), details)

    @contextmanager
    def _changing(self, trial: Any) -> Iterator[str]:
        try:
            yield str(trial)
        except OSError as error:  # Ray would bury it in an error of its own, or blame the trial
            self.disk_fault = self.disk_fault or error
        self._show(str(trial))


class _StopWhen(tune.Stopper):
    def __init__(self, condition: Callable[[], object]) -> None:
        self._condition = condition

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return bool(self._condition())

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return NoopStopper, ()  # in Ray's snapshots, from which nothing is restored


def run_experiment(
    plan: TrainingPlan,
    options: TuningOptions,
    space: SearchSpace,
    state: SweepState,
    make_selector: Callable[[], Selector],
    session: SharedSession,
) -> str:
    """Returns where Ray's files are."""
    objective, seed = state.objective, state.memory.seed if state.memory else plan.seed
    proposer = Proposer(options, space, build_searcher(options, space, objective, seed), state, seed)
    if proposer.total < space.grid_size:
        note(f"tuning.num_samples is {proposer.total}, so only part of the grid's {space.grid_size} cells is tried.")
    embedded = session.start(options, lambda: TrialResources.of_machine(plan, options, proposer.total))
    resources = embedded or TrialResources.of_cluster(plan, options, proposer.total, ray.cluster_resources())
    spec = TrialSpec(resources.confine(plan), space, make_selector(), objective, replays=not options.uses_pbt)
    payload = TrialPayload(pickled(spec), {} if embedded else put_inputs(plan), _earlier_attempts(state))
    note(f"Sweeping {', '.join(space.dimensions)} in up to {proposer.total} trials, {resources.workers} at a time.")
    scheduler = build_scheduler(options, space, objective, plan.epochs)
    storage_path, name = fresh_storage(options, state)
    # More trials proposed ahead would keep a model-based searcher from learning. But HyperBand stops none until
    # its first bracket, of one trial for each rung, has been full.
    queue = proposer.total if options.uses_pbt else max(resources.workers, hyperband_rungs(scheduler))
    with watch_trials(options, space, state, resources.workers) as show:
        with HeldSignals() as signals, _tune_runtime(seed, queue):
            recorder = Recorder(state, signals, show)
            tune.run(
                tune.with_parameters(run_trial, payload=payload),
                name=name,
                storage_path=storage_path,
                **_search_arguments(options, proposer, resources),
                scheduler=scheduler,
                stop=_StopWhen(lambda: signals.received or recorder.disk_fault or _out_of_time(options, state)),
                callbacks=[recorder],
                resources_per_trial=resources.request,
                # Under population-based training a trial may still need another's older checkpoint.
                checkpoint_config=tune.CheckpointConfig(None if options.uses_pbt else KEPT_CHECKPOINTS),
                trial_name_creator=_name_of,
                trial_dirname_creator=_name_of,
                reuse_actors=True,
                raise_on_failed_trial=False,
                verbose=0,
            )
            if recorder.disk_fault:
                raise recorder.disk_fault
        for cut_short in [entry.name for entry in state.entries.values() if not entry.ended]:
            state.end(cut_short)
            show(cut_short)
    return below(storage_path, name)


def _earlier_attempts(state: SweepState) -> dict[str, EarlierAttempt]:
    attempts = {}
    for name, entry in state.entries.items():
        folder, history = state.home / name, state.history(name)
        files = put_files(folder, own_files(folder, TRIAL)) if history.epochs and not entry.ended else {}
        attempts[name] = EarlierAttempt(history=history, ended=entry.ended, error=entry.error, files=files)
    return attempts


def _search_arguments(options: TuningOptions, proposer: Proposer, resources: TrialResources) -> dict[str, Any]:
    if options.uses_pbt:  # Ray allows it no searcher but its own random one
        population = proposer.whole_population()
        searcher = BasicVariantGenerator(points_to_evaluate=population)
        return {"search_alg": searcher, "config": population[0], "num_samples": len(population)}
    # The limiter counts paused trials too. Without it, the cores limit how many train.
    searcher = proposer if options.pauses else ConcurrencyLimiter(proposer, resources.workers)
    return {"search_alg": searcher, "num_samples": proposer.total}


def _out_of_time(options: TuningOptions, state: SweepState) -> bool:
    if options.time_budget_s is None or state.seconds < options.time_budget_s:
        return False
    return any(state.summary(name).metric is not None for name in state.entries)


def _name_of(trial: Any) -> str:
    """Ray pickles this by its module and name into every sweep's files, which `result_grid` reads. Keep both."""
    return trial.config[NAME_KEY]


def _cause(trial: Any, details: str) -> str:
    """`trial.get_error()` reads the storage, which Ray's files reach only later."""
    if not trial.pickled_error_file:
        return details.strip().splitlines()[-1]
    error = cloudpickle.loads(Path(trial.pickled_error_file).read_bytes())
    if isinstance(error, RayActorError):
        return "Its process died. If memory ran out, lower tuning.max_concurrent_trials or resource_options.memory."
    cause = error.cause
    if isinstance(cause, AssayError):
        return " ".join(str(cause).split())
    return f"{type(cause).__name__}: {next(iter(str(cause).splitlines()), '')}"


@contextmanager
def _tune_runtime(seed: int, queue: int) -> Iterator[None]:
    """Schedulers draw from the global generators, and Tune leaves a handler of SIGUSR1 behind."""
    settings = TUNE_SETTINGS | {"TUNE_MAX_PENDING_TRIALS_PG": str(queue)}
    with isolate_rng(include_cuda=False), environment(settings):
        random.seed(seed)
        np.random.seed(seed)
        handler = signal.getsignal(signal.SIGUSR1)
        try:
            yield
        finally:
            if signal.getsignal(signal.SIGUSR1) is not handler:
                signal.signal(signal.SIGUSR1, handler)

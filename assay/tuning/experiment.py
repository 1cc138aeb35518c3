"""One attempt at a sweep as an experiment of Ray Tune, whose every event goes into the ledger."""

import os
import random
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from lightning.pytorch.utilities.seed import isolate_rng
from ray import cloudpickle, tune
from ray.exceptions import RayActorError
from ray.tune.schedulers import TrialScheduler
from ray.tune.search import BasicVariantGenerator, ConcurrencyLimiter
from ray.tune.stopper import NoopStopper
from rich.text import Text

from assay.core.errors import AssayError
from assay.core.files.locations import below
from assay.core.redaction import redact
from assay.training.loop.signals import HeldSignals
from assay.tuning.options import TuningOptions
from assay.tuning.runtime.storage import fresh_storage
from assay.tuning.search.proposer import Proposer
from assay.tuning.search.schedulers import pauses, trials_to_queue, uses_pbt
from assay.tuning.state import SweepState
from assay.tuning.trials.payload import TrialPayload
from assay.tuning.trials.resources import TrialResources
from assay.tuning.trials.trial import NAME_KEY, run_trial

KEPT_CHECKPOINTS = 4
TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_INIT": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output writes to stdout at any verbosity
}


class Recorder(tune.Callback):
    def __init__(self, ledger: SweepState, signals: HeldSignals, show: Callable[[str], None]) -> None:
        self.disk_fault: OSError | None = None
        self._ledger, self._signals, self._show = ledger, signals, show

    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        with self._changing(trial) as name:
            self._ledger.start(name)

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: Any, **info: Any) -> None:
        if result.get("checkpoint_dir_name"):  # a replayed epoch has none
            stored = f"{trial.storage.trial_fs_path}/{result['checkpoint_dir_name']}"
            checkpoint = tune.Checkpoint(stored, trial.storage.storage_filesystem)
            with self._changing(trial) as name:
                self._ledger.take_checkpoint(name, checkpoint.to_directory)

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        with self._changing(trial) as name:
            self._ledger.end(name)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        if self._signals.received is None:  # a signal to the whole process group also ends the workers
            with self._changing(trial) as name:
                details = redact(Text.from_ansi(Path(trial.error_file).read_text()).plain)
                self._ledger.end(name, redact(_cause(trial, details)), details)

    @contextmanager
    def _changing(self, trial: Any) -> Iterator[str]:
        try:
            yield str(trial)
        except OSError as error:  # Ray would bury it in an error of its own, or blame the trial
            self.disk_fault = self.disk_fault or error
        self._show(str(trial))


class _StopWhen(tune.Stopper):
    def __init__(self, condition: Callable[[], bool]) -> None:
        self._condition = condition

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._condition()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return NoopStopper, ()  # in Ray's snapshots, from which nothing is restored


def run_experiment(
    options: TuningOptions,
    ledger: SweepState,
    *,
    proposer: Proposer,
    scheduler: TrialScheduler,
    shipment: TrialPayload,
    allotment: TrialResources,
    seed: int,
    show: Callable[[str], None],
) -> str:
    """Returns where Ray's files are. Trials that the time budget cut short are left open in the ledger."""
    storage_path, name = fresh_storage(options, ledger)
    queue = proposer.total if uses_pbt(options) else trials_to_queue(scheduler, allotment.workers)
    with HeldSignals() as signals, _tune_runtime(seed, queue):
        recorder = Recorder(ledger, signals, show)
        tune.run(
            tune.with_parameters(run_trial, shipment=shipment),
            name=name,
            storage_path=storage_path,
            **_search_arguments(options, proposer, allotment),
            scheduler=scheduler,
            stop=_StopWhen(lambda: bool(signals.received or recorder.disk_fault or _out_of_time(options, ledger))),
            callbacks=[recorder],
            resources_per_trial=allotment.request,
            # Under population-based training a trial may still need another's older checkpoint.
            checkpoint_config=tune.CheckpointConfig(num_to_keep=None if uses_pbt(options) else KEPT_CHECKPOINTS),
            trial_name_creator=_name_of,
            trial_dirname_creator=_name_of,
            reuse_actors=True,
            raise_on_failed_trial=False,
            verbose=0,
        )
        if recorder.disk_fault:
            raise recorder.disk_fault
    return below(storage_path, name)


def _search_arguments(options: TuningOptions, proposer: Proposer, allotment: TrialResources) -> dict[str, Any]:
    if uses_pbt(options):  # Ray allows it no searcher but its own random one
        population = proposer.whole_population()
        searcher = BasicVariantGenerator(points_to_evaluate=population)
        return {"search_alg": searcher, "config": population[0], "num_samples": len(population)}
    # The limiter counts paused trials too. Without it, the cores limit how many train.
    searcher = proposer if pauses(options) else ConcurrencyLimiter(proposer, allotment.workers)
    return {"search_alg": searcher, "num_samples": proposer.total}


def _out_of_time(options: TuningOptions, ledger: SweepState) -> bool:
    if options.time_budget_s is None or ledger.seconds < options.time_budget_s:
        return False
    return any(ledger.summary(name).metric is not None for name in ledger.entries)


def _name_of(trial: Any) -> str:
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
    with isolate_rng(include_cuda=False), mock.patch.dict(os.environ, settings):
        random.seed(seed)
        np.random.seed(seed)
        handler = signal.getsignal(signal.SIGUSR1)
        try:
            yield
        finally:
            if signal.getsignal(signal.SIGUSR1) is not handler:
                signal.signal(signal.SIGUSR1, handler)

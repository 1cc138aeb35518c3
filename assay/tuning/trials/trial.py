"""One trial, as it runs on a worker."""

import functools
import math
import os
import shutil
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path

from ray import cloudpickle, tune

from assay.core.errors import AssayError
from assay.data.batches.module import TrainingData
from assay.data.problem import Horizon
from assay.evaluation.metrics import CORRECTED_STATES, METRICS
from assay.training.checkpoint import LAST, Checkpoint, Row
from assay.training.fit import fit
from assay.training.loading import load_data
from assay.training.plan import TrainingPlan
from assay.tuning.objective import EPOCH
from assay.tuning.search.tunables import Params
from assay.tuning.trials.history import HISTORY_FILE, Epoch, TrialHistory
from assay.tuning.trials.payload import EarlierAttempt, TrialPayload, TrialSpec, get_files

NAME_KEY = "trial"
"""The key that carries a new trial's name in Ray's config, beside its params."""
LOG_FILE = "trial.log"
CHECKPOINT_FILES = (LAST, HISTORY_FILE, LOG_FILE)


class WorkerContext:
    """A worker's own copy of the trial spec, with the data that its trials share."""

    def __init__(self, payload: TrialPayload) -> None:
        self.spec: TrialSpec = cloudpickle.loads(payload.spec)
        self._scratch = tempfile.TemporaryDirectory(dir=Path.cwd())  # Ray's folder for the trial, in its session's
        self._data: dict[Horizon, TrainingData] = {}
        local = {
            remote: str(get_files(files, Path(self._scratch.name, str(number))))
            for number, (remote, files) in enumerate(payload.inputs.items())
        }
        plan = self.spec.plan
        self.plan = replace(
            plan,
            setup=replace(plan.setup, log=plan.setup.log.relocated(lambda location: local.get(location, location))),
            warm_start=plan.warm_start and Path(local.get(str(plan.warm_start), plan.warm_start)),
        )

    def data_for(self, plan: TrainingPlan) -> TrainingData:
        horizon = plan.manager.horizon
        if horizon not in self._data:
            self._data = {horizon: load_data(plan)}  # only one at a time fits the trial's memory
        return self._data[horizon]


worker_context = functools.lru_cache(maxsize=1)(WorkerContext)


def trial_name(number: int) -> str:
    return f"trial_{number:03}"


def run_trial(config: Params, payload: TrialPayload) -> None:
    # A stopped trial has two seconds to unwind by default, and fails the next one on its worker if it takes longer.
    os.environ["TUNE_FUNCTION_THREAD_TIMEOUT_S"] = "120"
    worker = worker_context(payload)
    past = payload.past.get(tune.get_context().get_trial_name())
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as scratch:
        folder = Path(scratch)
        if checkpoint := tune.get_checkpoint():
            checkpoint.to_directory(scratch)
        elif past:
            _replay(past, worker.spec)
            if past.ended:
                return
            get_files(past.files, folder)
        params = {path: value for path, value in config.items() if path != NAME_KEY}
        with (folder / LOG_FILE).open("a", buffering=1) as log, redirect_stdout(log), redirect_stderr(log):
            _train(worker, params, folder)


def _replay(past: EarlierAttempt, spec: TrialSpec) -> None:
    """Report the epochs of an earlier attempt without training, which brings the scheduler back to where it was."""
    epochs = past.history.epochs
    for count in range(1, len(epochs) + 1):
        closes = count == len(epochs) and past.ended and not past.error
        if spec.replays or closes:
            tune.report(_result(TrialHistory(epochs[:count]), spec, closes))
    if past.error:
        raise AssayError(past.error)


def _train(worker: WorkerContext, params: Params, folder: Path) -> None:
    spec = worker.spec
    plan = spec.space.config(params).put_into(worker.plan)
    history, began = TrialHistory.of(folder), time.monotonic()
    print(f"From epoch {len(history.epochs) + 1}: {params}")

    def report(number: int, row: Row) -> None:
        nonlocal began
        metrics = {name: row[name] for name in (*METRICS, CORRECTED_STATES) if name in row}
        print(f"Epoch {number}: {metrics}")
        if not math.isfinite(metrics.get(spec.objective.name, math.nan)):
            raise AssayError(f"{spec.objective.name} was {metrics.get(spec.objective.name)} in epoch {number}.")
        history.epochs.append(Epoch(number=number, params=params, metrics=metrics, seconds=time.monotonic() - began))
        history.save(folder / HISTORY_FILE)
        tune.report(_result(history, spec), checkpoint=_checkpoint(folder))
        began = time.monotonic()

    fit(plan, folder, spec.selector, report, data=worker.data_for(plan), metric=spec.objective.name, quiet=True)
    progress = Checkpoint.load(folder)
    if progress.diverged:
        raise AssayError(f"Training diverged in epoch {len(progress.history) + 1}.")


def _result(history: TrialHistory, spec: TrialSpec, closes: bool = False) -> dict[str, object]:
    latest = history.epochs[-1]
    best = history.best(spec.objective) or latest
    return latest.metrics | {
        spec.objective.best_key: best.metrics[spec.objective.name],
        EPOCH: latest.number,
        "done": closes or latest.number >= spec.plan.epochs,
    }


def _checkpoint(folder: Path) -> tune.Checkpoint:
    outgoing = folder / "outgoing"
    for name in CHECKPOINT_FILES:
        (outgoing / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, outgoing / name)
    return tune.Checkpoint.from_directory(outgoing)

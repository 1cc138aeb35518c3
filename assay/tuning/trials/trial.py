"""One trial, as it runs on a worker."""

import math
import os
import shutil
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from ray import tune

from assay.core.errors import AssayError
from assay.evaluation.selection import METRICS
from assay.training.checkpoint import LAST, Checkpoint, Row
from assay.training.fit import fit
from assay.tuning.objective import EPOCH
from assay.tuning.search.tunables import Params
from assay.tuning.trials.history import HISTORY_FILE, Epoch, TrialHistory
from assay.tuning.trials.payload import EarlierAttempt, TrialPayload, TrialSpec, WorkerContext, open_workshop, unpack

NAME_KEY = "trial"
"""The key that carries a new trial's name in Ray's config, beside its params."""
LOG_FILE = "trial.log"
CHECKPOINT_FILES = (LAST, HISTORY_FILE, LOG_FILE)


def trial_name(number: int) -> str:
    return f"trial_{number:03}"


def run_trial(config: Params, shipment: TrialPayload) -> None:
    # A stopped trial has two seconds to unwind by default, and fails the next one on its worker if it takes longer.
    os.environ["TUNE_FUNCTION_THREAD_TIMEOUT_S"] = "120"
    workshop = open_workshop(shipment)
    past = shipment.past.get(tune.get_context().get_trial_name())
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as scratch:
        folder = Path(scratch)
        if checkpoint := tune.get_checkpoint():
            checkpoint.to_directory(scratch)
        elif past:
            _replay(past, workshop.job)
            if past.ended:
                return
            unpack(past.files, folder)
        params = {path: value for path, value in config.items() if path != NAME_KEY}
        with (folder / LOG_FILE).open("a", buffering=1) as log, redirect_stdout(log), redirect_stderr(log):
            _train(workshop, params, folder)


def _replay(past: EarlierAttempt, job: TrialSpec) -> None:
    """Report the epochs of an earlier attempt without training, which brings the scheduler back to where it was."""
    epochs = past.history.epochs
    for count in range(1, len(epochs) + 1):
        closes = count == len(epochs) and past.ended and not past.error
        if job.replays or closes:
            tune.report(_result(TrialHistory(epochs[:count]), job, closes))
    if past.error:
        raise AssayError(past.error)


def _train(workshop: WorkerContext, params: Params, folder: Path) -> None:
    job = workshop.job
    plan = job.space.candidate(params).put_into(workshop.plan)
    history, began = TrialHistory.of(folder), time.monotonic()
    print(f"From epoch {len(history.epochs) + 1}: {params}")

    def report(number: int, row: Row) -> None:
        nonlocal began
        metrics = {name: row[name] for name in METRICS if name in row}
        print(f"Epoch {number}: {metrics}")
        if not math.isfinite(metrics.get(job.objective.name, math.nan)):
            raise AssayError(f"{job.objective.name} was {metrics.get(job.objective.name)} in epoch {number}.")
        history.epochs.append(Epoch(number=number, params=params, metrics=metrics, seconds=time.monotonic() - began))
        history.save(folder / HISTORY_FILE)
        tune.report(_result(history, job), checkpoint=_checkpoint(folder))
        began = time.monotonic()

    fit(plan, folder, job.selector, report, data=workshop.data_for(plan), metric=job.objective.name, quiet=True)
    progress = Checkpoint.load(folder)
    if progress.diverged:
        raise AssayError(f"Training diverged in epoch {len(progress.history) + 1}.")


def _result(history: TrialHistory, job: TrialSpec, closes: bool = False) -> dict[str, object]:
    latest = history.epochs[-1]
    best = history.best(job.objective) or latest
    return latest.metrics | {
        job.objective.best_key: best.metrics[job.objective.name],
        EPOCH: latest.number,
        "done": closes or latest.number >= job.plan.epochs,
    }


def _checkpoint(folder: Path) -> tune.Checkpoint:
    outgoing = folder / "outgoing"
    for name in CHECKPOINT_FILES:
        (outgoing / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, outgoing / name)
    return tune.Checkpoint.from_directory(outgoing)

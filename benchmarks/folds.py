"""What five folds cost: their trainings in step and one after another, and whole runs beside one with a test split."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pyarrow.parquet as pq

from assay.core.config.yaml_file import write_config_file
from assay.data.batches.options import ReaderOptions
from assay.model_managers import ContextualBandit, DiscreteDQN
from assay.simulators import Offers
from assay.training import together
from benchmarks.training import plan_of, random_setup

FOLDS = 5
SPLITS = {"A test split": {}, "`folds`": {"folds": {"outer": FOLDS}}, "`cross_fit`": {"cross_fit": {"folds": FOLDS}}}


def training_seconds(plan, most_work):
    """Of the epochs after the first, which also loads and captures."""
    times = []

    class Clock:
        def score(self, policy):
            times.append(time.process_time())
            return {}

    with tempfile.TemporaryDirectory() as scratch, mock.patch.object(together, "MOST_WORK_TO_STACK", most_work):
        jobs = [together.Job(plan, Path(scratch, str(fold)), Clock) for fold in range(FOLDS)]
        together.fit_together(jobs)
    if most_work:
        return times[-1] - times[FOLDS - 1]
    return sum(times[first + plan.epochs - 1] - times[first] for first in range(0, len(times), plan.epochs))


def compare_trainings(scratch, updates):
    print("| Manager | Batch | One after another | In step | Times as fast |\n|---|---:|---:|---:|---:|")
    setup = random_setup("discrete", scratch / "log")
    for manager in (ContextualBandit, DiscreteDQN):
        for size in (128, 256, 512):
            plan = plan_of(manager, setup, epochs=2, updates_per_epoch=updates)
            plan = replace(plan, reader_options=ReaderOptions(minibatch_size=size))
            apart, stacked = training_seconds(plan, 0), training_seconds(plan, float("inf"))
            print(
                f"| `{manager.__name__}` | {size} | {apart:.2f} | {stacked:.2f} | {apart / stacked:.2f} |", flush=True
            )


def run_seconds(config, folder):
    """The CPU time of a new process on one thread, and of its children."""
    folder.mkdir()
    write_config_file(folder / "job.yaml", config | {"resource_options": {"cpu": 1, "gpu": 0}})
    command = [sys.executable, "-m", "assay", "run", folder / "job.yaml", "--out", folder / "run"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_runs(scratch, rows):
    print(f"| {rows:,} rows of `Offers` with | Seconds | Times the first |\n|---|---:|---:|")
    pq.write_table(Offers().log(rows), scratch / "log.parquet")
    config, seconds = Offers().config(scratch / "log.parquet"), []
    for name, split in SPLITS.items():
        spec = config["input_table_spec"] | split
        seconds.append(run_seconds(config | {"input_table_spec": spec}, scratch / str(len(seconds))))
        print(f"| {name} | {seconds[-1]:.1f} | {seconds[-1] / seconds[0]:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["trainings", "runs"])
    parser.add_argument("--updates", type=int, default=250, help="that are timed, of each fold")
    parser.add_argument("--rows", type=int, default=10_000, help="in the whole runs' log")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only != "runs":
            compare_trainings(Path(scratch), arguments.updates)
        if arguments.only != "trainings":
            compare_runs(Path(scratch), arguments.rows)


if __name__ == "__main__":
    main()

"""The share of a training's CPU time that goes to telemetry, with a manager's defaults on one thread.

Two whole runs differ by more than that share, so this times the updates and the checkpoints within one run, and counts
all else as telemetry: losses on the eval split, action shares, both curve files, the monitor's thread and the bar.
The value estimate is left out. It chooses the epoch, and benchmarks/whole_run.py covers it.
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from assay.model_managers import IQL, ContextualBandit, DiscreteDQN
from assay.nets.learner import Learner
from assay.training.checkpoint import Checkpoint
from assay.training.fit import fit
from benchmarks.training import plan_of, random_setup

PARTS = {"updates": (Learner, ["learn"]), "checkpoints": (Checkpoint, ["capture", "save", "save_best"])}


def timed(method, seconds, part):
    def call(*arguments):
        began = time.thread_time()
        method(*arguments)
        seconds[part] += time.thread_time() - began

    return call


def epoch_seconds(plan):
    """CPU seconds of an epoch by part. The first epoch warms up."""
    seconds, ends = Counter(), []

    def note_end(*_):
        ends.append(seconds + Counter(all=time.process_time()))

    with ExitStack() as stack:
        for part, (owner, names) in PARTS.items():
            for name in names:
                stack.enter_context(mock.patch.object(owner, name, timed(getattr(owner, name), seconds, part)))
        fit(plan, Path(stack.enter_context(tempfile.TemporaryDirectory())), None, note_end)
    return {part: total / (len(ends) - 1) for part, total in (ends[-1] - ends[0]).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, help="at least 2; the default is the manager's")
    epochs = parser.parse_args().epochs
    rows = ["| Manager | Epoch, ms | Updates | Checkpoints | Telemetry |", "|---|---:|---:|---:|---:|"]
    for manager in (DiscreteDQN, IQL, ContextualBandit):
        with tempfile.TemporaryDirectory() as scratch:
            setup = random_setup(manager.action_kinds[0], Path(scratch))
            seconds = epoch_seconds(plan_of(manager, setup, epochs=epochs))
        shares = [seconds[part] / seconds["all"] for part in PARTS]
        cells = " | ".join(f"{share:.1%}" for share in [*shares, 1 - sum(shares)])
        rows.append(f"| {manager.__name__} | {1000 * seconds['all']:,.0f} | {cells} |")
    print("\n".join(rows))


if __name__ == "__main__":
    main()

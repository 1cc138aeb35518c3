"""`python -m assay.training.worker RUN_FOLDER DEVICE`: one more process for a data-parallel training."""

import argparse
import os
import sys
import threading
from pathlib import Path

from assay.core.console import note
from assay.core.errors import AssayError
from assay.training.loading import BatchStream, load_data, ready_learner
from assay.training.process_group import join_group
from assay.training.runtime import training_runtime


def work(folder: Path, device_index: int) -> None:
    with join_group(folder) as group:
        plan, checkpoint = group.broadcast()
        data = load_data(plan, group.rank, device_index)
        with training_runtime(plan, data.device):
            learner, feed = ready_learner(plan, data, checkpoint, group.average), BatchStream(plan, data, checkpoint)
            while updates := group.next_step():
                learner.learn(feed.take(updates))
                group.end_step(learner.train_losses)


def _exit_at_end_of_input() -> None:
    """A worker whose leader was killed before they met would wait on, and then upset the resumed run's group."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_folder", type=Path)
    parser.add_argument("device", type=int, help="this process's number on its node, and so its GPU's")
    parser.add_argument("--until-eof", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.until_eof:
        threading.Thread(target=_exit_at_end_of_input, daemon=True).start()
    try:
        work(arguments.run_folder, arguments.device)
    except AssayError as error:
        note(f"A training worker stopped: {error}")
        sys.exit(error.exit_status)

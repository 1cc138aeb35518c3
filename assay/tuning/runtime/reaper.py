"""Ends the processes of an embedded Ray once their driver is done with them, or is dead.

Ray's own shutdown doesn't wait for workers, and its agents outlive a killed driver by a minute. This file runs as a
script, so that it starts in a moment: `python reaper.py FOLDER PID...`, with a pipe from the driver as its input.
"""

import select
import shutil
import sys
import time
from contextlib import suppress

import psutil

_SECONDS_BETWEEN_LOOKS = 1.0
_PATIENCE_SECONDS = 10.0


def watch(roots: list[int]) -> set[psutil.Process]:
    """Until the input speaks or closes. Descendants are noted on the way, since an orphan can't be traced."""
    family: set[psutil.Process] = set()
    for root in roots:
        with suppress(psutil.NoSuchProcess):
            family.add(psutil.Process(root))
    ancestors, seconds = list(family), 0.0
    while True:
        is_over = select.select([sys.stdin], [], [], seconds)[0]
        for ancestor in ancestors:
            with suppress(psutil.NoSuchProcess):
                family.update(ancestor.children(recursive=True))
        if is_over:
            return family
        seconds = _SECONDS_BETWEEN_LOOKS


def end(family: set[psutil.Process]) -> None:
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for process in family:
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)


if __name__ == "__main__":
    end(watch([int(pid) for pid in sys.argv[2:]]))
    shutil.rmtree(sys.argv[1], ignore_errors=True)

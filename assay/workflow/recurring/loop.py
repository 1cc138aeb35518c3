"""Ticking for as long as the process lives."""

import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NoReturn

from assay.core.console import note
from assay.registry.clock import now
from assay.registry.damage import Damaged
from assay.reporting.versions import time_text
from assay.workflow.recurring.job import RecurringJob
from assay.workflow.recurring.webhook import resolve_address

RETRY_AFTER = timedelta(minutes=15)
LONGEST_SLEEP_SECONDS = 60


def keep_ticking(job: RecurringJob, tick_arguments: Sequence[str]) -> NoReturn:
    """Each tick has a process of its own, so that even a crash, or a kill for lack of memory, ends only that tick."""
    resolve_address(job.options.webhook)  # no tick could mend a variable that is missing here
    job.claim_folders()
    while True:
        period = job.timetable.latest(now())
        tick_in_subprocess(tick_arguments)
        record, wake = None, job.timetable.next_after(period)
        with suppress(Damaged):  # the tick has said so
            record = job.history.find(period)
        if not (record and record.settled and (record.posted or job.options.webhook is None)):
            wake = min(wake, now() + RETRY_AFTER)
        note(f"The next tick is at {time_text(wake)}.")
        sleep_until(wake)


def tick_in_subprocess(arguments: Sequence[str]) -> None:
    command = [sys.executable, "-P", "-m", "assay", "tick", *arguments]  # -P: import nothing from the user's folder
    # In a session of its own it hears of Ctrl-C once, from here, and so has time to save.
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            process.wait()
        finally:
            process.terminate()
            process.wait()
    if process.returncode < 0:
        note(f"The tick was killed by signal {-process.returncode}.")


def sleep_until(wake: datetime) -> None:
    """In short spells, since the machine may be suspended or have its clock set."""
    while (seconds := (wake - now()).total_seconds()) > 0:
        time.sleep(min(seconds, LONGEST_SLEEP_SECONDS))

"""The count of candidates that have tried to replace a version, and the error budget that they share.

A verdict at 95% lets a candidate with no lift through once in 40, so a try every night would soon succeed. The k-th
attempt within `MEMORY` may spend 2 / (k (k + 1)) of one verdict's error. These shares sum to less than 2, so all the
attempts of any such span together err with a chance below 1 - confidence, however their data overlap.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from assay.core.records import Record, long_list_of
from assay.registry.damage import Damaged, read_record

ATTEMPTS_FILE = "attempts.json"
MEMORY = timedelta(days=90)


@dataclass(frozen=True, kw_only=True)
class Attempt(Record):
    workflow_id: str
    rival: int | None
    """The version that was live. None where the logging policy was all there was to beat."""
    time: str
    number: int


@dataclass(frozen=True)
class Attempts(Record):
    attempts: list[Attempt] = field(default_factory=list, metadata=long_list_of(Attempt))


def count_attempt(folder: Path, workflow_id: str, rival: int | None, time: datetime) -> int:
    """This run's place, from 1, among the recent attempts on `rival`. A resumed run keeps its place.

    The count is kept in `folder`, which the caller holds.
    """
    stored = _stored(folder)
    on_rival = [attempt for attempt in stored if attempt.rival == rival]
    for attempt in on_rival:
        if attempt.workflow_id == workflow_id:
            return attempt.number
    number = 1 + sum(abs(time - datetime.fromisoformat(attempt.time)) < MEMORY for attempt in on_rival)
    attempt = Attempt(workflow_id=workflow_id, rival=rival, time=time.isoformat(), number=number)
    Attempts([*stored, attempt]).save(folder / ATTEMPTS_FILE)
    return number


def merge_attempts(folder: Path, copy: Path) -> None:
    """Add to the count in `folder` what only that in `copy` has."""
    own, others = _stored(folder), _stored(copy)
    known = {(attempt.workflow_id, attempt.rival) for attempt in own}
    if further := [attempt for attempt in others if (attempt.workflow_id, attempt.rival) not in known]:
        Attempts([*own, *further]).save(folder / ATTEMPTS_FILE)


def _stored(folder: Path) -> list[Attempt]:
    path = folder / ATTEMPTS_FILE
    try:
        return read_record(Attempts, path).attempts if path.exists() else []
    except Damaged as error:
        raise Damaged(f"{error} Or remove it, which starts the count of attempts anew.") from None


def error_share(attempt_number: int) -> float:
    return 2 / (attempt_number * (attempt_number + 1))

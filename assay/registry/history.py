"""What became of each period of a recurring job."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self

from assay.core.console import warn
from assay.core.errors import DataError
from assay.core.files.locks import FolderLock
from assay.core.records import Record
from assay.core.redaction import redact
from assay.registry.damage import Damaged, read_record, reading
from assay.registry.health import Promise, VersionHealth

PeriodOutcome = Literal["published", "refused", "skipped", "failed", "unfinished"]

PERIOD_NAMES = f"{'[0-9]' * 8}T{'[0-9]' * 4}Z"
"""The pattern of every `period_name`."""


@dataclass(frozen=True, kw_only=True)
class PeriodRecord(Record):
    period: str
    outcome: PeriodOutcome
    reason: str
    exit_status: int = 0
    run_folder: str | None = None
    version: int | None = None
    rows: int | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    """Rows of the table that the run didn't use, by reason."""
    promise: Promise | None = None
    health: VersionHealth | None = None
    """Of the version that was live when the period's tick began. Its promise is the one above."""
    warnings: list[str] = field(default_factory=list)
    posted: bool = False
    """Whether the webhook has taken it."""

    @classmethod
    def load(cls, path: Path) -> Self:
        with reading(path):
            record = read_record(cls, path)
            if datetime.fromisoformat(record.period).tzinfo is None:
                raise ValueError(record.period)
            return record.redacted()

    def redacted(self) -> Self:
        """The reason may quote any library's error, and with it an address and its password."""
        return replace(self, reason=redact(self.reason))

    @property
    def settled(self) -> bool:
        """A verdict is final. A period that failed, or had too little data, may be tried again."""
        return self.outcome in ("published", "refused")


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def records(self) -> list[PeriodRecord]:
        """Oldest first."""
        return list(filter(None, map(_read, sorted(self.folder.glob(f"{PERIOD_NAMES}.json")))))

    def find(self, period: datetime) -> PeriodRecord | None:
        path = self._path(period)
        return PeriodRecord.load(path) if path.exists() else None

    def last_before(self, period: datetime) -> PeriodRecord | None:
        earlier = [path for path in self.folder.glob(f"{PERIOD_NAMES}.json") if path < self._path(period)]
        with suppress(DataError, OSError):  # nothing rests on it, so it must not stop a later period
            return PeriodRecord.load(max(earlier)) if earlier else None
        return None

    def store(self, record: PeriodRecord) -> None:
        record.save(self._path(datetime.fromisoformat(record.period)))

    def harm(self, version: int) -> VersionHealth | None:
        """The last alarm about that version."""
        path = self._harm_path(version)
        with suppress(Damaged):  # it must not stop the next alarm
            return read_record(VersionHealth, path) if path.exists() else None
        return None

    def store_harm(self, health: VersionHealth) -> None:
        assert health.version is not None
        health.save(self._harm_path(health.version))

    def _harm_path(self, version: int) -> Path:
        return self.folder / f"harm-{version}.json"

    @contextmanager
    def claim(self) -> Iterator[bool]:
        """Yield whether this is the only process at work on the job. The claim of one that dies ends by itself."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FolderLock(self.folder, always_leased=True).held(wait=False) as is_ours:
            yield is_ours

    def _path(self, period: datetime) -> Path:
        return self.folder / f"{period_name(period)}.json"


def _read(path: Path) -> PeriodRecord | None:
    try:
        return PeriodRecord.load(path)
    except Damaged:
        warn(f"{path} is left out, since it is damaged.")
        return None


def period_name(period: datetime) -> str:
    """A file name that sorts as the periods do, and is the same in every time zone."""
    return f"{period.astimezone(UTC):%Y%m%dT%H%MZ}"

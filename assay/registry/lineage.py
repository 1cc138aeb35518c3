"""`lineage.json`: what went into a version beside its config, which is all that training it again takes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from assay.core.files.run_files import RUN_FILE, SETUP_FILE
from assay.core.records import Record, read_document

LINEAGE_FILE = "lineage.json"


@dataclass(frozen=True, kw_only=True)
class Origin(Record):
    """What a run began with."""

    window_start: str | None = None
    window_end: str | None = None
    """None where it read the whole table."""
    git_revision: str | None = None
    """Of the repository that holds the config file or, without one, the working directory."""
    git_is_dirty: bool = False
    """Files that git tracks differed from that revision."""
    machine: dict[str, str] = field(default_factory=dict)
    warm_start_checksum: str | None = None
    """The SHA-256 of the weights that it started from, by which they are found wherever they have moved."""
    live_version: str | None = None
    """The folder of the version that was live."""
    epochs: list[int] = field(default_factory=list)
    """As it began, and after each resume that added some."""


@dataclass(frozen=True, kw_only=True)
class Lineage(Record):
    origin: Origin
    libraries: dict[str, str]
    sources: dict[str, int]
    """The rows inside the window, by file or, for a table that has no files, by its name."""
    latest_time: float | None
    """Of those rows, in seconds since 1970, where they have a timestamp."""
    fingerprint: str

    @classmethod
    def of_run(cls, folder: Path) -> Self | None:
        """None for a run that began before this was recorded."""
        run = read_document(folder / RUN_FILE) if (folder / RUN_FILE).exists() else {}
        if not run.get("origin"):
            return None
        log = read_document(folder / SETUP_FILE)["log"]
        return cls(
            origin=Origin.from_dict(run["origin"]),
            libraries=run["versions"],
            sources=log.get("sources", {}),
            latest_time=log.get("latest_time"),
            fingerprint=log["fingerprint"],
        )

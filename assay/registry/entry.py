"""What lists and searches read of each version. Decoding whole records takes seconds for thousands of them."""

from dataclasses import MISSING, dataclass, fields
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from assay.core.config.base import default_of
from assay.core.files.run_files import DEFAULT_MODEL
from assay.core.results.evaluation import Interval
from assay.registry.damage import parse_document, reading
from assay.registry.version import Version, publication_key

_FIELDS = [each for each in fields(Version) if each.name != "folder"]
_DEFAULTS: dict[str, Any] = {each.name: default_of(each) for each in _FIELDS if default_of(each) is not MISSING}


@dataclass(frozen=True, kw_only=True)
class VersionEntry:
    """Its fields are those of `Version`."""

    version: int
    created: datetime
    parent: int | None
    period: datetime | None
    publication_key: str
    value: Interval | None
    lift: Interval | None
    baseline_lift: Interval | None
    record: dict[str, Any]
    """All of it, in plain values."""

    @classmethod
    def load(cls, path: Path) -> Self:
        with reading(path):
            stored = _DEFAULTS | parse_document(path.read_bytes(), path)
            record = {each.name: stored[each.name] for each in _FIELDS}
            policy_checksum = record["checksums"][record["modules"][DEFAULT_MODEL]]
            intervals = {name: _interval(record[name]) for name in ("value", "lift", "baseline_lift")}
            return cls(
                version=record["version"],
                created=datetime.fromisoformat(record["created"]),
                parent=record["parent"],
                period=datetime.fromisoformat(record["period"]) if record["period"] else None,
                publication_key=publication_key(record["workflow_id"], policy_checksum),
                record=record | {name: each and vars(each) for name, each in intervals.items()},
                **intervals,
            )


def _interval(stored: dict[str, float] | None) -> Interval | None:
    return Interval(stored["value"], stored["lower"], stored["upper"]) if stored else None

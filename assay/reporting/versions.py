"""A registry and a recurring job's history, for a person and as JSON."""

import json
from collections.abc import Container, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from assay.core.records import FORMAT_VERSION
from assay.core.wording import counted
from assay.registry.damage import Damaged
from assay.registry.history import PeriodRecord
from assay.registry.journal import Journal
from assay.registry.lineage import Lineage
from assay.registry.registry import Registry
from assay.registry.version import Version
from assay.reporting.columns import aligned
from assay.reporting.health import interval_text, promise_text, status_lines

_MOST_SOURCES = 4
_OVER_BASELINE = "Lift over its baseline"


def list_document(registry: Registry) -> dict[str, Any]:
    entries, journal = registry.entries(), registry.journal()
    versions = [{**entry.record, "status": journal.status(entry.version)} for entry in entries.values()]
    return {
        "format_version": FORMAT_VERSION,
        "name": registry.name,
        "live": registry.live_number(),
        "versions": versions,
        "unreadable": _unreadable(registry, entries),
    }


def list_text(registry: Registry) -> str:
    entries, journal, live = registry.entries(), registry.journal(), registry.live()
    if not registry.numbers():
        return f"Nothing has been published to {registry.folder}."
    has_baseline = any(version.baseline_lift for version in entries.values())
    rows = [
        (
            str(version.version),
            _words(journal.status(version.version)),
            time_text(version.created),
            time_text(version.period) if version.period else "-",
            interval_text(version.value),
            *[interval_text(version.baseline_lift)] * has_baseline,
            interval_text(version.lift),
        )
        for version in entries.values()
    ]
    lifts = [*[_OVER_BASELINE] * has_baseline, "Lift over its log"]
    table = aligned(("Version", "Status", "Published", "Period", "Value", *lifts), rows)
    where = f"The live policy is {registry.live_path / live.policy_path.name}" if live else "No version is live."
    damaged = _unreadable(registry, entries)
    left_out = "".join(f"Version {number} is left out: its record is damaged.\n" for number in damaged)
    return f"{table}\n\n{left_out}{where}"


def _unreadable(registry: Registry, readable: Container[int]) -> list[int]:
    return [number for number in registry.numbers() if number not in readable]


def version_document(registry: Registry, number: int) -> dict[str, Any]:
    version = registry.version(number)
    journal = registry.journal()
    return version.to_document() | {
        "status": journal.status(number),
        "path": str(version.folder),
        "damaged": version.damaged_files(),
        "lineage": lineage.to_dict() if (lineage := _lineage(version)) else None,
        "changes": [change.to_dict() for change in journal.changes if change.version == number],
    }


def version_text(registry: Registry, number: int) -> str:
    version, journal = registry.version(number), registry.journal()
    damaged = version.damaged_files()
    facts = [
        ("Folder", str(version.folder)),
        ("Files", ", ".join(sorted(version.checksums))),
        ("Checksums", f"FAIL for {', '.join(damaged)}" if damaged else "all hold"),
        ("Value", interval_text(version.value)),
        *([(_OVER_BASELINE, interval_text(version.baseline_lift))] if version.baseline_lift else ()),
        ("Lift over its log", interval_text(version.lift)),
        ("Parent", f"version {version.parent}" if version.parent else "-"),
        ("Period", _time(version.period)),
        ("Run", version.workflow_id),
        ("Data fingerprint", version.data_fingerprint or "-"),
        *(_lineage_facts(lineage) if (lineage := _lineage(version)) else ()),
    ]
    title = (f"Version {number} of {registry.name}", _words(journal.status(number)))
    settings = [(tag, keys) for each in version.validators for tag, keys in each.items() if keys]
    verdict = [
        *(f"{check.name}: {check.reason}" for check in version.checks),
        *(f"Settings of {tag}: {json.dumps(keys)}" for tag, keys in settings),
        *(f"An earlier verdict refused it. {check.name}: {check.reason}" for check in version.earlier_refusals),
    ]
    changes = Journal([change for change in journal.changes if change.version == number])
    return "\n\n".join([aligned(title, facts), "\n".join(verdict), log_text(changes)])


def _lineage(version: Version) -> Lineage | None:
    with suppress(Damaged):  # its checksum says so
        return version.lineage()
    return None


def _lineage_facts(lineage: Lineage) -> list[tuple[str, str]]:
    origin, sources = lineage.origin, [f"{name} ({counted(rows, 'row')})" for name, rows in lineage.sources.items()]
    if len(sources) > _MOST_SOURCES:
        sources[1:-1] = [f"{len(sources) - 2:,} more, which --json lists"]
    start = _time(origin.window_start) if origin.window_start else "the start"
    return [
        ("Sources", ", ".join(sources) or "-"),
        ("Window", f"from {start} to {_time(origin.window_end)}" if origin.window_end else "the whole table"),
        ("Git revision", (origin.git_revision or "-") + ", with uncommitted changes" * origin.git_is_dirty),
        ("Libraries", ", ".join(f"{name} {version}" for name, version in lineage.libraries.items())),
        ("Machine", ", ".join(f"{name}: {value}" for name, value in origin.machine.items())),
    ]


def log_text(journal: Journal) -> str:
    rows = [
        (_time(change.time), change.who, f"{_words(change.action)} version {change.version}", change.reason)
        for change in journal.changes
    ]
    return aligned(("When", "Who", "What", "Why"), rows) if rows else "Nothing has been published."


def history_document(records: Sequence[PeriodRecord]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "periods": [record.to_dict() for record in records]}


def history_text(records: Sequence[PeriodRecord]) -> str:
    return "\n".join(map(period_text, records)) or "No period has run. `assay tick` runs the one that is due."


def period_text(record: PeriodRecord) -> str:
    details = record.reason.splitlines()
    if record.rows is not None:
        left_out = ", ".join(f"{count:,} {reason}" for reason, count in record.left_out.items())
        details.append(f"It read {record.rows:,} rows" + (f", and left out {left_out}." if left_out else "."))
    if record.health and record.health.harm:
        details += status_lines(record.health)
    if record.promise:
        details.append(promise_text(record.promise))
    details += [f"Warning: {warning}" for warning in record.warnings]
    return f"Period {_time(record.period)}: {record.outcome}" + "".join(f"\n  {line}" for line in details)


def time_text(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M %Z}"


def _time(stored: str | None) -> str:
    return time_text(datetime.fromisoformat(stored)) if stored else "-"


def _words(name: str) -> str:
    return name.replace("_", " ")

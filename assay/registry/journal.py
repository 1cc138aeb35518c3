"""The log of who changed what in a registry, and what follows from it."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from assay.core.records import Record, long_list_of
from assay.registry.clock import now
from assay.registry.damage import parse_document, reading
from assay.registry.entry import VersionEntry

Action = Literal["published", "promoted", "rolled_back_to", "retired", "removed"]
Status = Literal["live", "held", "replaced", "rolled_back", "retired"]

JOURNAL_FILE = "log.json"
PASSED = "it passed validation"
"""The reason of a promotion that no person made."""

_UNLOGGED = "found afterwards: done by hand, or by a process that was killed"
_FROM_LINEAGE = "the log was lost: inferred from the versions"
_ASSUMED = "the log was lost: assumed, so that it doesn't come back by itself"


@dataclass(frozen=True, kw_only=True)
class Change(Record):
    time: str
    who: str
    action: Action
    version: int
    reason: str = ""
    publication_key: str | None = None
    unfinished: bool = False
    """Of a switch: some publisher has yet to follow it."""
    damaged: list[int] = field(default_factory=list)
    """Of a withdrawal: those of the versions that it left which were damaged by then."""

    @property
    def withdraws(self) -> bool:
        return self.action in ("rolled_back_to", "retired")


@dataclass(frozen=True)
class Journal(Record):
    changes: list[Change] = field(default_factory=list, metadata=long_list_of(Change))

    @classmethod
    def load(cls, path: Path) -> "Journal":
        with reading(path):
            return _parsed(path.read_bytes(), path)

    def versions(self, action: Action) -> list[int]:
        """The versions that were the object of this action, in the order of events."""
        return [change.version for change in self.changes if change.action == action]

    def publication_keys(self) -> set[str]:
        return {change.publication_key for change in self.changes if change.publication_key}

    def published_as(self, publication_key: str) -> int | None:
        numbers = (change.version for change in self.changes if change.publication_key == publication_key)
        return max(numbers, default=None)

    def key_of(self, version: int | None) -> str | None:
        keys = (change.publication_key for change in self.changes if change.version == version)
        return next(filter(None, keys), None)

    def last_switch(self) -> Change | None:
        return next((each for each in reversed(self.changes) if each.action == "promoted" or each.withdraws), None)

    def last_withdrawal(self) -> Change | None:
        return next((each for each in reversed(self.changes) if each.withdraws), None)

    def retired(self) -> int | None:
        """The version whose retirement has left none live, if that is how things stand."""
        last = self.last_switch()
        return last.version if last and last.action == "retired" else None

    def followed(self) -> "Journal":
        """As it is once every publisher has followed."""
        return Journal([replace(change, unfinished=False) for change in self.changes])

    def continues(self, other: "Journal") -> bool:
        """Whether it begins with all that the other holds."""
        own, others = (
            [(each.action, each.version, each.publication_key) for each in log.changes] for log in (self, other)
        )
        return own[: len(others)] == others

    def succession(self) -> list[int]:
        """The live version last, and before it those that one rollback after another would go back to."""
        line: list[int] = []
        for change in self.changes:
            if change.action == "promoted":
                line.append(change.version)
            elif change.action == "retired":  # whoever retires one wants none of those before it either
                line = []
            elif change.action == "rolled_back_to" and change.version not in line:  # as in a mirror that missed it
                line = [*(version for version in line if version != line[-1]), change.version]
            elif change.action == "rolled_back_to":
                withdrawn = set(itertools.takewhile(change.version.__ne__, reversed(line)))
                line = [version for version in line if version not in withdrawn]
        return line

    def status(self, version: int) -> Status:
        return self._statuses.get(version, "held")

    def is_withdrawn(self, version: int) -> bool:
        return self.status(version) in ("rolled_back", "retired")

    @functools.cached_property
    def _statuses(self) -> dict[int, Status]:
        statuses: dict[int, Status] = {}
        start = 0
        for stop, change in enumerate(self.changes):
            if change.action == "retired":
                statuses |= Journal(self.changes[start:stop])._statuses | {change.version: "retired"}
                start = stop + 1
        since = Journal(self.changes[start:])
        line = since.succession()
        statuses.update(dict.fromkeys(since.versions("promoted"), "rolled_back"))
        statuses.update(dict.fromkeys(line, "replaced"))
        statuses.update(dict.fromkeys(line[-1:], "live"))
        return statuses


@functools.lru_cache(maxsize=4)
def _parsed(content: bytes, path: Path) -> Journal:
    """A command asks for the log many times. It is read anew each time, since another process may have written."""
    return Journal.from_dict(parse_document(content, path))


def caught_up(
    journal: Journal, unlogged: Sequence[int], versions: Mapping[int, VersionEntry], live: int | None
) -> Journal:
    """The log with what it lacks, read from the versions and the link."""
    changes = [*journal.changes, *(_publication(number, versions, _UNLOGGED) for number in unlogged)]
    line = journal.succession()
    if live is not None and [live] != line[-1:]:
        changes.append(_found("rolled_back_to" if live in line else "promoted", live, _UNLOGGED))
    return Journal(changes)


def rebuilt(numbers: Sequence[int], versions: Mapping[int, VersionEntry], live: int | None) -> Journal:
    """The live version's ancestors were live before it. Any other may have been rolled back, so counts as that."""
    changes = [_publication(number, versions, _FROM_LINEAGE) for number in numbers]
    if live is None:
        return Journal(changes)
    line = [live]
    while line[0] in versions and (parent := versions[line[0]].parent) is not None and parent not in line:
        line.insert(0, parent)
    changes += [_found("promoted", number, _FROM_LINEAGE) for number in line]
    if others := sorted(set(numbers) - set(line)):
        changes += [
            *(_found("promoted", number, _ASSUMED) for number in others),
            _found("rolled_back_to", live, _ASSUMED),
        ]
    return Journal(changes)


def _publication(number: int, versions: Mapping[int, VersionEntry], reason: str) -> Change:
    return _found("published", number, reason, versions[number].publication_key if number in versions else None)


def _found(action: Action, number: int, reason: str, key: str | None = None) -> Change:
    time = now().isoformat()
    return Change(time=time, who="unknown", action=action, version=number, reason=reason, publication_key=key)

"""The log of who changed what in a registry, and what follows from it."""

import itertools
import socket
from dataclasses import dataclass, field
from typing import Literal

import psutil

from assay.core.records import Record

Action = Literal["published", "promoted", "rolled_back_to", "removed"]
Status = Literal["live", "held", "replaced", "rolled_back"]


@dataclass(frozen=True, kw_only=True)
class Change(Record):
    time: str
    who: str
    action: Action
    version: int
    reason: str = ""
    publication_key: str | None = None
    unfinished: bool = False
    """Of a rollback: some mirror has yet to follow it."""
    damaged: list[int] = field(default_factory=list)
    """Of a rollback: those of the versions that it left which were damaged by then."""


@dataclass(frozen=True)
class Journal(Record):
    changes: list[Change] = field(default_factory=list)

    def versions(self, *actions: Action) -> list[int]:
        """The versions that were the object of these actions, in the order of events."""
        return [change.version for change in self.changes if change.action in actions]

    def publication_keys(self) -> set[str]:
        return {change.publication_key for change in self.changes if change.publication_key}

    def published_as(self, publication_key: str) -> int | None:
        numbers = (change.version for change in self.changes if change.publication_key == publication_key)
        return max(numbers, default=None)

    def last_switch(self) -> Change | None:
        return next((each for each in reversed(self.changes) if each.action in ("promoted", "rolled_back_to")), None)

    def succession(self) -> list[int]:
        """The live version last, and before it those that one rollback after another would go back to."""
        line: list[int] = []
        for change in self.changes:
            if change.action == "promoted":
                line.append(change.version)
            elif change.action == "rolled_back_to" and change.version not in line:  # as in a mirror that missed it
                line = [*(version for version in line if version != line[-1]), change.version]
            elif change.action == "rolled_back_to":
                withdrawn = set(itertools.takewhile(change.version.__ne__, reversed(line)))
                line = [version for version in line if version not in withdrawn]
        return line

    def status(self, version: int) -> Status:
        line = self.succession()
        if version in line:
            return "live" if version == line[-1] else "replaced"
        return "rolled_back" if version in self.versions("promoted") else "held"


def current_user() -> str:
    # Unlike getpass, psutil copes with a container's user that has no name.
    return f"{psutil.Process().username()}@{socket.gethostname()}"

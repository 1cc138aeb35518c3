"""A model's numbered versions and the pointer to the live one.

Readers need no lock: a version's folder and the `live` link each appear by one rename. Writers take the lock, act
first and log second, so the link is the truth, and what a killed writer left unlogged is logged by the next.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from assay.core.console import warn
from assay.core.errors import ConfigError, DataError
from assay.core.files import PARTIAL_PREFIX, atomic, remove
from assay.core.run_files import VERSION_FILE
from assay.registry.clock import now
from assay.registry.journal import Action, Change, Journal, Status, current_user
from assay.registry.version import Version, publication_key, write_version

if TYPE_CHECKING:
    from assay.training.output import RLTrainingOutput


def check_model_name(name: str) -> str:
    """The name becomes a folder, so it must not be a path."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ConfigError(
            f"{name!r} can't name a model. Use up to 100 letters, digits, '_', '-' and '.', "
            "and start with a letter or a digit."
        )
    return name


class Registry:
    def __init__(self, path: Path, name: str) -> None:
        self.name = check_model_name(name)
        self.folder = path.absolute() / name
        self.live_path = self.folder / "live"
        self._versions = self.folder / "versions"
        self._journal_path = self.folder / "log.json"
        self._lock = FileLock(self.folder / ".lock")

    def numbers(self) -> list[int]:
        return sorted(int(path.name) for path in self._versions.glob("[0-9]*") if path.name.isdecimal())

    def newest(self) -> int:
        if not self.numbers():
            raise ConfigError(
                f"Nothing has been published to {self.folder}. `assay run` publishes a policy that passes."
            )
        return self.numbers()[-1]

    def version(self, number: int) -> Version:
        if number not in self.numbers():
            kept = ", ".join(map(str, self.numbers())) or "none"
            raise ConfigError(f"{self.folder} has no version {number}. Its versions: {kept}.")
        return Version.load(self._versions / str(number) / VERSION_FILE)

    def versions(self, status: Status | None = None) -> list[Version]:
        """Those that can be read, since one damaged version must not stop a rollback or the next run."""
        journal, found = self.journal(), []
        for number in self.numbers():
            try:
                if status in (None, journal.status(number)):
                    found.append(self.version(number))
            except DataError as error:
                warn(f"Version {number} is left out: {error}")
        return found

    def live_number(self) -> int | None:
        if not self.live_path.is_symlink() and not self.live_path.exists():
            return None
        if not self.live_path.is_symlink() or not self.live_path.readlink().name.isdecimal():
            raise DataError(
                f"{self.live_path} should be a link to versions/N. Was the registry copied without its links? "
                "Remove it, then name the live version with `assay models promote`."
            )
        return int(self.live_path.readlink().name)

    def live(self) -> Version | None:
        number = self.live_number()
        return None if number is None else self.version(number)

    def journal(self) -> Journal:
        """The log, with what has happened and is not in it yet: a writer is at work or was killed, or a hand did it."""
        journal = Journal.load(self._journal_path) if self._journal_path.exists() else Journal()
        for number in sorted(set(self.numbers()) - set(journal.versions("published"))):
            version = self.version(number)
            journal.changes.append(
                _found("published", number, publication_key(version.workflow_id, version.policy_path))
            )
        live, line = self.live_number(), journal.succession()
        if live is not None and [live] != line[-1:]:
            journal.changes.append(_found("rolled_back_to" if live in line else "promoted", live))
        return journal

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The system lets go of the lock if this process dies."""
        self._versions.mkdir(parents=True, exist_ok=True)
        with self._lock:
            for folder in (self.folder, self._versions):
                for leftover in list(folder.glob(f"{PARTIAL_PREFIX}*")):
                    remove(leftover)
            yield

    def add(self, output: "RLTrainingOutput") -> int:
        """Store a run's policy under the next number, unless it has one. It does not go live."""
        key = publication_key(output.workflow_id, output.policy_path)
        with self.locked():
            journal = self.journal()
            number = journal.published_as(key)
            if number is None:
                number = max(journal.versions("published"), default=0) + 1
                write_version(self._versions / str(number), number, self.live_number(), output)
                self._log(journal, "published", number, f"run {output.workflow_id}", key)
            return number

    def promote(self, number: int | None = None, reason: str = "") -> int:
        """Make a version live, by default the newest if it has never been, and return its number."""
        target = self.version(self.newest() if number is None else number).version
        with self.locked():
            status = self.journal().status(target)
            if number is None and status not in ("held", "live"):
                raise ConfigError(f"No version waits for approval. To bring version {target} back, name it.")
            if target != self.live_number():
                self._switch(target, "promoted", reason)
        return target

    def rollback(self, number: int | None = None, reason: str = "") -> int:
        """Go back to a version that was live before, by default the latest, and return its number."""
        if self.live_number() is None:
            raise ConfigError(f"No version is live in {self.folder}, so there is nothing to roll back.")
        with self.locked():
            earlier = self._earlier_versions()
            if not earlier:
                raise ConfigError(
                    f"No version that was live before version {self.live_number()} is in {self.folder}. "
                    + (
                        "`assay models promote` makes any other live."
                        if len(self.numbers()) > 1
                        else "It is the only one, so to stop serving it, switch your servers back to their own rule."
                    )
                )
            if number is not None and number not in earlier:
                raise ConfigError(
                    f"A rollback goes to a version that was live before version {self.live_number()}: "
                    f"{', '.join(map(str, sorted(set(earlier))))}. `assay models promote` makes any other live."
                )
            target = earlier[-1] if number is None else number
            self._switch(target, "rolled_back_to", reason)
            return target

    def follow(self, leader: "Registry", reason: str = "") -> None:
        """Serve the policy that `leader` does, and withdraw the live one if `leader` has withdrawn it."""
        wanted = leader.live()
        with self.locked():
            numbers = {version.workflow_id: version.version for version in self.versions()}
            if wanted is None or wanted.workflow_id not in numbers:
                raise DataError(f"{self.folder} doesn't hold the policy that is live in {leader.folder}.")
            number = numbers[wanted.workflow_id]
            withdrawn = {numbers.get(version.workflow_id) for version in leader.versions("rolled_back")}
            if self.live_number() in withdrawn and number in self._earlier_versions():
                self.rollback(number, reason)
            else:
                self.promote(number, reason)

    def prune(self, keep: int) -> None:
        """Remove all but the newest `keep` versions, the live one, and the one that a rollback would go to."""
        with self.locked():
            spared = {*self.numbers()[-keep:], self.live_number(), *self._earlier_versions()[-1:]}
            for number in sorted(set(self.numbers()) - spared):
                journal = self.journal()
                doomed = (self._versions / str(number)).rename(self._versions / f"{PARTIAL_PREFIX}{number}")
                self._log(journal, "removed", number, f"the newest {keep} are kept")
                remove(doomed)

    def _earlier_versions(self) -> list[int]:
        candidates = set(self.numbers()) - {self.live_number()}
        return [number for number in self.journal().succession() if number in candidates]

    def _switch(self, number: int, action: Action, reason: str) -> None:
        damaged = self.version(number).damaged_files()
        if damaged:
            raise DataError(
                f"Version {number} can't go live: the checksum fails for {', '.join(damaged)}. "
                f"Restore {self._versions / str(number)} from a copy, or name another version."
            )
        journal = self.journal()
        journal.save(self._journal_path)  # what was found unlogged can't be found again once the link has moved
        with atomic(self.live_path) as link:
            link.symlink_to(Path(self._versions.name, str(number)))  # relative, so that the registry can move
        self._log(journal, action, number, reason)

    def _log(self, journal: Journal, action: Action, number: int, reason: str, key: str | None = None) -> None:
        time, who = now().isoformat(), current_user()
        change = Change(time=time, who=who, action=action, version=number, reason=reason, publication_key=key)
        Journal([*journal.changes, change]).save(self._journal_path)


def _found(action: Action, number: int, key: str | None = None) -> Change:
    reason = "found afterwards: done by hand, or by a process that was killed"
    return Change(
        time=now().isoformat(), who="unknown", action=action, version=number, reason=reason, publication_key=key
    )

"""A model's numbered versions and the pointer to the live one.

Readers need no lock: a version's folder and the `live` link each appear by one rename. Writers take the lock, act
first and log second, so the link is the truth, and what a killed writer left unlogged is logged by the next.
Only the log tells a link that was retired from one that is lost, so a retirement is logged first.
Where the link is lost, nothing is judged or published until a person has said which version is live.
"""

import errno
import os
import re
import secrets
import shutil
import socket
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import filterfalse, takewhile
from pathlib import Path
from typing import Any

import psutil

from assay.core.console import note
from assay.core.errors import ConfigError
from assay.core.files.atomic import PARTIAL_PREFIX, atomic, remove
from assay.core.files.locks import LOCK_FILE, FolderLock
from assay.core.files.run_files import DEFAULT_MODEL, VERSION_FILE
from assay.core.results.output import RLTrainingOutput
from assay.core.system.support import refuse_on_windows
from assay.registry.attempts import merge_attempts
from assay.registry.clock import now
from assay.registry.damage import Damaged
from assay.registry.entry import VersionEntry
from assay.registry.journal import JOURNAL_FILE, Action, Change, Journal, Status, caught_up, rebuilt
from assay.registry.owner import OWNER_FILE
from assay.registry.version import Version, checksum, copy_version, publication_key, write_version

VERSIONS = "versions"
_MOST_LISTED = 10
_LEFTOVER = re.compile(rf"{re.escape(PARTIAL_PREFIX)}(\d+|\d+-(\d+|live|(log|attempts|job)\.json))")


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
        self._versions = self.folder / VERSIONS
        self._journal_path = self.folder / JOURNAL_FILE
        self._lock = FolderLock(self.folder)

    def numbers(self) -> list[int]:
        names = os.listdir(self._versions) if self._versions.is_dir() else []
        return sorted(int(name) for name in names if name.isascii() and name.isdecimal())

    def newest(self) -> int:
        if not self.numbers():
            raise ConfigError(
                f"Nothing has been published to {self.folder}. `assay run` publishes a policy that passes."
            )
        return self.numbers()[-1]

    def version(self, number: int) -> Version:
        if number not in self.numbers():
            raise ConfigError(f"{self.folder} has no version {number}. Its versions: {_listed(self.numbers())}.")
        return self._load(number)

    def versions(self, status: Status | None = None) -> list[Version]:
        """Those whose record can be read, since one damaged version must not stop a rollback or the next run."""
        journal = self.journal()
        return list(self.readable(number for number in self.numbers() if status in (None, journal.status(number))))

    def withdrawn(self) -> list[int]:
        """Those that were rolled back or retired, and still have their folder."""
        return list(filter(self.journal().is_withdrawn, self.numbers()))

    def readable(self, numbers: Iterable[int]) -> Iterator[Version]:
        """Each is read when its turn comes, and one whose record is damaged is passed over."""
        for number in numbers:
            try:
                yield self._load(number)
            except Damaged:
                continue

    def entries(self, numbers: Iterable[int] | None = None) -> dict[int, VersionEntry]:
        """Of those versions, by default all, whose record can be read."""
        found = {}
        for number in self.numbers() if numbers is None else numbers:
            with suppress(Damaged):
                found[number] = VersionEntry.load(self._record_path(number))
        return found

    def version_of_period(self, period: datetime) -> Version | None:
        return next(self.readable(number for number, entry in self.entries().items() if entry.period == period), None)

    def policy_path(self, number: int) -> Path:
        """Known even where the version's record is lost."""
        return self._versions / str(number) / f"{DEFAULT_MODEL}.torchscript"

    def linked_number(self) -> int | None:
        """What `live` points to, if it is a link to a version of this registry."""
        if not self.live_path.is_symlink():
            return None
        target = self.folder / self.live_path.readlink()
        is_ours = target.name.isdecimal() and target.parent.resolve() == self._versions.resolve()
        return int(target.name) if is_ours else None

    def last_live_number(self) -> int | None:
        """By the link or, where that is lost, by the log."""
        return next(reversed(self.journal().succession()), None)

    def live_number(self) -> int | None:
        """None only where no version has ever been live, or the last was retired."""
        with suppress(Damaged):
            return self._live_number()
        return self._live_number()  # a retirement may have come between the reading of the log and of the link

    def _live_number(self) -> int | None:
        # In the order in which a writer makes them, so that a first publication is not mistaken for a loss.
        numbers, journal = self.numbers(), self._stored_journal()
        were_live, in_the_way = journal.succession() if journal else numbers, os.path.lexists(self.live_path)
        if (linked := self.linked_number()) is not None or not (were_live or in_the_way):
            return linked
        if not were_live:
            raise Damaged(f"{self.live_path} should be a link to versions/N, and no version is live. Move it.")
        known = f"Version {were_live[-1]} was live" if journal else "The log is lost too, so name the right version"
        raise Damaged(
            f"{self.live_path} should be a link to versions/N. Was the registry copied without its links? "
            f"{known}: `assay models promote CONFIG {were_live[-1] if journal else 'N'}` makes the link again."
        )

    def live(self) -> Version | None:
        number = self.live_number()
        try:
            return None if number is None else self._load(number)
        except Damaged as error:
            raise Damaged(f"Live version {number}: {error} Or go back with `assay models rollback`.") from None

    def journal(self) -> Journal:
        """The log, with what has happened and is not in it: a writer is at work or was killed, or a hand did it."""
        return self._journal(self.linked_number())

    def check_writable(self) -> None:
        refuse_on_windows("Publishing to a registry, whose live version is a symbolic link,")
        nearest = next(path for path in (self.folder, *self.folder.parents) if path.exists())
        for path in filter(Path.exists, (nearest, self._versions, self.folder / LOCK_FILE)):
            if not os.access(path, os.W_OK):
                raise ConfigError(
                    f"Nothing could be published to {self.folder}, since {path} is read-only for this user. "
                    "Change its permissions or its mount, or give the publisher another path."
                )
        if not self.live_path.is_symlink() and not _takes_links(nearest):
            raise ConfigError(
                f"Nothing could be published to {self.folder}, since its mount has no symbolic links, and the live "
                "version is one. Give the publisher a path on another."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out."""
        self.check_writable()
        self._versions.mkdir(parents=True, exist_ok=True)
        with self._lock.held():
            for path in [*self.folder.iterdir(), *self._versions.iterdir()]:
                if _LEFTOVER.fullmatch(path.name):
                    remove(path)
            yield

    def add(self, output: RLTrainingOutput) -> int:
        """Store a run's policy under the next number, unless it has one. It does not go live.

        One that is held gets another number with each new verdict, so that a version records the one that released it.
        """
        key = publication_key(output.workflow_id, checksum(output.policy_path))
        with self.locked():
            parent, journal = self.live_number(), self.journal()
            number = journal.published_as(key)
            if number is not None:
                is_held = number in self.numbers() and journal.status(number) == "held"
                if not is_held or self.version(number).records(output.validation_result):
                    return number
            number = self._next_number(journal)
            write_version(self._versions / str(number), number, parent, output)
            self._log(journal, "published", number, f"run {output.workflow_id}", publication_key=key)
            return number

    def add_copy(self, version: Version) -> int:
        """Store another registry's version under the next number. It does not go live."""
        with self.locked():
            journal = self.journal()
            number = self._next_number(journal)
            copy_version(version, self._versions / str(number), number, self.last_live_number())
            reason = f"copied from {version.folder}"
            self._log(journal, "published", number, reason, publication_key=version.publication_key)
            return number

    def promote(self, number: int | None = None, reason: str = "", *, unfinished: bool = False) -> int:
        """Make a version live, by default the newest if it has never been, and return its number.

        `unfinished` says, here and below, that other publishers have yet to follow.
        """
        target = self.version(self.newest() if number is None else number).version
        with self.locked():
            if number is None:
                self.live_number()  # where the link is lost, the newest is only a guess
                if self.journal().status(target) not in ("held", "live"):
                    raise ConfigError(f"No version waits for approval. To bring version {target} back, name it.")
            if target != self.linked_number():
                self.switch(target, "promoted", reason, unfinished=unfinished)
        return target

    def rollback(self, number: int | None = None, reason: str = "", *, unfinished: bool = False) -> int:
        """Go back to a version that was live before, by default the latest that is whole, and return its number."""
        if (self.last_live_number() or self.live_number()) is None:
            raise ConfigError(f"No version is live in {self.folder}, so there is nothing to roll back.")
        with self.locked():
            live, earlier = self.last_live_number(), self._earlier_versions()
            if not earlier:
                raise ConfigError(
                    f"No version that was live before version {live} is in {self.folder}. "
                    + "`assay models retire` leaves none live"
                    + (", and `assay models promote` makes any other live." if len(self.numbers()) > 1 else ".")
                )
            if number is not None and number not in earlier:
                raise ConfigError(
                    f"A rollback goes to a version that was live before version {live}: "
                    f"{_listed(sorted(set(earlier)))}. `assay models promote` makes any other live."
                )
            target = number or self.rollback_target() or earlier[-1]
            self.switch(target, "rolled_back_to", reason, unfinished=unfinished)
            if number is None and target != earlier[-1]:
                note(f"Version {earlier[-1]} is damaged, so the rollback went past it.")
            return target

    def retire(self, reason: str = "", *, unfinished: bool = False) -> None:
        """Leave no version live. It works where the link, the log or the live version is damaged."""
        if not self.numbers():
            raise ConfigError(f"Nothing has been published to {self.folder}, so there is nothing to retire.")
        with self.locked():
            journal = self._journal(self.linked_number() or (None if self._stored_journal() else self.newest()))
            if line := journal.succession():
                lost = list(filterfalse(self._is_whole, line[-1:]))
                self._log(journal, "retired", line[-1], reason, unfinished=unfinished, damaged=lost)
            elif not journal.retired():
                raise ConfigError(f"No version has been live in {self.folder}, so there is nothing to retire.")
            self._point_at(None)

    def mark_followed(self) -> None:
        """Note that every publisher has followed."""
        with self.locked():
            self._save(self.journal().followed())

    def take_over(self, copy: Path) -> None:
        """Go on from a copy of this registry, as far as that is ahead. It needs only the versions that this lacks."""
        with self.locked():
            merge_attempts(self.folder, copy)
            journal = Journal.load(copy / JOURNAL_FILE)
            is_behind = not self.journal().continues(journal)
            if (copy / OWNER_FILE).exists() and (is_behind or not (self.folder / OWNER_FILE).exists()):
                with atomic(self.folder / OWNER_FILE) as partial:
                    shutil.copyfile(copy / OWNER_FILE, partial)
            if not is_behind:
                return
            for folder in copy.glob(f"{VERSIONS}/*"):
                version = Version.load(folder / VERSION_FILE)
                if version.version not in self.numbers():
                    copy_version(version, self._versions / folder.name, version.version, version.parent)
            self._save(journal)
            self._point_at(next(reversed(journal.succession()), None))

    def rollback_target(self) -> int | None:
        return next(filter(self._is_whole, reversed(self._earlier_versions())), None)

    def switch(self, number: int, action: Action, reason: str, *, unfinished: bool = False) -> None:
        """Point the link at a version. The caller holds the lock."""
        if damaged := self.version(number).damaged_files():
            raise Damaged(
                f"Version {number} can't go live: the checksum fails for {', '.join(damaged)}. "
                f"Restore {self._versions / str(number)} from a copy, or name another version."
            )
        journal = self.journal() if self._stored_journal() else self._journal(self.linked_number() or number)
        self._save(journal)  # what was found unlogged can't be found again once the link has moved
        self._point_at(number)
        left = list(takewhile(number.__ne__, reversed(journal.succession()))) if action == "rolled_back_to" else []
        lost = sorted(set(filterfalse(self._is_whole, left)))
        self._log(journal, action, number, reason, unfinished=unfinished, damaged=lost)

    def prune(self, keep: int) -> None:
        """Remove all but the newest `keep` versions, the live one, and the one that a rollback would go to.

        One that was withdrawn stays, so that it can be known again, and so does a folder that isn't all Assay's.
        """
        with self.locked():
            spared, journal = {*self.numbers()[-keep:], self.live_number(), self.rollback_target()}, self.journal()
            surplus = (each for each in self.numbers() if each not in spared and not journal.is_withdrawn(each))
            doomed = {}
            for version in self.readable(surplus):
                number = int(version.folder.name)
                if foreign := version.foreign_files():
                    note(f"Version {number} is not removed, since Assay didn't write {version.folder / foreign[0]}.")
                else:
                    doomed[number] = version.folder.rename(self._versions / f"{PARTIAL_PREFIX}{number}")
            if doomed:
                removals = (_change("removed", number, f"the newest {keep} are kept") for number in doomed)
                self._save(Journal([*journal.changes, *removals]))
            for folder in doomed.values():
                remove(folder)

    def _record_path(self, number: int) -> Path:
        return self._versions / str(number) / VERSION_FILE

    def _load(self, number: int) -> Version:
        return Version.load(self._record_path(number))

    def _stored_journal(self) -> Journal | None:
        with suppress(Damaged):
            return Journal.load(self._journal_path)
        return None

    def _journal(self, live: int | None) -> Journal:
        stored, numbers = self._stored_journal(), self.numbers()
        if stored is None:
            return rebuilt(numbers, self.entries(numbers), live)
        unlogged = sorted(set(numbers) - set(stored.versions("published")))
        return caught_up(stored, unlogged, self.entries(unlogged), live)

    def _next_number(self, journal: Journal) -> int:
        self._save(journal)  # before any version, so that versions without a log always mean a loss
        return max(journal.versions("published"), default=0) + 1

    def _earlier_versions(self) -> list[int]:
        line = self.journal().succession()
        candidates = set(self.numbers()) - set(line[-1:])
        return [number for number in line if number in candidates]

    def _point_at(self, number: int | None) -> None:
        if self.live_path.exists() and not self.live_path.is_symlink():
            _set_aside(self.live_path)
        if number is None:
            self.live_path.unlink(missing_ok=True)
            return
        with atomic(self.live_path) as link:
            link.symlink_to(Path(VERSIONS, str(number)))  # relative, so that the registry can move

    def _is_whole(self, number: int) -> bool:
        with suppress(Damaged):
            return not self._load(number).damaged_files()
        return False

    def _log(self, journal: Journal, action: Action, number: int, reason: str, **details: Any) -> None:
        self._save(Journal([*journal.changes, _change(action, number, reason, **details)]))

    def _save(self, journal: Journal) -> None:
        stored = self._stored_journal()
        if stored is None and self._journal_path.exists():
            _set_aside(self._journal_path)
        if journal != stored:
            journal.save(self._journal_path)


def _change(action: Action, number: int, reason: str, **details: Any) -> Change:
    who = f"{psutil.Process().username()}@{socket.gethostname()}"  # getpass fails for a user without a name
    return Change(time=now().isoformat(), who=who, action=action, version=number, reason=reason, **details)


def _listed(numbers: list[int]) -> str:
    texts = list(map(str, numbers))
    return ", ".join([texts[0], "...", *texts[-_MOST_LISTED:]] if len(texts) > _MOST_LISTED + 2 else texts) or "none"


def _takes_links(folder: Path) -> bool:
    try:
        with tempfile.TemporaryDirectory(prefix=".links-", dir=folder, ignore_cleanup_errors=True) as probe:
            Path(probe, "link").symlink_to(".")
    except OSError as error:
        return error.errno not in (errno.EPERM, errno.ENOSYS, errno.EOPNOTSUPP)
    return True


def _set_aside(path: Path) -> None:
    """What stands in the way may still be of use to somebody."""
    aside = path.rename(path.with_name(f"{path.name}.{now():%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}"))
    note(f"{path} was not what Assay stored there. It is now {aside.name}.")

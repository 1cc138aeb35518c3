"""Publishers whose store has no links and no locks, and which registry a config's publishers go by.

Such a store only follows a registry. Where the config names none, it has one in a local folder, and holds a copy of
that, from which a machine without the folder gets it back. So the contest, the error budget and approval exist once.
"""

import tempfile
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from assay.core.config.fields import Flag, Location
from assay.core.errors import DataError
from assay.publishers.base import Follower, Publisher
from assay.publishers.file_system import DEFAULT_PATH, FileSystemPublisher
from assay.registry.attempts import ATTEMPTS_FILE
from assay.registry.journal import JOURNAL_FILE, Journal
from assay.registry.owner import OWNER_FILE
from assay.registry.registry import VERSIONS, Registry


class CopiesDiffer(DataError):
    """The local registry and the store's copy of it have each changed without the other."""


@dataclass(frozen=True, kw_only=True)
class RemotePublisher(Follower):
    path: Location = DEFAULT_PATH
    """Where no `FileSystemPublisher` is listed: the folder of this machine's copy of the registry."""
    require_approval: Flag = False
    """Make no new version live until a person runs `assay models promote`."""

    if TYPE_CHECKING:  # each subclass says what they mean in its store
        name: str
        job: str | None

    @abstractmethod
    def download(self, name: str, folder: Path) -> bool:
        """Fetch a file or folder of the registry's copy to `folder / name`, and say whether the store has it."""

    @abstractmethod
    def upload(self, name: str, folder: Path) -> None:
        """The reverse. It replaces a file of that name."""

    def require_store(self) -> None:
        """Raise where writing would make a new store, and so hide that the real one is out of reach."""

    def adopt(self) -> None:
        """Make what the store serves the first version of an empty registry, where it holds no copy of one."""

    @property
    def local(self) -> FileSystemPublisher:
        return FileSystemPublisher(path=self.path, name=self.name, job=self.job, require_approval=self.require_approval)

    def restore(self) -> None:
        """Bring the local registry up to the store's copy."""
        registry = self.local.registry
        with tempfile.TemporaryDirectory(prefix="assay-") as scratch:
            copy = Path(scratch)
            if (stored := self._stored_journal(registry, copy)) is None:
                return None if registry.numbers() else self.adopt()
            kept = set(stored.versions("published")) - set(stored.versions("removed"))
            lacking = kept - set(registry.journal().versions("published"))
            for name in (OWNER_FILE, ATTEMPTS_FILE, *(f"{VERSIONS}/{number}" for number in sorted(lacking))):
                self.download(name, copy)
            return registry.take_over(copy)

    def back_up(self, *, may_fill: bool) -> None:
        """Bring the store's copy up to the local registry."""
        if (registry := self.local.registry).folder.exists():
            if registry.journal().last_switch() and not may_fill:
                self.require_store()
            self.copy_registry(registry)

    def copy_registry(self, registry: Registry) -> None:
        """The log goes last, so it names only whole versions."""
        with tempfile.TemporaryDirectory(prefix="assay-") as scratch:
            stored, journal = self._stored_journal(registry, copy := Path(scratch)), registry.journal()
            if stored and not journal.continues(stored):
                raise DataError("Another machine has changed it in the meantime. Give the command again.")
            for number in sorted(set(registry.numbers()) - set(stored.versions("published") if stored else ())):
                self.upload(f"{VERSIONS}/{number}", registry.folder)
            for name in (OWNER_FILE, ATTEMPTS_FILE):
                if (own := registry.folder / name).exists() and not (
                    self.download(name, copy) and (copy / name).read_bytes() == own.read_bytes()
                ):
                    self.upload(name, registry.folder)
            if not (stored and stored.continues(journal)):
                journal.followed().save(copy / JOURNAL_FILE)
                self.upload(JOURNAL_FILE, copy)

    def _stored_journal(self, registry: Registry, scratch: Path) -> Journal | None:
        if not self.download(JOURNAL_FILE, scratch):
            return None
        stored = Journal.load(scratch / JOURNAL_FILE)
        if not (stored.continues(own := registry.journal()) or own.continues(stored)):
            raise CopiesDiffer(
                f"{registry.folder} and its copy in {self.place} have each changed without the other. Move that folder "
                "away to go on from the copy or, if the copy is another job's, give this one a `name` of its own."
            )
        return stored


def sole_keeper(publishers: Sequence[Publisher]) -> RemotePublisher | None:
    """The publisher that keeps the registry, where no `FileSystemPublisher` does."""
    if any(isinstance(each, FileSystemPublisher) for each in publishers):
        return None
    return next((each for each in publishers if isinstance(each, RemotePublisher)), None)


def check_paths_are_used(publishers: tuple[Publisher, ...]) -> tuple[Publisher, ...]:
    for each in publishers:
        is_idle = isinstance(each, RemotePublisher) and Path(each.path).name != DEFAULT_PATH
        if is_idle and each is not sole_keeper(publishers):
            raise ValueError(f"{each.tag}.path has no effect, since another publisher keeps the registry. Remove it.")
    return publishers

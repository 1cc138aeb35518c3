"""The publisher that keeps a copy of the registry in S3, Google Cloud Storage or Azure, with a live pointer."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

from assay.core.config.fields import Name
from assay.core.errors import DataError
from assay.core.files.locations import store_address
from assay.core.files.run_files import VERSION_FILE
from assay.core.records import Record
from assay.core.results.output import RLTrainingOutput
from assay.core.results.publishing import Publication
from assay.publishers.base import ModelName
from assay.publishers.remote import CopiesDiffer, RemotePublisher
from assay.registry.damage import Damaged, read_record
from assay.registry.journal import JOURNAL_FILE, Journal
from assay.registry.mirrors import switches_due
from assay.registry.owner import DEFAULT_NAME
from assay.registry.registry import VERSIONS, Registry
from assay.registry.version import Version, checksum, publication_key

if TYPE_CHECKING:
    from assay.core.files.object_store import Bucket
    from assay.data.setup import SetupData
    from assay.model_managers.base import ModelManager

POINTER_FILE = "live.json"


@dataclass(frozen=True, kw_only=True)
class Pointer(Record):
    """What a server reads first. Each field is None once the live version has been retired."""

    version: int | None = None
    policy: str | None = None
    """The policy's file, from the pointer's own folder."""
    sha256: str | None = None
    publication_key: str | None = None


@dataclass(frozen=True, kw_only=True)
class ObjectStorePublisher(RemotePublisher):
    """Copies each version to `URI/NAME/versions/N`. `URI/NAME/live.json` names the live one, and is written last."""

    uri: Annotated[str, AfterValidator(lambda uri: store_address(uri).string)]
    """A folder in a bucket that exists: `s3://`, `gs://` or `az://`. Credentials come from the environment."""
    name: ModelName = DEFAULT_NAME
    """The model's name, which belongs to one job."""
    job: Name | None = None
    """What tells this job from others. The default is the config file's path; give a label where that varies."""

    @property
    def place(self) -> str:
        return f"{self.uri.rstrip('/')}/{self.name}"

    def do_publish(
        self,
        model_manager: "ModelManager",
        training_output: RLTrainingOutput,
        setup_data: "SetupData | None",
        named_model_ids: dict[str, str],
        recurring_period: datetime | None,
    ) -> Publication:
        return self.mirror(self.local.registry, training_output)

    def mirror(self, leader: Registry, output: RLTrainingOutput) -> Publication:
        """Copy what the leader has published of the run. Its versions keep their numbers."""
        number = leader.journal().published_as(publication_key(output.workflow_id, checksum(output.policy_path)))
        if number is None:
            raise DataError(f"{self.place} is a copy of {leader.folder}, which lacks this version.")
        self.follow(leader, may_fill=True)
        is_live = self._pointer().version == number
        detail = f"Version {number} of {self.name} is {'live' if is_live else 'stored, and not live,'} in {self.place}"
        return Publication(self.tag, True, detail, f"{self.place}/{VERSIONS}/{number}", number)

    def follow(self, leader: Registry, *, by_hand: bool = False, may_fill: bool = False) -> bool:
        """An empty folder is always filled, since a bucket that is out of reach doesn't look empty."""
        live, stored = leader.last_live_number(), self._copy(leader)
        pointer = before = self._pointer(replacing_damage=by_hand)
        if not leader.journal().last_switch():
            return False
        due = switches_due(leader, before.publication_key, by_hand=by_hand, requires_approval=self.require_approval)
        for change in due[-1:]:
            if change.action == "retired" or change.version not in leader.numbers():
                pointer = Pointer()
            elif (wanted := leader.version(change.version)).publication_key != before.publication_key or by_hand:
                pointer = self._pointer_to(wanted, stored)
        if pointer != before or by_hand:
            with tempfile.TemporaryDirectory(prefix="assay-") as scratch:
                pointer.save(Path(scratch, POINTER_FILE))
                self.upload(POINTER_FILE, Path(scratch))
        if leader.last_live_number() != live:  # no lock is held while a server answers
            self.follow(leader, may_fill=may_fill)
        return pointer != before

    def download(self, name: str, folder: Path) -> bool:
        bucket = self._connect()
        if not (keys := list(bucket.files(f"{bucket.key}/{name}"))):
            bucket.require()
        bucket.download(keys, folder, below=bucket.key)
        return bool(keys)

    def upload(self, name: str, folder: Path) -> None:
        if not (folder / name).is_file():
            return self._upload_version(folder / name, name)
        bucket = self._connect()
        return bucket.replace(f"{bucket.key}/{name}", folder / name)

    def _connect(self) -> "Bucket":
        from assay.core.files.object_store import Bucket  # `assay models` shouldn't wait for Arrow

        return Bucket(self.place)

    def _upload_version(self, folder: Path, name: str) -> None:
        files = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
        with suppress(Damaged):  # without what somebody else has put there
            files = sorted(set(files) - set(Version.load(folder / VERSION_FILE).foreign_files()))
        bucket = self._connect()
        bucket.upload({f"{bucket.key}/{name}/{file}": folder / file for file in files})

    def _copy(self, leader: Registry) -> Journal:
        """Bring the store up to the leader, and return its log. A mirror that leads for now has a log of its own."""
        with suppress(CopiesDiffer):
            self.copy_registry(leader)
            return leader.journal()
        with tempfile.TemporaryDirectory(prefix="assay-") as scratch:
            self.download(JOURNAL_FILE, Path(scratch))
            stored = Journal.load(Path(scratch, JOURNAL_FILE))
        last = leader.journal().last_switch()
        if not (last and last.withdraws and stored.publication_keys() & leader.journal().publication_keys()):
            raise DataError(
                f"It holds a copy of another registry than {leader.folder}. Give this job a `name` of its own or, "
                "to go on from that copy, move that folder away and list no FileSystemPublisher."
            )
        return stored

    def _pointer(self, *, replacing_damage: bool = False) -> Pointer:
        with tempfile.TemporaryDirectory(prefix="assay-") as scratch:
            try:
                if self.download(POINTER_FILE, Path(scratch)):
                    return read_record(Pointer, Path(scratch, POINTER_FILE))
            except Damaged:
                if not replacing_damage:
                    raise Damaged(
                        f"{self.place}/{POINTER_FILE} is damaged. `assay models promote CONFIG VERSION` writes it anew."
                    ) from None
        return Pointer()

    def _pointer_to(self, version: Version, stored: Journal) -> Pointer:
        """Only once the store's copy has been read back whole. A rule of the bucket may have removed an old one."""
        if (number := stored.published_as(version.publication_key)) is None:
            raise DataError(f"It lacks version {version.version} of {version.folder.parents[1]}.")
        name = f"{VERSIONS}/{number}"
        if not self._holds(version, name):
            if damaged := version.damaged_files():
                raise Damaged(f"Version {version.version} is not copied: the checksum fails for {', '.join(damaged)}.")
            self._upload_version(version.folder, name)
        policy = version.policy_path.name
        return Pointer(
            version=number,
            policy=f"{name}/{policy}",
            sha256=version.checksums[policy],
            publication_key=version.publication_key,
        )

    def _holds(self, version: Version, name: str) -> bool:
        with tempfile.TemporaryDirectory(prefix="assay-") as scratch, suppress(Damaged):
            self.download(name, Path(scratch))
            copy = Version.load(Path(scratch, name, VERSION_FILE))
            return copy.checksums == version.checksums and not copy.damaged_files()
        return False

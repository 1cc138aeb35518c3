"""The publisher that keeps a registry in a folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from assay.core.config.fields import Count, Flag, Location, Name
from assay.core.config.yaml_file import read_config_file
from assay.core.files.run_files import CONFIG_FILE
from assay.core.results.output import RLTrainingOutput
from assay.core.results.publishing import Publication
from assay.core.results.validation import ValidationResult
from assay.publishers.base import Follower, ModelName, Publisher
from assay.registry import mirrors
from assay.registry.interface import check_same_kind, drops_onnx_file, new_demands, stored_schema
from assay.registry.journal import PASSED
from assay.registry.owner import DEFAULT_NAME, Owner
from assay.registry.ownership import claim_name
from assay.registry.registry import Registry
from assay.registry.version import Version

if TYPE_CHECKING:
    from assay.data.setup import SetupData
    from assay.model_managers.base import ModelManager

DEFAULT_PATH = "registry"


@dataclass(frozen=True, kw_only=True)
class FileSystemPublisher(Follower):
    """Keeps numbered versions in a folder. `PATH/NAME/live` is always the live one."""

    path: Location = DEFAULT_PATH
    """The registry's folder, on a local or shared disk."""
    name: ModelName = DEFAULT_NAME
    """The model's name. Each name belongs to one job, and has its own versions and its own live one."""
    job: Name | None = None
    """What tells this job from others. The default is the config file's path; give a label where that varies."""
    require_approval: Flag = False
    """Hold each new version until a person runs `assay models promote`."""
    keep: Count | None = None
    """Keep so many of the newest versions, the live one, the one before it and any withdrawn. The default is all."""

    def check(self) -> None:
        if "://" in self.path:
            raise ValueError("path must be a folder, not an address. Mount it, or use ObjectStorePublisher.")

    @property
    def registry(self) -> Registry:
        return Registry(Path(self.path), self.name)

    @property
    def place(self) -> str:
        return str(self.registry.folder)

    @property
    def local(self) -> Self:
        return self

    def follow(self, leader: Registry, *, by_hand: bool = False, may_fill: bool = False) -> bool:
        return mirrors.follow(
            self.registry, leader, by_hand=by_hand, may_fill=may_fill, requires_approval=self.require_approval
        )

    def do_publish(
        self,
        model_manager: "ModelManager",
        training_output: RLTrainingOutput,
        setup_data: "SetupData | None",
        named_model_ids: dict[str, str],
        recurring_period: datetime | None,
    ) -> Publication:
        registry, folder = self.registry, training_output.run_folder
        fingerprint = setup_data.log.fingerprint if setup_data else None
        with registry.locked():
            if before := registry.live():
                check_same_kind(before, stored_schema(folder), self.name)
            claim_name(
                registry, Owner.of(read_config_file(folder / CONFIG_FILE), self.job, registry.folder, fingerprint)
            )
            number = registry.add(training_output)
            if number not in registry.numbers():
                return Publication(self.tag, True, f"It was version {number}, which has been removed.", version=number)
            version = registry.version(number)
            obstacle = self._obstacle(registry, version, training_output.validation_result)
            if obstacle is None:
                registry.promote(number, PASSED)
            demands = new_demands(before, version) if before else ""
            if self.keep is not None:
                registry.prune(self.keep)
        live_policy = registry.live_path / version.policy_path.name
        state = f"is stored, and is not live: {obstacle}" if obstacle else f"is live at {live_policy}"
        detail = f"Version {number} of {self.name} {state}\n{demands}".strip()
        return Publication(self.tag, True, detail, str(version.folder), number)

    def _obstacle(self, registry: Registry, version: Version, verdict: ValidationResult | None) -> str | None:
        """Why the version must not go live by itself, if there is a reason."""
        status, live = registry.journal().status(version.version), registry.live()
        if status == "live":
            return None
        remedy = f"`assay models promote CONFIG {version.version}` makes it live."
        if status != "held":
            return f"it has been {status.replace('_', ' ')}. {remedy}"
        if live is not None:
            if not _may_replace(verdict, live):
                return f"its verdict did not compare it with version {live.version}, which is live now. {remedy}"
            if drops_onnx_file(live, version):
                return f"servers that load the ONNX file of version {live.version} would fail on it. {remedy}"
        elif (retired := registry.journal().retired()) and verdict and verdict.rival:
            return f"version {retired} was retired after its verdict. {remedy}"
        for withdrawn in registry.readable(registry.withdrawn()):
            if version.has_recipe_of(withdrawn) and not (live and version.has_recipe_of(live)):
                return f"it has the config and data of version {withdrawn.version}, which was withdrawn. {remedy}"
        return f"it waits for approval. {remedy}" if self.require_approval else None


def _may_replace(verdict: ValidationResult | None, live: Version) -> bool:
    if verdict is None:
        return False
    return verdict.rival == live.workflow_id or any(check.name == "NoValidation" for check in verdict.checks)


def registry_publishers(publishers: Sequence[Publisher]) -> list[FileSystemPublisher]:
    """Those that are listed or, without any, the one that stands behind the first remote store."""
    listed = [publisher for publisher in publishers if isinstance(publisher, FileSystemPublisher)]
    return listed or [publisher.local for publisher in publishers if isinstance(publisher, Follower)][:1]


def registries(publishers: Sequence[Publisher]) -> list[Registry]:
    return [publisher.registry for publisher in registry_publishers(publishers)]


def first_registry(publishers: Sequence[Publisher]) -> Registry | None:
    """The registry whose live version a candidate must beat. Any further ones mirror it."""
    return next(iter(registries(publishers)), None)

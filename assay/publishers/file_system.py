"""The publisher that keeps a registry in a folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from assay.core.config.fields import Count, Flag, Location, Name
from assay.core.config.yaml_file import read_config_file
from assay.core.files.run_files import CONFIG_FILE
from assay.core.results.output import RLTrainingOutput
from assay.core.results.publishing import Publication
from assay.core.results.validation import ValidationResult
from assay.publishers.base import ModelName, Publisher
from assay.registry.interface import check_same_kind, drops_onnx_file, new_demands, stored_schema
from assay.registry.owner import DEFAULT_NAME, Owner
from assay.registry.ownership import claim_name
from assay.registry.registry import Registry
from assay.registry.version import Version

if TYPE_CHECKING:
    from assay.data.setup import SetupData
    from assay.model_managers.base import ModelManager


@dataclass(frozen=True, kw_only=True)
class FileSystemPublisher(Publisher):
    """Keeps numbered versions in a folder. `PATH/NAME/live` is always the live one."""

    path: Location = "registry"
    """The registry's folder, on a local or shared disk."""
    name: ModelName = DEFAULT_NAME
    """The model's name. Each name belongs to one job, and has its own versions and its own live one."""
    job: Name | None = None
    """What tells this job from others. The default is the config file's path; give a label where that varies."""
    require_approval: Flag = False
    """Hold each new version until a person runs `assay models promote`."""
    keep: Count | None = None
    """Keep so many of the newest versions, the live one, the one before it and any rolled back. The default is all."""

    def check(self) -> None:
        if "://" in self.path:
            raise ValueError("path must be a folder, not an address. Mount it, or use MLflowPublisher.")

    @property
    def registry(self) -> Registry:
        return Registry(Path(self.path), self.name)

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
                registry.promote(number, "it passed validation")
            demands = new_demands(before, version) if before else ""
            if self.keep is not None:
                registry.prune(self.keep)
        live_policy = registry.live_path / version.policy_path.name
        state = f"is stored, and is not live: {obstacle}" if obstacle else f"is live at {live_policy}"
        detail = f"Version {number} of {self.name} {state}\n{demands}".strip()
        return Publication(self.tag, True, detail, str(version.folder), number)

    def catch_up(self, leader: Registry, publication: Publication) -> Publication:
        """A mirror that missed a version would hold the next, whose verdict names another rival."""
        registry, number = self.registry, publication.version
        assert number is not None
        if self.require_approval or number not in registry.numbers() or registry.journal().status(number) != "held":
            return publication
        live = leader.live()
        if live is None or live.publication_key != registry.version(number).publication_key:
            return publication
        served = registry.live()
        if served and served.publication_key not in leader.journal().publication_keys():
            return publication  # the leader is new, or has lost its versions, so nothing was compared with this one
        registry.promote(number, f"it is live in {leader.folder}")
        return replace(publication, detail=f"Version {number} of {self.name} is live at {registry.live_path}")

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
            for withdrawn in registry.versions("rolled_back"):
                if version.has_recipe_of(withdrawn) and not version.has_recipe_of(live):
                    return f"it has the config and data of version {withdrawn.version}, which was rolled back. {remedy}"
        return f"it waits for approval. {remedy}" if self.require_approval else None


def _may_replace(verdict: ValidationResult | None, live: Version) -> bool:
    if verdict is None:
        return False
    return verdict.rival == live.workflow_id or any(check.name == "NoValidation" for check in verdict.checks)


def registries(publishers: Sequence[Publisher]) -> list[Registry]:
    return [publisher.registry for publisher in publishers if isinstance(publisher, FileSystemPublisher)]


def first_registry(publishers: Sequence[Publisher]) -> Registry | None:
    """The registry whose live version a candidate must beat. Any further ones mirror it."""
    return next(iter(registries(publishers)), None)

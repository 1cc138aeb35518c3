"""Keeping a registry's name to the job that it belongs to."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from assay.core.config.yaml_file import read_config_file
from assay.core.files.run_files import CONFIG_FILE
from assay.registry.damage import Damaged, read_record
from assay.registry.owner import OWNER_FILE, Owner, Variant
from assay.registry.registry import Registry
from assay.registry.version import Version

_PUBLISHER = "FileSystemPublisher"


def check_owner(registry: Registry, claimant: Owner) -> Owner:
    """The record to keep if `claimant` publishes. Raises where the name is another job's."""
    owner = _owner(registry)
    return owner.admit(claimant, registry.name, _PUBLISHER) if owner else claimant


def claim_name(registry: Registry, claimant: Owner) -> None:
    with registry.locked():
        check_owner(registry, claimant).save(registry.folder / OWNER_FILE)


def _owner(registry: Registry) -> Owner | None:
    """Without its record, it is the job that made the live version, or else the newest that can be read."""
    with suppress(Damaged):
        return read_record(Owner, registry.folder / OWNER_FILE)
    if not registry.numbers():
        return None
    live = registry.last_live_number()
    for version in registry.readable(sorted(registry.numbers(), key=lambda number: (number != live, -number))):
        if CONFIG_FILE in version.checksums.keys() - version.damaged_files():
            return _maker_of(version, registry.name)
    raise Damaged(
        f"Nothing says which job {registry.folder} belongs to: {OWNER_FILE} and each version's {CONFIG_FILE} are lost "
        "or damaged. Restore one from a copy, or publish under a new name."
    )


def _maker_of(version: Version, name: str) -> Owner:
    config = read_config_file(version.folder / CONFIG_FILE)
    listed = (publisher.get(_PUBLISHER, {}) for publisher in config["publisher"])
    settings = next((each for each in listed if each.get("name") == name), None)
    job, home = (settings.get("job"), Path(settings["path"], name)) if settings else (None, None)
    maker = Owner.of(config, job, home, version.data_fingerprint)
    # No variant, since its config file may have changed.
    return replace(maker, id=f"job-{version.workflow_id[:8]}", host=None, variant=Variant())

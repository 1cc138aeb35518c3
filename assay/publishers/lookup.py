"""Finding the registries that a config file publishes to."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from assay.core.config.base import parse
from assay.core.config.yaml_file import read_config_file
from assay.core.errors import ConfigError
from assay.publishers.base import Publisher
from assay.publishers.file_system import registries
from assay.publishers.union import Publishers
from assay.registry.registry import Registry


def registries_of_config(path: Path, settings: Iterable[str]) -> list[Registry]:
    """Only `publisher` is checked, so that a rollback works whatever state the rest of the config is in."""
    if not (found := registries(publishers_of(read_config_file(path, settings), path))):
        raise ConfigError(
            f"{path} publishes to no registry. Add publisher: {{FileSystemPublisher: {{path: registry, name: NAME}}}}."
        )
    return found


def publishers_of(config: Mapping[str, object], path: Path) -> tuple[Publisher, ...]:
    written, folder = config.get("publisher") or (), path.absolute().parent
    publishers: tuple[Publisher, ...] = parse(Publishers, written, key="publisher", folder=folder)
    return publishers

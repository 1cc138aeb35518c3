"""The publishers that a config can name, and finding them in a config file."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from assay.core.config.base import parse
from assay.core.config.union import ONE_OR_MANY, OpenUnion
from assay.core.config.yaml_file import read_config_file
from assay.core.errors import ConfigError
from assay.publishers.base import NoPublishing, Publisher
from assay.publishers.file_system import FileSystemPublisher, registries
from assay.publishers.mlflow import MLflowPublisher
from assay.publishers.object_store import ObjectStorePublisher
from assay.publishers.remote import RemotePublisher, check_paths_are_used

PUBLISHERS = OpenUnion(
    Publisher, (FileSystemPublisher, MLflowPublisher, ObjectStorePublisher, NoPublishing), "assay.publishers"
)
AnyPublisher = Annotated[Publisher, PUBLISHERS]
Publishers = Annotated[tuple[AnyPublisher, ...], ONE_OR_MANY, AfterValidator(check_paths_are_used)]


def with_job(publisher: Publisher, job: str) -> Publisher:
    """The publisher as that job's, unless it states its own."""
    if isinstance(publisher, FileSystemPublisher | RemotePublisher) and publisher.job is None:
        return replace(publisher, job=job)
    return publisher


def publishers_of_config(path: Path, settings: Iterable[str]) -> tuple[Publisher, ...]:
    """Only `publisher` is checked, so that a rollback works whatever state the rest of the config is in."""
    found = tuple(
        with_job(each, os.path.abspath(path)) for each in publishers_of(read_config_file(path, settings), path)
    )
    if not registries(found):
        raise ConfigError(
            f"{path} publishes to no registry. Add publisher: {{FileSystemPublisher: {{path: registry, name: NAME}}}}."
        )
    return found


def publishers_of(config: Mapping[str, object], path: Path) -> tuple[Publisher, ...]:
    written, folder = config.get("publisher") or (), path.absolute().parent
    publishers: tuple[Publisher, ...] = parse(Publishers, written, key="publisher", folder=folder)
    return publishers

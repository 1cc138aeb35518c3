"""The publishers that a config can name."""

from dataclasses import replace
from typing import Annotated

from assay.core.config.union import ONE_OR_MANY, OpenUnion
from assay.publishers.base import NoPublishing, Publisher
from assay.publishers.file_system import FileSystemPublisher
from assay.publishers.mlflow import MLflowPublisher

PUBLISHERS = OpenUnion(Publisher, (FileSystemPublisher, MLflowPublisher, NoPublishing), "assay.publishers")
AnyPublisher = Annotated[Publisher, PUBLISHERS]
Publishers = Annotated[tuple[AnyPublisher, ...], ONE_OR_MANY]


def with_job(publisher: Publisher, job: str) -> Publisher:
    """The publisher as that job's, unless it states its own."""
    if isinstance(publisher, FileSystemPublisher | MLflowPublisher) and publisher.job is None:
        return replace(publisher, job=job)
    return publisher

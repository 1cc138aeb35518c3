"""Publishers take a policy that passed validation to where it is used."""

from assay.core.config.fields import Location
from assay.core.results.publishing import Publication
from assay.publishers.base import NoPublishing, Publisher
from assay.publishers.file_system import FileSystemPublisher
from assay.publishers.mlflow import MLflowPublisher

__all__ = ["FileSystemPublisher", "Location", "MLflowPublisher", "NoPublishing", "Publication", "Publisher"]

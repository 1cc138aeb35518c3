"""Publishers take a policy that passed validation to where it is used.

A publisher's field of the type `Location` is a path that starts at the config's folder.
"""

from assay.core.config.fields import Location as Location
from assay.core.results.publishing import Publication as Publication
from assay.publishers.base import NoPublishing as NoPublishing
from assay.publishers.base import Publisher as Publisher
from assay.publishers.file_system import FileSystemPublisher as FileSystemPublisher
from assay.publishers.mlflow import MLflowPublisher as MLflowPublisher
from assay.publishers.object_store import ObjectStorePublisher as ObjectStorePublisher

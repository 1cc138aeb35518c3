"""The engines that can prepare a table."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from assay.core.config.base import Member
from assay.core.config.fields import Name
from assay.core.config.resources import ResourceOptions
from assay.core.config.union import OpenUnion
from assay.data.engines.session import Session


@dataclass(frozen=True, kw_only=True)
class Engine(Member):
    def connect(self, resources: ResourceOptions, scratch: Path | None = None) -> AbstractContextManager[Session]:
        """A session that may spill below `scratch`, or else to the system's temporary folder."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class DuckDB(Engine):
    """Prepares the table in this process, and spills to disk what memory can't hold."""

    def connect(self, resources: ResourceOptions, scratch: Path | None = None) -> AbstractContextManager[Session]:
        from assay.data.engines.duckdb_session import connect

        return connect(resources, scratch)


@dataclass(frozen=True, kw_only=True)
class Spark(Engine):
    """Prepares the table on Spark: in the caller's session if there is one, or else in one of its own."""

    master: str | None = None
    """The cluster, such as `spark://host:7077` or `yarn`. The default is this machine."""
    conf: dict[str, Name] = field(default_factory=dict)
    """Spark's own settings."""

    def connect(self, resources: ResourceOptions, scratch: Path | None = None) -> AbstractContextManager[Session]:
        from assay.data.engines.spark_start import connect

        return connect(self.master, self.conf, resources)


AnyEngine = Annotated[Engine, OpenUnion(Engine, (DuckDB, Spark))]

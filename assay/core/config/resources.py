"""What a run may use of the machine."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, ByteSize

from assay.core.config.base import Config
from assay.core.config.fields import Count, Whole
from assay.core.system.limits import usable_cores, usable_memory


def _plain_bytes(size: ByteSize) -> int:
    """YAML can't write a `ByteSize`."""
    if not size:
        raise ValueError("should be above 0, such as 2g. Leave it out for the default.")
    return int(size)


@dataclass(frozen=True, kw_only=True)
class ResourceOptions(Config):
    """Limits on the cores, GPUs and memory of a run."""

    cpu: Count | None = None
    """Threads in all. The default is what the machine has, or its container allows."""
    gpu: Whole | None = None
    """GPUs to train on. The default is one where there is one."""
    memory: Annotated[ByteSize, AfterValidator(_plain_bytes)] | None = None
    """Memory for data, such as `2g`. A larger table is spilled and streamed. The default is half of what the
    machine has, or its container allows."""

    @property
    def threads(self) -> int:
        return self.cpu or usable_cores()

    @property
    def memory_bytes(self) -> int:
        return self.memory or usable_memory() // 2

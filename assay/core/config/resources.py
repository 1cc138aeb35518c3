"""What a run may use of the machine."""

import os
from dataclasses import dataclass
from typing import Annotated

import psutil
from pydantic import AfterValidator, ByteSize

from assay.core.config.base import Config
from assay.core.config.fields import Count, Whole


def _plain_bytes(size: ByteSize) -> int:
    """YAML can't write a `ByteSize`."""
    if not size:
        raise ValueError("should be above 0, such as 2g. Leave it out for the default.")
    return int(size)


@dataclass(frozen=True, kw_only=True)
class ResourceOptions(Config):
    """Limits on the cores, GPUs and memory of a run."""

    cpu: Count | None = None
    """Threads in all. The default is what the machine has."""
    gpu: Whole | None = None
    """GPUs to train on. The default is one where there is one."""
    memory: Annotated[ByteSize, AfterValidator(_plain_bytes)] | None = None
    """Memory for data, such as `2g`. A larger table is spilled and streamed. The default is half the machine's."""

    @property
    def threads(self) -> int:
        if self.cpu is not None:
            return self.cpu
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

    @property
    def memory_bytes(self) -> int:
        return self.memory or psutil.virtual_memory().total // 2

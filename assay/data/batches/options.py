"""How batches are drawn."""

from dataclasses import dataclass
from typing import Annotated

from assay.core.config.base import Config
from assay.core.config.fields import Count, Tunable


@dataclass(frozen=True, kw_only=True)
class ReaderOptions(Config):
    """How rows are served to training."""

    minibatch_size: Annotated[Count | None, Tunable()] = None
    """Rows in a batch, in each process that trains. The default is 512, or 256 or 128 where the planned updates still
    pass over the train split 25 times. A train split with fewer rows is one batch."""

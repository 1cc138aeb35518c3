"""How batches are drawn."""

from dataclasses import dataclass
from typing import Annotated

from assay.core.config.base import Config
from assay.core.config.fields import Count, Tunable


@dataclass(frozen=True, kw_only=True)
class ReaderOptions(Config):
    """How rows are served to training."""

    minibatch_size: Annotated[Count, Tunable()] = 512
    """Rows in a batch, in each process that trains. A train split with fewer rows is one batch."""

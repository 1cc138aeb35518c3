"""Everything that decides what a training produces."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from assay.core.config.resources import ResourceOptions
from assay.data.batches.options import ReaderOptions
from assay.data.setup import SetupData
from assay.model_managers.base import ModelManager
from assay.serving.options import ServingOptions
from assay.training.hardware import Hardware, choose_hardware
from assay.training.options import TrainerOptions

if TYPE_CHECKING:
    from assay.training.checkpoint import Checkpoint

BATCH_SIZES = (128, 256, 512)
PASSES = 25
"""Over the train split. Beyond these, more rows in a batch only repeat the same ones more often."""
USUAL_ROWS = 100_000
"""The train split that a manager's `default_updates_per_epoch` is meant for."""
ROWS_IN_ONE_PASS = 1_000_000
"""Which the default 2,000 updates of 512 rows see once."""


@dataclass(frozen=True)
class TrainingPlan:
    manager: ModelManager
    setup: SetupData
    num_epochs: int | None = None
    seed: int = 0
    reader_options: ReaderOptions = field(default_factory=ReaderOptions)
    trainer_options: TrainerOptions = field(default_factory=TrainerOptions)
    serving_options: ServingOptions = field(default_factory=ServingOptions)
    resource_options: ResourceOptions = field(default_factory=ResourceOptions)
    use_gpu: bool | None = None
    gpu_share: float = 1.0
    """Of its GPU's memory, where a sweep's trials share one."""
    warm_start: Path | None = None
    """An earlier run's folder, with its setup.json and training/best.pt."""

    @property
    def epochs(self) -> int:
        return self.num_epochs or self.manager.default_epochs

    @property
    def updates_per_epoch(self) -> int:
        """By default it grows with the root of the rows, and for the largest logs so that every row is seen.

        It grows in whole multiples, so that a run's folds have the same.
        """
        rows = self.setup.log.train.rows
        growth = max(round(math.sqrt(rows / USUAL_ROWS)), math.ceil(rows / ROWS_IN_ONE_PASS), 1)
        return self.trainer_options.updates_per_epoch or growth * self.manager.default_updates_per_epoch

    @property
    def batch_size(self) -> int:
        """A small log gets smaller batches rather than fewer updates, which values need to travel along episodes."""
        wanted = PASSES * self.setup.log.train.rows / (self.epochs * self.updates_per_epoch)
        default = next((size for size in BATCH_SIZES if size >= wanted), BATCH_SIZES[-1])
        return self.reader_options.minibatch_size or default

    def as_begun(self, checkpoint: "Checkpoint") -> Self:
        """With the sizes that the training began with, where the config leaves them open."""
        reader, trainer = self.reader_options, self.trainer_options
        updates = trainer.updates_per_epoch or checkpoint.updates_per_epoch or self.manager.default_updates_per_epoch
        return replace(
            self,
            reader_options=replace(reader, minibatch_size=reader.minibatch_size or checkpoint.batch_size),
            trainer_options=replace(trainer, updates_per_epoch=updates),
        )

    @property
    def hardware(self) -> Hardware:
        return choose_hardware(self.use_gpu, self.resource_options, self.trainer_options)

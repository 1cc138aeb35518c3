"""Everything that decides what a training produces."""

from dataclasses import dataclass, field
from pathlib import Path

from assay.core.config.resources import ResourceOptions
from assay.data.batches.options import ReaderOptions
from assay.data.setup import SetupData
from assay.model_managers.base import ModelManager
from assay.serving.options import ServingOptions
from assay.training.hardware import Hardware, choose_hardware
from assay.training.options import TrainerOptions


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
    warm_start: Path | None = None
    """An earlier run's folder, with its setup.json and training/best.pt."""

    @property
    def epochs(self) -> int:
        return self.num_epochs or self.manager.default_epochs

    @property
    def updates_per_epoch(self) -> int:
        return self.trainer_options.updates_per_epoch or self.manager.default_updates_per_epoch

    @property
    def hardware(self) -> Hardware:
        return choose_hardware(self.use_gpu, self.resource_options, self.trainer_options)

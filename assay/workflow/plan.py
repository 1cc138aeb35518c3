"""What a config asks of training."""

from pathlib import Path

from assay.data.setup import SetupData
from assay.training.plan import TrainingPlan
from assay.workflow.config import RunConfig


def training_plan(config: RunConfig, setup: SetupData) -> TrainingPlan:
    return TrainingPlan(
        manager=config.model,
        setup=setup,
        num_epochs=config.num_epochs,
        seed=config.seed,
        reader_options=config.reader_options,
        trainer_options=config.trainer_options,
        serving_options=config.serving_options,
        resource_options=config.resource_options,
        use_gpu=config.use_gpu,
        warm_start=Path(config.warmstart_path) if config.warmstart_path else None,
    )

"""What a config asks of training."""

from pathlib import Path

from assay.core.errors import ConfigError
from assay.data.setup import SetupData
from assay.training.plan import TrainingPlan
from assay.workflow.config import RunConfig

_CHOOSE_A_METHOD = {"model", "trainer_param", "trainer_param.method"}


def training_plan(config: RunConfig, setup: SetupData) -> TrainingPlan:
    if not config.model.has_updates:
        _refuse_network_settings(config)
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


def _refuse_network_settings(config: RunConfig) -> None:
    """Unless a sweep also tries other methods, which may use them."""
    searched, trainer = set(config.tuning.search_space if config.tuning else ()), config.trainer_options
    is_given = {
        "num_epochs": config.num_epochs not in (None, 1),
        "reader_options.minibatch_size": config.reader_options.minibatch_size,
        "use_gpu": config.use_gpu,
        "trainer_options.accelerator": trainer.accelerator == "gpu",
        "trainer_options.precision": trainer.precision != "32-true",
        "tuning.search_space.reader_options.minibatch_size": "reader_options.minibatch_size" in searched,
    }
    if not searched & _CHOOSE_A_METHOD and (key := next(filter(is_given.get, is_given), None)):
        raise ConfigError(
            f"As it is set up, {config.model.tag} trains no network and is solved in one go, so it can't use {key}. "
            "Remove that key, or use the method Auto or RewardRegression."
        )

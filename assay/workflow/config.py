"""The whole config of a run."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from assay.core.config.base import Config, parse
from assay.core.config.fields import Count, Flag, Location, Seed
from assay.core.config.resources import ResourceOptions
from assay.core.config.union import ONE_OR_MANY
from assay.core.config.yaml_file import read_config_file
from assay.core.errors import ConfigError
from assay.data.batches.options import ReaderOptions
from assay.data.budget import Budget
from assay.data.engines.union import Spark
from assay.data.spec import Folds, RewardOptions, TableSpec
from assay.model_managers.bandit.manager import ContextualBandit
from assay.model_managers.union import AnyModelManager
from assay.publishers.base import Publisher
from assay.publishers.file_system import first_registry
from assay.publishers.union import Publishers, with_job
from assay.reporting.options import ReportOptions
from assay.serving.options import ServingOptions
from assay.training.options import TrainerOptions
from assay.tuning.options import TuningOptions
from assay.validators.base import Validator
from assay.validators.beats_live import BeatsLive
from assay.validators.feature_drift import FeatureDrift
from assay.validators.no_validation import NoValidation
from assay.validators.union import DEFAULT_VALIDATORS, AnyValidator, missing_defaults
from assay.workflow.recurring.options import RecurringOptions
from assay.workflow.serve_options import ServeOptions


def _with_defaults(listed: tuple[Validator, ...]) -> tuple[Validator, ...]:
    tags = [validator.tag for validator in listed]
    if len(tags) > 1 and NoValidation.__name__ in tags:
        raise ValueError(
            "NoValidation opts out of every check, so it can't stand beside others. Keep it or them. "
            "To keep them and accept some loss of reward, list PolicyImprovement with a negative min_lift."
        )
    return (*missing_defaults(tags), *listed)


Validators = Annotated[tuple[AnyValidator, ...], ONE_OR_MANY, AfterValidator(_with_defaults)]


def require_registry(publishers: Sequence[Publisher], validators: Sequence[Validator]) -> None:
    for validator in validators:
        if isinstance(validator, BeatsLive | FeatureDrift) and first_registry(publishers) is None:
            raise ConfigError(
                f"{validator.tag} compares with the live version, and only a FileSystemPublisher or MLflow keeps one. "
                f"Add one to `publisher`, or take {validator.tag} out of `validator`."
            )


@dataclass(frozen=True, kw_only=True)
class RunConfig(Config):
    """A config file's top level. Its keys are also the arguments of `identify_and_train_network`."""

    input_table_spec: TableSpec
    """The table, the roles of its columns and how it is split."""
    model: AnyModelManager
    """The algorithm and its settings."""
    num_epochs: Count | None = None
    """Epochs to train for. The default is the manager's."""
    seed: Seed = 0
    """Seeds the features' sample, training, the sweep and the estimates. The split has a seed of its own."""
    use_gpu: Flag | None = None
    """The default is to use a GPU where there is one."""
    reward_options: RewardOptions = field(default_factory=RewardOptions)
    """How the reward is made from the table's columns."""
    budget: Budget | None = None
    """A bound on the mean cost of a decision, for `ContextualBandit`."""
    reader_options: ReaderOptions = field(default_factory=ReaderOptions)
    """How batches are drawn."""
    resource_options: ResourceOptions = field(default_factory=ResourceOptions)
    """What the run may use of the machine."""
    trainer_options: TrainerOptions = field(default_factory=TrainerOptions)
    """How training runs."""
    serving_options: ServingOptions = field(default_factory=ServingOptions)
    """How the exported policy explores, and its formats."""
    tuning: TuningOptions | None = None
    """A sweep; `{}` searches the manager's default space. Without it one model is trained and Ray is not started."""
    warmstart_path: Location | None = None
    """An earlier run's folder, or a published version's, whose preprocessing and weights this run starts from."""
    validator: Validators = DEFAULT_VALIDATORS
    """One or a list, which adds to the defaults or changes their settings. All must pass. `NoValidation` opts out."""
    publisher: Publishers = ()
    """One or a list. The default is `NoPublishing`."""
    prediction_splits: Annotated[tuple[Literal["train", "eval", "test"], ...], ONE_OR_MANY] = ("test",)
    """The splits for which the policy's decisions are written to the run folder."""
    report_options: ReportOptions = field(default_factory=ReportOptions)
    """A unit and a volume, with which the report states the lift as money a month."""
    recurring: RecurringOptions | None = None
    """The schedule and data window of `assay tick` and `assay schedule`."""
    serve: ServeOptions | None = None
    """The fallback and the holdback of `assay serve`."""

    def check(self) -> None:
        if self.recurring and self.recurring.reward_delay is None and not self.input_table_spec.outcomes:
            raise ValueError(
                "recurring.reward_delay: this key is required, since a row whose reward is still to come makes its "
                'action look worse. Give the longest that a reward takes to arrive, such as 24h, or "0" if every row '
                "comes with its reward."
            )
        has_holdback = (self.serve and self.serve.holdback) or self.input_table_spec.columns.holdback_share
        if self.recurring and self.recurring.on_harm == "rollback" and not has_holdback:
            raise ValueError(
                "recurring.on_harm: rollback needs a holdback, since without one a bad week looks like a bad version. "
                "Set serve.holdback or, for a server of your own, name input_table_spec.columns.holdback_share."
            )
        if self.budget and not isinstance(self.model, ContextualBandit):
            raise ValueError(
                f"budget is for ContextualBandit, and {self.model.tag} can't keep one. Use that model, or take the "
                "cost off the reward and bound it with a Guardrail."
            )
        if self.budget and self.serving_options.reagent_signature:
            raise ValueError(
                "budget may have to draw an action, and clients of serving_options.reagent_signature choose by the "
                "scores alone. Remove one of them."
            )
        folds = self.input_table_spec.folds
        if not (folds and folds.only):  # a fold has no publisher
            require_registry(self.publisher, self.validator)


def load_run_config(path: Path, settings: Iterable[str] = ()) -> RunConfig:
    config = make_run_config(read_config_file(path, settings), path.absolute().parent)
    config = replace(config, input_table_spec=_with_folders_in(path.absolute().parent, config.input_table_spec))
    return replace(config, publisher=tuple(with_job(each, os.path.abspath(path)) for each in config.publisher))


def _with_folders_in(folder: Path, spec: TableSpec) -> TableSpec:
    """A bare name that isn't there could be a catalog's. With `outcomes` and no Spark, it is a folder to come."""
    if spec.outcomes is None or isinstance(spec.chosen_engine, Spark):
        return spec

    def located(table: object) -> object:
        return str(folder / table) if isinstance(table, str) and "://" not in table else table

    outcomes = replace(spec.outcomes, table_name=located(spec.outcomes.table_name))
    return replace(spec, table_name=located(spec.table_name), outcomes=outcomes)


def make_run_config(values: dict[str, object], folder: Path | None = None) -> RunConfig:
    """Check a config's top-level keys. One that is None takes its default."""
    known = RunConfig.__dataclass_fields__
    given = {key: value for key, value in values.items() if value is not None or key not in known}
    return _with_position(_without_mixture(parse(RunConfig, given, folder=folder)))


def _with_position(config: RunConfig) -> RunConfig:
    """A named `position` is what makes a table one of rankings. To any other manager such a column is a feature."""
    spec, columns = config.input_table_spec, config.input_table_spec.columns
    if config.model.action_kinds == ("slates",):
        if columns.position == "":
            raise ConfigError(f"{config.model.tag} needs each item's place. Name input_table_spec.columns.position.")
        columns = replace(columns, position=columns.position or "position")
    elif not columns.position and (columns.slate_id or columns.position_probability):
        raise ConfigError(
            f"input_table_spec.columns.slate_id and position_probability are for SlateRanker, not {config.model.tag}. "
            "Choose that model, or remove them."
        )
    return replace(config, input_table_spec=replace(spec, columns=columns))


def _without_mixture(config: RunConfig) -> RunConfig:
    """Where one policy must ship, only the rows that it never saw can judge it: `cross_fit` then means `folds`."""
    spec = config.input_table_spec
    if spec.cross_fit is None or config.model.can_be_mixed:
        return config
    return replace(config, input_table_spec=replace(spec, cross_fit=None, folds=Folds(outer=spec.cross_fit.folds)))

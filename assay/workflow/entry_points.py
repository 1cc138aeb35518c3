"""The five functions that run the workflow, whole or in parts, from Python.

An option is its config class or that class's mapping, and None takes the default. Each function checks what it is
given as a config file would be checked. `out`, `resume` and `reset` are the flags of `assay run`.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from assay.core.config.base import parse
from assay.core.config.resources import ResourceOptions
from assay.core.console import warn
from assay.core.errors import ConfigError
from assay.core.files.run_files import RUN_FILE, SETUP_FILE
from assay.core.results.output import RLTrainingOutput
from assay.data.batches.options import ReaderOptions
from assay.data.budget import Budget
from assay.data.dataset import Dataset
from assay.data.setup import SetupData
from assay.data.spec import Fold, RewardOptions, TableSpec
from assay.data.splits import SplitRule
from assay.features.normalization import NormalizationData
from assay.model_managers.base import ModelManager
from assay.model_managers.union import AnyModelManager
from assay.publishers.base import Publisher
from assay.publishers.switching import in_step, restore
from assay.publishers.union import Publishers
from assay.reporting.options import ReportOptions
from assay.serving.options import ServingOptions
from assay.training.options import TrainerOptions
from assay.tuning.options import TuningOptions
from assay.validators.base import Validator
from assay.workflow.config import Validators, make_run_config, require_registry
from assay.workflow.pipeline import fit_policy, judge_policy, run_pipeline
from assay.workflow.provenance import needs_new_verdict, without_idle_publishing
from assay.workflow.recurring.options import RecurringOptions
from assay.workflow.run import RunInputs, with_setup
from assay.workflow.run_folder.folder import Folder, choose
from assay.workflow.run_folder.opening import open_run
from assay.workflow.run_folder.run_record import RunRecord
from assay.workflow.run_folder.stored_secrets import redact_stored
from assay.workflow.serve_options import ServeOptions
from assay.workflow.stages.publish import publish, store

T = TypeVar("T")
Option: TypeAlias = T | Mapping[str, Any] | None
Tagged: TypeAlias = T | Mapping[str, Any] | str
OneOrMany: TypeAlias = Tagged[T] | Sequence[Tagged[T]] | None


def identify_and_train_network(
    input_table_spec: TableSpec | Mapping[str, Any],
    model: Tagged[ModelManager],
    num_epochs: int | None = None,
    use_gpu: bool | None = None,
    reward_options: Option[RewardOptions] = None,
    reader_options: Option[ReaderOptions] = None,
    resource_options: Option[ResourceOptions] = None,
    warmstart_path: str | os.PathLike[str] | None = None,
    validator: OneOrMany[Validator] = None,
    publisher: OneOrMany[Publisher] = None,
    *,
    seed: int = 0,
    budget: Option[Budget] = None,
    report_options: Option[ReportOptions] = None,
    trainer_options: Option[TrainerOptions] = None,
    serving_options: Option[ServingOptions] = None,
    tuning: Option[TuningOptions] = None,
    prediction_splits: Sequence[str] | None = None,
    recurring: Option[RecurringOptions] = None,
    serve: Option[ServeOptions] = None,
    out: Folder = None,
    resume: bool = False,
    reset: bool = False,
) -> RLTrainingOutput:
    """Train, judge and publish, as `assay run` does. A refused policy is no error: read `validation_result`.

    The arguments are a config's top-level keys, each as its class or as a mapping, and None takes the default. The
    table may be a data frame. `out` is the run folder, and `resume` and `reset` are the command's flags. The features
    are identified from the table, unless the manager has a data module.
    """
    return query_and_train(**locals())


def query_and_train(
    input_table_spec: TableSpec | Mapping[str, Any],
    model: Tagged[ModelManager],
    num_epochs: int | None = None,
    use_gpu: bool | None = None,
    *,
    setup_data: SetupData | None = None,
    saved_setup_data: SetupData | None = None,
    normalization_data_map: Mapping[str, NormalizationData] | None = None,
    named_model_ids: Mapping[str, object] | None = None,
    recurring_period: datetime | None = None,
    out: Folder = None,
    resume: bool = False,
    reset: bool = False,
    **options: Any,
) -> RLTrainingOutput:
    """Train, judge and publish with features that are given. `options` are the config's other top-level keys.

    `setup_data` is already prepared, so nothing is queried. `saved_setup_data` puts an earlier run's features on
    today's rows. `normalization_data_map` gives the features themselves. With none of them, they are identified.
    `saved_setup_data` may join either of the others: it replaces the first's features, and the last replaces its own.
    Features that contradict the model's `preprocessing_options` are refused.
    With `recurring` among the options, `recurring_period` reads that period's window. A time without a zone is in UTC.
    """
    keys = {"input_table_spec": input_table_spec, "model": model, "num_epochs": num_epochs, "use_gpu": use_gpu}
    config, period = make_run_config(keys | options), _period(recurring_period)
    inputs = RunInputs(
        setup_data=setup_data,
        saved_setup_data=saved_setup_data,
        normalization_data_map=normalization_data_map,
        named_model_ids=named_model_ids,
        window=config.recurring.window_of(period, config.input_table_spec.outcomes)
        if config.recurring and period
        else None,
        recurring_period=period,
    )
    output = run_pipeline(config, inputs, out=out, resume=resume, reset=reset)
    # A refusal raises nothing, so without this a script would first learn of it from a missing file.
    for check in output.validation_result.checks if output.validation_result else ():
        if not check.passed:
            warn(f"{check.name} refused the policy, so it is not published. {check.reason}")
    return output


def train_workflow(
    model_manager: Tagged[ModelManager],
    train_dataset: Dataset,
    eval_dataset: Dataset | None,
    *,
    setup_data: SetupData | None = None,
    normalization_data_map: Mapping[str, NormalizationData] | None = None,
    named_model_ids: Mapping[str, object] | None = None,
    out: Folder = None,
    resume: bool = False,
    reset: bool = False,
    **options: Any,
) -> RLTrainingOutput:
    """Train, sweeping if `tuning` is among the `options`, and export every serving module. Nothing is judged.

    The datasets are those of an earlier output's `setup_data`, which is read from beside them if it is not given.
    """
    for key in sorted(
        options.keys() & {"input_table_spec", "reward_options", "validator", "publisher", "recurring", "report_options"}
    ):
        raise ConfigError(f"{key} has no effect in train_workflow, which only trains. Use query_and_train.")
    setup = setup_data or _setup_beside(train_dataset)
    log = setup.log.of_fold(Fold(0)) if setup.log.split_rule.is_cross_fit else setup.log
    # The test split can only judge a policy that was fitted and chosen as the split's rule says.
    if train_dataset != log.train or eval_dataset not in (log.eval, None):
        log = replace(log, test=None, split_rule=SplitRule(by="caller", key=[]))
    log = replace(log, train=train_dataset, eval=eval_dataset)
    features = dict(normalization_data_map or setup.normalization_data_map)
    inputs = RunInputs(setup_data=SetupData(log, features), named_model_ids=named_model_ids)
    config = make_run_config({"input_table_spec": TableSpec(train_dataset.location), "model": model_manager, **options})
    with open_run(config, inputs, choose(out, resume), resume=resume, reset=reset) as run:
        return fit_policy(run)


def run_validator(
    validator: OneOrMany[Validator], training_output: RLTrainingOutput, *, publisher: OneOrMany[Publisher] = None
) -> RLTrainingOutput:
    """A copy of the output, with its evaluation on the test split and its verdict.

    `validator` adds to the default validators. Where `publisher` has a live version, the policy must also beat that,
    and only a policy that was compared with it can replace it. An output that has its verdict already is refused.
    """
    validators = parse(Validators, () if validator is None else validator, key="validator")
    publishers = parse(Publishers, publisher or (), key="publisher")
    if training_output.validation_result is not None and not needs_new_verdict(training_output, publishers):
        raise ConfigError(
            "This output has a validation_result already. To ask other validators, as a further attempt, call its run "
            "again with them and resume=True."
        )
    require_registry(publishers, validators)
    _require_current(training_output)
    with in_step(publishers):
        return store(judge_policy(with_setup(without_idle_publishing(training_output)), validators, publishers))


def run_publisher(
    publisher: OneOrMany[Publisher],
    model: Tagged[ModelManager],
    training_output: RLTrainingOutput,
    *,
    recurring_period: datetime | None = None,
) -> RLTrainingOutput:
    """A copy of the output, with what its publishers did. It must have a passing verdict, and not be published yet."""
    if training_output.publishing_result is not None:
        raise ConfigError("This output has a publishing_result already. A policy is published once.")
    _require_current(training_output)
    if period := _period(recurring_period):
        training_output = replace(training_output, recurring_period=period.isoformat())
    publishers = parse(Publishers, publisher or (), key="publisher")
    manager = parse(AnyModelManager, model, key="model")
    if needs_new_verdict(training_output, publishers):
        raise ConfigError("This output's verdict doesn't say which files it judged. Pass it to run_validator first.")
    output = with_setup(training_output)
    redact_stored(output.run_folder)
    restore(publishers)
    return publish(output, publishers, manager)


def _setup_beside(dataset: Dataset) -> SetupData:
    path = Path(dataset.location).parents[1] / SETUP_FILE
    if not path.is_file():
        raise ConfigError(f"The splits in {dataset.location} are in no run folder. Pass their setup_data too.")
    return SetupData.load(path)


def _require_current(output: RLTrainingOutput) -> None:
    folder = output.run_folder
    if RunRecord.load(folder / RUN_FILE).workflow_id != output.workflow_id:
        raise ConfigError(f"A later run has replaced this output's policy in {folder}. Use that run's output.")


def _period(time: datetime | None) -> datetime | None:
    period: datetime | None = parse(datetime | None, time, key="recurring_period")
    return period.replace(tzinfo=period.tzinfo or UTC) if period else None

"""The way of a run. Each stage stores its result, and is skipped where the folder has that already."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from assay.core.console import note, warn
from assay.core.errors import ConfigError, DataError
from assay.core.files.run_files import EXPORTED_FILE, FOLDS, PREDICTIONS, RESULT_FILE, RUN_FILE, SETUP_FILE
from assay.core.results.output import RLTrainingOutput
from assay.core.signals import interruptible
from assay.data.setup import SetupData
from assay.data.spec import Fold
from assay.nets.threads import limited_threads
from assay.publishers.publish import publish_all
from assay.training.checkpoint import LAST
from assay.workflow.config import RunConfig
from assay.workflow.folds import adopt_first, all_folds, fold_config
from assay.workflow.inputs import RunInputs
from assay.workflow.provenance import needs_new_verdict, without_idle_publishing
from assay.workflow.recurring.delay import unripe_rewards
from assay.workflow.run_folder import folder as folders
from assay.workflow.run_folder import reset as resets
from assay.workflow.run_folder.resume import begin
from assay.workflow.run_folder.row_copies import admit_readers, narrow_readers, rows_of_policy
from assay.workflow.run_folder.run_record import RunRecord
from assay.workflow.run_folder.stored_secrets import redact_stored
from assay.workflow.stages.evaluate import judge, store
from assay.workflow.stages.predict import write_decisions
from assay.workflow.stages.prepare import check_settings, prepare_setup
from assay.workflow.stages.train import train_and_export

Folder = str | os.PathLike[str] | None


def run(
    config: RunConfig, inputs: RunInputs | None = None, *, out: Folder = None, resume: bool = False, reset: bool = False
) -> RLTrainingOutput:
    """Prepare, train, export, judge and, on a passing verdict, publish."""
    inputs = inputs or RunInputs()
    if config.recurring and not inputs.recurring_period:
        if not inputs.setup_data and (waiting := unripe_rewards(config, None)):
            raise ConfigError(f"{waiting} `assay tick` leaves them out; --set recurring=null takes them as they are.")
        note("This run reads the whole table. The schedule and window under `recurring` are for `assay tick`.")
    folder, folds = choose_folder(out, resume), config.input_table_spec.folds
    try:
        if folds and folds.only:
            return _run_fold(config, inputs, folds.only, folder, resume=resume, reset=reset)
        return _run_stages(config, inputs, folder, resume=resume, reset=reset)
    finally:
        if out is None:
            folders.remove_if_unused(folder)


def choose_folder(out: Folder, resume: bool) -> Path:
    if out is None and resume:
        raise ConfigError("--resume needs --out, the folder of the run to go on with.")
    return folders.new_name() if out is None else Path(out).expanduser().absolute()


@contextmanager
def open_run(config: RunConfig, inputs: RunInputs, folder: Path, *, resume: bool, reset: bool) -> Iterator[RunRecord]:
    check_settings(config)
    with interruptible(), limited_threads(config.resource_options.threads), folders.hold(folder):
        resets.recover(folder)
        try:
            record = begin(config, inputs, folder, resume=resume, reset=reset)
            with _undone_if_refused(folder, reset=reset):
                narrow_readers(config, inputs, folder)
                yield record
            resets.drop_earlier(folder)
        finally:
            resets.recover(folder)


@contextmanager
def _undone_if_refused(folder: Path, *, reset: bool) -> Iterator[None]:
    try:
        yield
    except (ConfigError, DataError):
        if reset and resets.is_set_aside(folder) and not (folder / RESULT_FILE).exists():
            resets.bring_back(folder)
        elif not any((folder / name).exists() for name in (SETUP_FILE, LAST, EXPORTED_FILE, RESULT_FILE)):
            folders.clear(folder)  # no work was done: the same command should run once the mistake is mended
        raise


def exported_policy(config: RunConfig, inputs: RunInputs, folder: Path, record: RunRecord) -> RLTrainingOutput:
    """The stages up to the export."""
    if not (folder / EXPORTED_FILE).exists():
        folds = config.input_table_spec.folds
        if folds and not folds.only:
            outputs = {fold: _run_fold(config, inputs, fold, folder, resume=True) for fold in all_folds(folds, inputs)}
            output = adopt_first(outputs, record, folder)
        else:
            output = train_and_export(config, _setup(config, inputs, folder), record, folder)
        _write_predictions(config, output)
        admit_readers(config, inputs, folder, rows_of_policy(config))
        period = inputs.recurring_period.isoformat() if inputs.recurring_period else None
        replace(output, recurring_period=period).save(folder / EXPORTED_FILE)
    return _load(folder / EXPORTED_FILE)


def _run_stages(config: RunConfig, inputs: RunInputs, folder: Path, *, resume: bool, reset: bool) -> RLTrainingOutput:
    with open_run(config, inputs, folder, resume=resume, reset=reset) as record:
        if (folder / RESULT_FILE).exists():
            output = _load(folder / RESULT_FILE)
        else:
            output = judge(exported_policy(config, inputs, folder, record), config.validator, config.publisher, record)
        return _publish(config, output)


def finish_publishing(config: RunConfig, folder: Path) -> RLTrainingOutput:
    """Of a run that has its verdict, which stands whatever has become of the table since."""
    with folders.hold(folder):
        redact_stored(folder, config)
        return _publish(config, _load(folder / RESULT_FILE))


def _publish(config: RunConfig, output: RLTrainingOutput) -> RLTrainingOutput:
    if needs_new_verdict(output, config.publisher):
        note("The stored verdict lacks checks that publishing needs, so the policy is judged again.")
        record = RunRecord.load(output.run_folder / RUN_FILE)
        output = judge(without_idle_publishing(output), config.validator, config.publisher, record)
    store(output)  # a publisher may copy the report
    if not (output.validation_result and output.validation_result.should_publish):
        return output
    published = publish_all(config.publisher, config.model, output, output.publishing_result)
    return store(replace(output, publishing_result=published))


def _run_fold(
    config: RunConfig, inputs: RunInputs, fold: Fold, folder: Path, *, resume: bool, reset: bool = False
) -> RLTrainingOutput:
    note(f"Fold {fold.name}. A fold publishes nothing; a run of all the folds does.")
    return _run_stages(fold_config(config, fold), inputs, folder / FOLDS / fold.name, resume=resume, reset=reset)


def _setup(config: RunConfig, inputs: RunInputs, folder: Path) -> SetupData:
    if (folder / SETUP_FILE).exists():
        return SetupData.load(folder / SETUP_FILE)
    note(f"Preparing the table in {folder}")
    setup = prepare_setup(config, folder, inputs)
    problem, summary = setup.problem(), setup.log.summary
    note(f"{summary.rows:,} rows in {summary.episodes:,} episodes, of which {problem.rows:,} rows train.")
    for warning in (*summary.warnings, *(text for data in problem.normalization.values() for text in data.warnings)):
        warn(warning)
    admit_readers(config, inputs, folder, folders.STORED_ROWS)
    setup.save(folder / SETUP_FILE)
    return setup


def _write_predictions(config: RunConfig, output: RLTrainingOutput) -> None:
    assert output.setup_data is not None
    log = output.setup_data.log
    for split in config.prediction_splits:
        if dataset := getattr(log, split):
            path = output.run_folder / PREDICTIONS / f"{split}.parquet"
            write_decisions(output.policy_path, dataset, log.summary.id_columns, path)


def _load(path: Path) -> RLTrainingOutput:
    return replace(RLTrainingOutput.load(path), setup_data=SetupData.load(path.with_name(SETUP_FILE)))

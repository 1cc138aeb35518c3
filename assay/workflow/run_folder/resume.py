"""Starting a run in a folder, or taking up the one that is there."""

from dataclasses import replace
from pathlib import Path

from assay.core.config.base import dump_redacted
from assay.core.config.yaml_file import read_config_file, write_config_file
from assay.core.errors import ConfigError
from assay.core.files.run_files import CONFIG_FILE, EXPORTED_FILE, FOLDS, RESULT_FILE, RUN_FILE, SETUP_FILE, SPLITS
from assay.core.results.output import RLTrainingOutput
from assay.core.results.validation import ValidationResult
from assay.data.prepare.preparation import fingerprint
from assay.data.setup import PreparedLog, SetupData
from assay.features.normalization import STATE
from assay.publishers.publish import has_work_left
from assay.training.checkpoint import LAST, Checkpoint
from assay.workflow.config import RunConfig
from assay.workflow.run import RunInputs
from assay.workflow.run_folder import folder as folders
from assay.workflow.run_folder import reset as resets
from assay.workflow.run_folder.config_changes import Changes, changes_since
from assay.workflow.run_folder.further_columns import with_further_columns
from assay.workflow.run_folder.run_record import RunRecord
from assay.workflow.run_folder.stored_secrets import redact_stored
from assay.workflow.stages.foresee import check_validators
from assay.workflow.stages.prepare import setup_of, temporary_log, with_gaps

_ROWS_IN_A_CHUNK = 100_000


class CannotResume(ConfigError):
    """The run in a folder began with another config or table."""


def begin(config: RunConfig, inputs: RunInputs, folder: Path, *, resume: bool, reset: bool) -> RunRecord:
    """The record of the run that goes on in `folder`, which the caller holds."""
    if resume and reset:
        raise ConfigError("--resume keeps a run and --reset removes it. Give one of them.")
    if not (resume or reset) and (folders.has_record(folder) or folders.fold_folders(folder)):
        raise ConfigError(
            f"{folder} holds a run already. Go on with --resume, start over with --reset, or give another --out."
        )
    record = RunRecord.new(config, inputs.named_model_ids)
    if resume and folders.has_record(folder):
        return _take_up(config, inputs, folder, record)
    _refuse_own_inputs(config, inputs, folder)
    if reset:
        resets.set_aside(folder)
    folders.refuse_foreign_files(folder, record)
    if (config.input_table_spec.folds or config.input_table_spec.cross_fit) and not resume:
        folders.refuse_linked_folds(folder)
    folders.remove_partial_files(folder, record)
    _write(config, record, folder)
    return record


def _refuse_own_inputs(config: RunConfig, inputs: RunInputs, folder: Path) -> None:
    if config.warmstart_path and Path(config.warmstart_path).resolve().is_relative_to(folder.resolve()):
        raise ConfigError(f"warmstart_path is in {folder}, where this run would replace it. Give another --out.")
    rows = inputs.setup_data and Path(inputs.setup_data.log.train.location).resolve()
    if rows and any(rows.is_relative_to(folder.resolve() / name) for name in (SPLITS, FOLDS)):
        raise ConfigError(
            f"The rows of setup_data are in {folder}, where this run would replace them. Give another out."
        )


def _take_up(config: RunConfig, inputs: RunInputs, folder: Path, fresh: RunRecord) -> RunRecord:
    record = RunRecord.load(folder / RUN_FILE)
    earlier = record.config or read_config_file(folder / CONFIG_FILE)
    changes = changes_since(earlier, config)
    default = config.model.default_epochs
    epochs, earlier_epochs = (count or default for count in (config.num_epochs, earlier["num_epochs"]))
    fewer = [f"  num_epochs: was {earlier_epochs}, is {epochs}; it may only grow"] * (epochs < earlier_epochs)
    if changes.firm or fewer:
        raise _cannot_resume(folder, "its config changed:", *changes.firm, *fewer)
    adds_epochs = epochs > earlier_epochs
    if (folder / SETUP_FILE).exists():
        _check_same_rows(config, inputs, folder, changes)
        if changes.has_newer_keys:
            _hold_to_todays_rules(config, inputs, folder, adds_epochs)
    if changes.of_validators and not inputs.fold_log:
        record = _with_other_validators(config, inputs, folder, record, changes)
    folders.remove_partial_files(folder, record)
    record = _after_more_epochs(folder, record, fresh) if adds_epochs else record
    record = replace(record, config_json=fresh.config_json)
    _write(config, record, folder)
    redact_stored(folder, config)
    return record


def _with_other_validators(
    config: RunConfig, inputs: RunInputs, folder: Path, record: RunRecord, changes: Changes
) -> RunRecord:
    """A mistake in them is refused before anything is changed."""
    verdict = _stored_verdict(folder)
    if inputs.recurring_period and verdict and verdict.should_publish:  # a period's policy may be live by now
        raise _cannot_resume(folder, "its period has its verdict, and its config changed:", *changes.of_validators)
    if (folder / SETUP_FILE).exists():
        with with_further_columns(config, inputs, SetupData.load(folder / SETUP_FILE)) as setup:
            check_validators(config, setup.log)
    return replace(record, verdict_is_outdated=(folder / RESULT_FILE).exists())


def _stored_verdict(folder: Path) -> ValidationResult | None:
    return RLTrainingOutput.load(folder / RESULT_FILE).validation_result if (folder / RESULT_FILE).exists() else None


def _after_more_epochs(folder: Path, record: RunRecord, fresh: RunRecord) -> RunRecord:
    """They make another policy, with ids and a verdict of its own."""
    _require_means_to_train(folder)
    verdict = _stored_verdict(folder)
    verdicts = record.earlier_verdicts + (verdict.earlier_attempts + verdict.is_attempt if verdict else 0)
    # Counted before the verdict goes, since a kill had better count it twice than never.
    replace(record, earlier_verdicts=verdicts).save(folder / RUN_FILE)
    folders.clear_policy(folder, record)
    return replace(fresh, earlier_verdicts=verdicts)


def _check_same_rows(config: RunConfig, inputs: RunInputs, folder: Path, changes: Changes) -> None:
    stored = SetupData.load(folder / SETUP_FILE).log
    if inputs.fold_log:  # the run of all the folds has compared the table with these rows
        is_same = stored.fingerprint == inputs.fold_log.fingerprint
    elif inputs.setup_data:
        is_same = stored.fingerprint == inputs.setup_data.log.fingerprint
    elif changes.of_the_table or changes.has_newer_keys:
        with temporary_log(config, window=inputs.window_of(stored)) as log:
            is_same = _outline(log) == _outline(stored)
    else:
        today = fingerprint(config.input_table_spec, window=inputs.window_of(stored), resources=config.resource_options)
        is_same = stored.fingerprint == today
    if not is_same and changes.of_the_table:
        raise _cannot_resume(
            folder, "these keys make other rows of the table than it began with:", *changes.of_the_table
        )
    if not is_same:
        cause = f"the table changed: it no longer holds just the {stored.summary.rows:,} rows that the run began with."
        raise _cannot_resume(folder, cause)


def _outline(log: PreparedLog) -> tuple[object, ...]:
    """The fingerprint covers the cells as they are read, and the counts what is made of them."""
    summary, chunks = log.summary, log.whole.chunks(_ROWS_IN_A_CHUNK)
    stretches = sum(chunk.count for chunk in chunks)  # of steps that follow one another
    return log.fingerprint, summary.rows, summary.episodes, summary.terminals, stretches


def _hold_to_todays_rules(config: RunConfig, inputs: RunInputs, folder: Path, adds_epochs: bool) -> None:
    """What an earlier release began, and this one would export or publish, gets the checks of a new run."""
    result = RLTrainingOutput.load(folder / RESULT_FILE) if (folder / RESULT_FILE).exists() else None
    passed = result and result.validation_result and result.validation_result.should_publish
    if result and not adds_epochs and not (passed and has_work_left(config.publisher, result.publishing_result)):
        return
    stored = SetupData.load(folder / SETUP_FILE)
    today = setup_of(config, stored.log, inputs).normalization_data_map[STATE]
    state = stored.normalization_data_map[STATE]
    for name, spec in today.keeping(state).features.items():
        if name in state.features and set(state.features[name].categories) - set(spec.categories):
            raise _cannot_resume(folder, f"its policy would hold values of '{name}' that look like personal data.")
    if adds_epochs or not (folder / EXPORTED_FILE).exists():
        with_gaps(config, stored).save(folder / SETUP_FILE)


def _require_means_to_train(folder: Path) -> None:
    """The policy stays where its rows or its checkpoint are lost."""
    for run in folders.fold_folders(folder) or [folder]:
        if (run / SETUP_FILE).exists():
            SetupData.load(run / SETUP_FILE).log.train.load(1)
        if (run / LAST).exists():
            Checkpoint.load(run)


def _cannot_resume(folder: Path, cause: str, *lines: str) -> CannotResume:
    remedy = f"Start over with --reset, or warm start from this run in another --out: --set warmstart_path={folder}"
    return CannotResume("\n".join([f"The run in {folder} can't resume, since {cause}", *lines, remedy]))


def _write(config: RunConfig, record: RunRecord, folder: Path) -> None:
    record.save(folder / RUN_FILE)
    write_config_file(folder / CONFIG_FILE, dump_redacted(config))

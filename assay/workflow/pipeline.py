"""The stages of a run, in order. Each is a function in `stages/`, in the file of its name.

    prepare                                the splits and the features         setup.json
    train, export, predict                 the policy's files                  exported.json
    audit, evaluate, explain, validate     the estimates and the verdict       result.json
    publish                                the publications                    result.json

A stage is skipped where the folder has its file, so a run that was killed goes on from there. Training, a sweep and
each publisher also resume by themselves.
"""

from dataclasses import replace
from pathlib import Path

from assay.core.console import note
from assay.core.errors import ConfigError
from assay.core.files.atomic import remove
from assay.core.files.run_files import EXPORTED_FILE, FOLDS, RESULT_FILE, RUN_FILE
from assay.core.results.output import RLTrainingOutput
from assay.data.spec import Fold
from assay.publishers.union import Publishers
from assay.serving.load import load_policy
from assay.workflow.champion import open_contest
from assay.workflow.config import RunConfig, Validators
from assay.workflow.folds import adopt_first, all_folds, fold_config
from assay.workflow.provenance import exported_checksums, needs_new_verdict, with_provenance, without_idle_publishing
from assay.workflow.recurring.delay import unripe_rewards
from assay.workflow.run import Run, RunInputs, load_output
from assay.workflow.run_folder import folder as folders
from assay.workflow.run_folder.opening import open_run
from assay.workflow.run_folder.run_record import RunRecord
from assay.workflow.stages.audit import audit_log
from assay.workflow.stages.evaluate import evaluate
from assay.workflow.stages.explain import explain
from assay.workflow.stages.export import export
from assay.workflow.stages.predict import predict
from assay.workflow.stages.prepare import prepare
from assay.workflow.stages.publish import publish, store
from assay.workflow.stages.train import train
from assay.workflow.stages.validate import validate, verdict_without_test


def run_stages(run: Run) -> RLTrainingOutput:
    if run.has(RESULT_FILE):
        output = load_output(run.folder / RESULT_FILE)
    else:
        output = fit_policy(run)
        output = judge_policy(output, run.config.validator, run.config.publisher)
    return publish_if_passed(output, run.config)


def fit_policy(run: Run) -> RLTrainingOutput:
    """Fit a policy on the config's table or, given `RunInputs(setup_data=...)`, on those rows. Nothing is judged."""
    if not run.has(EXPORTED_FILE):
        if folds := all_folds(run):
            runs = {fold: _run_fold(run.config, run.inputs, fold, run.folder, resume=True) for fold in folds}
            output = adopt_first(runs, run)
        else:
            setup = prepare(run)
            plan, output = train(run, setup)
            output = replace(output, output_paths=export(run, plan))
        predict(run, output.setup_data, output.policy_path)
        period = run.inputs.recurring_period
        replace(output, recurring_period=period.isoformat() if period else None).save(run.folder / EXPORTED_FILE)
    return load_output(run.folder / EXPORTED_FILE)


def judge_policy(output: RLTrainingOutput, validators: Validators, publishers: Publishers) -> RLTrainingOutput:
    """Judge the exported file. This takes the folder alone, and no config. The publishers name the version to beat."""
    folder, setup, checksums = output.run_folder, output.setup_data, exported_checksums(output)
    record = RunRecord.load(folder / RUN_FILE)
    audit = audit_log(setup, validators, record.config, record.seed)
    output = replace(output, audit=audit.findings)
    if setup.log.test is None:
        return with_provenance(output, verdict_without_test(validators, setup), validators, checksums)
    policy, swept = load_policy(output.policy_path).for_log(setup.log.schema), output.tuning_result is not None
    evaluator, evaluation = evaluate(policy, setup, audit, validators, record.gamma, record.seed, swept=swept)
    output = replace(output, evaluation=evaluation)
    explain(policy, evaluator.episodes, setup, validators, folder)
    contest = open_contest(publishers, validators, output.workflow_id, output.period, folder)
    is_last_epoch = setup.log.eval is None or not record.compares_epochs
    verdict = validate(output, policy, setup, evaluator, contest, is_last_epoch=is_last_epoch)
    return with_provenance(output, verdict, contest.validators, checksums)


def publish_if_passed(output: RLTrainingOutput, config: RunConfig) -> RLTrainingOutput:
    if needs_new_verdict(output, config.publisher):
        note("The stored verdict lacks checks that publishing needs, so the policy is judged again.")
        output = judge_policy(without_idle_publishing(output), config.validator, config.publisher)
    store(output)  # a publisher may copy the report
    if not (output.validation_result and output.validation_result.should_publish):
        return output
    return publish(output, config.publisher, config.model)


def run_pipeline(
    config: RunConfig,
    inputs: RunInputs | None = None,
    *,
    out: folders.Folder = None,
    resume: bool = False,
    reset: bool = False,
) -> RLTrainingOutput:
    """Open the run's folder, and run every stage in it."""
    inputs = inputs or RunInputs()
    if config.recurring and not inputs.recurring_period:
        if not inputs.setup_data and (waiting := unripe_rewards(config, None)):
            raise ConfigError(f"{waiting} `assay tick` leaves them out; --set recurring=null takes them as they are.")
        note("This run reads the whole table. The schedule and window under `recurring` are for `assay tick`.")
    folder, folds = folders.choose(out, resume), config.input_table_spec.folds
    try:
        if folds and folds.only:
            return _run_fold(config, inputs, folds.only, folder, resume=resume, reset=reset)
        with open_run(config, inputs, folder, resume=resume, reset=reset) as run:
            return run_stages(run)
    finally:
        if out is None and folders.is_unused(folder):  # no other process knows its name
            remove(folder)


def _run_fold(config: RunConfig, inputs: RunInputs, fold: Fold, folder: Path, **flags: bool) -> RLTrainingOutput:
    note(f"Fold {fold.name}. A fold publishes nothing; a run of all the folds does.")
    with open_run(fold_config(config, fold), inputs, folder / FOLDS / fold.name, **flags) as run:
        return run_stages(run)

"""The stages of a run, in order. Each is a function in `stages/`, in the file of its name.

    prepare                                               the splits and the features       setup.json
    audit, foresee                                        the refusals that are sure
    train, export, predict                                the policy's files                exported.json
    evaluate, cross_validate, explain, validate           the estimates and the verdict     result.json
    publish                                               the publications                  result.json

A stage is skipped where the folder has its file, so a run that was killed goes on from there. Training, a sweep and
each publisher also resume by themselves.
"""

from collections.abc import Sequence
from dataclasses import replace

from assay.audit.auditor import Audit
from assay.core.console import note
from assay.core.errors import ConfigError
from assay.core.files.atomic import remove
from assay.core.files.run_files import EXPORTED_FILE, RESULT_FILE, RUN_FILE
from assay.core.results.evaluation import Evaluation
from assay.core.results.output import RLTrainingOutput
from assay.data.setup import SetupData
from assay.data.spec import Fold
from assay.evaluation.evaluator import Evaluator
from assay.policy.out_of_fold import OutOfFold
from assay.policy.policy import Policy
from assay.publishers.union import Publishers
from assay.serving.load import load_policy
from assay.validators.held_out import out_of_fold
from assay.workflow.champion import as_attempt, open_contest
from assay.workflow.config import RunConfig, Validators
from assay.workflow.folds import adopt_all, adopt_first, all_folds, fold_config, fold_folder, open_folds
from assay.workflow.provenance import (
    attempts_before,
    exported_checksums,
    needs_new_verdict,
    with_provenance,
    without_idle_publishing,
)
from assay.workflow.recurring.delay import unripe_rewards
from assay.workflow.run import Run, RunInputs, load_output
from assay.workflow.run_folder import folder as folders
from assay.workflow.run_folder.further_columns import with_further_columns
from assay.workflow.run_folder.opening import open_run
from assay.workflow.run_folder.run_record import RunRecord
from assay.workflow.stages.audit import audit_log
from assay.workflow.stages.cross_validate import of_mixture, of_nested
from assay.workflow.stages.evaluate import evaluate
from assay.workflow.stages.explain import explain
from assay.workflow.stages.export import export
from assay.workflow.stages.foresee import announce, foresee, refusals_of
from assay.workflow.stages.predict import predict
from assay.workflow.stages.prepare import prepare
from assay.workflow.stages.publish import publish, store
from assay.workflow.stages.spending import spending_of
from assay.workflow.stages.train import train
from assay.workflow.stages.validate import validate, verdict_without_test

_FOLDS_AT_ONCE = 10
"""Each is held open while they train together."""


def run_stages(run: Run) -> RLTrainingOutput:
    output = load_output(run.folder / RESULT_FILE) if run.has(RESULT_FILE) else None
    is_outdated = run.record.verdict_is_outdated
    # A run leaves each of its folds with an evaluation, and no verdict.
    if output is None or is_outdated or (output.evaluation and not output.validation_result):
        output = _judge_anew(run, output)
    output = publish_if_passed(output, run.config)
    if is_outdated:
        replace(run.record, verdict_is_outdated=False).save(run.folder / RUN_FILE)
    return output


def fit_policy(run: Run) -> RLTrainingOutput:
    """Fit a policy on the config's table or, given `RunInputs(setup_data=...)`, on those rows. Nothing is judged."""
    if not run.has(EXPORTED_FILE):
        setup, folds = prepare(run), all_folds(run.config)
        if setup.log.split_rule.is_cross_fit:
            _fit_mixture(run, setup, folds)
        elif folds:
            _fit_nested(run, setup, folds)
        else:
            _fit_each([(run, setup)])
    return load_output(run.folder / EXPORTED_FILE)


def judge_policy(
    output: RLTrainingOutput, validators: Validators, publishers: Publishers, audit: Audit | None = None
) -> RLTrainingOutput:
    """Judge the exported file. This takes the folder alone, and no config. The publishers name the version to beat."""
    folder, setup, checksums = output.run_folder, output.setup_data, exported_checksums(output)
    record = RunRecord.load(folder / RUN_FILE)
    audit = audit or audit_log(setup, validators, record.config, record.seed)
    output = replace(output, audit=audit.findings, outcomes=setup.log.summary.outcomes)
    if (judged := setup.log.judged) is None:
        return with_provenance(output, verdict_without_test(validators, setup), validators, checksums)
    contest = open_contest(publishers, validators, output.workflow_id, output.period)
    foreseen, earlier = (
        foresee(contest, setup, judged, audit, record.config, record.gamma),
        attempts_before(output, validators),
    )
    if not any(foreseen):
        contest = as_attempt(contest, publishers, output.workflow_id, folder, earlier)

    def evaluated(own: RLTrainingOutput) -> tuple[Policy, Evaluator, Evaluation]:
        policy, swept = out_of_fold(load_policy(own.policy_path), own.setup_data.log), own.tuning_result is not None
        return policy, *evaluate(policy, own.setup_data, audit, contest, record.gamma, record.seed, swept=swept)

    policy, evaluator, evaluation = evaluated(output)
    output = replace(output, evaluation=evaluation)
    if isinstance(policy, OutOfFold):
        output = replace(output, cross_validation=of_mixture(policy, evaluator, evaluation))
    elif record.nested_folds and not output.cross_validation:
        output = replace(output, cross_validation=of_nested(output, record.nested_folds, lambda own: evaluated(own)[2]))
    spending = spending_of(output, policy, evaluator, evaluation.confidence)
    explain(policy, evaluator.episodes, setup, validators, folder, spending)
    is_last_epoch = setup.log.eval is None or not record.compares_epochs
    verdict = validate(output, policy, setup, evaluator, contest, foreseen, is_last_epoch=is_last_epoch)
    return with_provenance(output, verdict, contest.validators, checksums, earlier)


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
        own = folder
        if folds and folds.only:
            note(f"Fold {folds.only.name}. A fold publishes nothing; a run of all the folds does.")
            config, own = fold_config(config, folds.only), fold_folder(folder, folds.only)
        with open_run(config, inputs, own, resume=resume, reset=reset) as run:
            return run_stages(run)
    finally:
        if out is None and folders.is_unused(folder):  # no other process knows its name
            remove(folder)


def _judge_anew(run: Run, stored: RLTrainingOutput | None) -> RLTrainingOutput:
    """Fit the policy, unless that is done. A `stored` verdict is replaced."""
    config, audit = run.config, None
    if not run.has(EXPORTED_FILE):
        with with_further_columns(config, run.inputs, prepare(run)) as setup:
            audit = audit_log(setup, config.validator, run.record.config, run.record.seed)
            announce(refusals_of(config, setup, audit))
    if stored and stored.validation_result:
        note("The validators have changed, so the policy is judged again.")
        output = without_idle_publishing(stored)
    else:
        output = fit_policy(run)
    with with_further_columns(config, run.inputs, output.setup_data) as setup:
        judged = judge_policy(replace(output, setup_data=setup), config.validator, config.publisher, audit)
    return replace(judged, setup_data=output.setup_data)


def _fit_each(prepared: Sequence[tuple[Run, SetupData]]) -> None:
    for each in train(prepared):
        _finish(each.run, replace(each.output, output_paths=export(each.run, each.plan.setup, [each])))


def _fit_mixture(run: Run, setup: SetupData, folds: Sequence[Fold]) -> None:
    with open_folds(run, setup, folds) as opened:
        trained = train(opened)
        _finish(run, replace(adopt_all(run, setup, trained), output_paths=export(run, setup, trained)))


def _fit_nested(run: Run, setup: SetupData, folds: Sequence[Fold]) -> None:
    for start in range(0, len(folds), _FOLDS_AT_ONCE):
        with open_folds(run, setup, folds[start : start + _FOLDS_AT_ONCE]) as opened:
            if unfinished := [(own, own_setup) for own, own_setup in opened if not own.has(EXPORTED_FILE)]:
                _fit_each(unfinished)
    _finish(run, adopt_first(run, load_output(fold_folder(run.folder, folds[0]) / EXPORTED_FILE)))


def _finish(run: Run, output: RLTrainingOutput) -> None:
    predict(run, output.setup_data, output.policy_path)
    period = run.inputs.recurring_period
    replace(output, recurring_period=period.isoformat() if period else None).save(run.folder / EXPORTED_FILE)

"""The exported file on trial: its estimates on the test split, and the verdict."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from assay.audit.auditor import Audit
from assay.core.console import note
from assay.core.files.run_files import RESULT_FILE
from assay.core.results.output import RLTrainingOutput
from assay.core.results.validation import Check, ValidationResult
from assay.data.dataset import Dataset
from assay.data.setup import SetupData
from assay.evaluation.evaluator import Evaluator
from assay.publishers.base import Publisher
from assay.reporting.html import write_report
from assay.serving.load import load_policy
from assay.validators.base import ValidationContext, Validator
from assay.validators.no_validation import NOTHING_CHECKED, NoValidation
from assay.validators.policy_improvement import PolicyImprovement
from assay.validators.verdict import reach_verdict
from assay.workflow.champion import open_contest
from assay.workflow.provenance import exported_checksums, with_provenance
from assay.workflow.run_folder.run_record import RunRecord
from assay.workflow.stages.audit import audit_log
from assay.workflow.stages.explain import explain

SAMPLE_ROWS = 50_000
"""Of the train or eval split, to fit estimators on."""

_NO_TEST_EPISODES = Check(
    "TestSplit", False, "Cannot tell: the log is so small that no episode fell into the test split. Log more episodes."
)


def judge(
    output: RLTrainingOutput, validators: Sequence[Validator], publishers: Sequence[Publisher], record: RunRecord
) -> RLTrainingOutput:
    """Fill in the evaluation and the verdict. The publishers say which live version the policy must beat."""
    setup = output.setup_data
    assert setup is not None
    checksums = exported_checksums(output)
    config = json.loads(record.config_json or "{}")
    audit = audit_log(setup, validators, config, record.seed)
    output = replace(output, audit=audit.findings)
    if setup.log.test is None:
        verdict = _verdict_without_test(validators, setup)
        return replace(output, validation_result=verdict and with_provenance(verdict, output, validators, checksums))
    note(f"Judging the exported policy on {setup.log.test.episodes:,} test episodes.")
    policy = load_policy(output.policy_path).for_log(setup.log.schema)
    evaluator = evaluator_of_test_split(setup, record.gamma, record.seed, audit, swept=output.tuning_result is not None)
    output = replace(output, evaluation=evaluator.evaluate(policy, stated_confidence(validators)))
    explain(policy, evaluator.episodes, setup, validators, output.run_folder)
    period = datetime.fromisoformat(output.recurring_period) if output.recurring_period else None
    contest = open_contest(publishers, validators, output.workflow_id, period, output.run_folder)
    context = ValidationContext(
        policy=policy,
        policy_path=output.policy_path,
        episodes=evaluator.episodes,
        evaluator=evaluator,
        setup=setup,
        live=contest.live,
        recurring_period=period,
        error_share=contest.error_share,
        is_last_epoch=_kept_the_last_epoch(config, setup),
    )
    verdict = reach_verdict(contest.validators, output, context)
    return replace(output, validation_result=with_provenance(verdict, output, contest.validators, checksums))


def stated_confidence(validators: Sequence[Validator]) -> float:
    """Intervals are stated at the confidence that the verdict asks for."""
    asked = (validator.confidence for validator in validators if isinstance(validator, PolicyImprovement))
    return max(asked, default=PolicyImprovement().confidence)


def store(output: RLTrainingOutput) -> RLTrainingOutput:
    """Write the result, and the report that is drawn from it."""
    output.save(output.run_folder / RESULT_FILE)
    write_report(output.run_folder)
    return output


def evaluator_of_test_split(
    setup: SetupData, gamma: float, seed: int, audit: Audit | None = None, swept: bool = False
) -> Evaluator:
    """The winner of a sweep has fitted the eval split's luck, so then no model that speaks alone learns from that."""
    log = setup.log
    assert log.test is not None
    seen = [split for split in (log.train, log.eval) if split]
    support = log.eval.load(SAMPLE_ROWS, seed) if log.eval and not swept else None
    trained_on = (Dataset.union(seen) if swept else log.train).load(SAMPLE_ROWS, seed)
    return Evaluator.from_dataset(
        log.test, setup.problem(), gamma, seed=seed, support=support, trained_on=trained_on, audit=audit, seen=seen
    )


def _kept_the_last_epoch(config: Mapping[str, Any], setup: SetupData) -> bool:
    """For want of any comparison."""
    asked = [manager["eval_parameters"]["calc_cpe_in_training"] for manager in config.get("model", {}).values()]
    return setup.log.eval is None or not all(asked)


def _verdict_without_test(validators: Sequence[Validator], setup: SetupData) -> ValidationResult | None:
    if all(isinstance(validator, NoValidation) for validator in validators):
        return ValidationResult(True, [NOTHING_CHECKED])
    return ValidationResult(False, [_NO_TEST_EPISODES]) if setup.log.split_rule.tests else None

"""The validators' verdict on a policy that has its estimates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check, ValidationResult
from assay.data.setup import SetupData
from assay.policy.policy import Policy
from assay.validators.base import ValidationContext, Validator
from assay.validators.budget_check import BudgetCheck
from assay.validators.no_validation import NOTHING_CHECKED, NoValidation
from assay.validators.policy_improvement import named_baseline
from assay.validators.verdict import reach_verdict
from assay.workflow.champion import Contest

if TYPE_CHECKING:
    from assay.evaluation.evaluator import Evaluator


def validate(
    output: PolicyOutput,
    policy: Policy,
    setup: SetupData,
    evaluator: "Evaluator",
    contest: Contest,
    foreseen: Sequence[Check | None],
    *,
    is_last_epoch: bool = False,
) -> ValidationResult:
    context = ValidationContext(
        policy=policy,
        policy_path=output.policy_path if output.output_paths else None,
        episodes=evaluator.episodes,
        evaluator=evaluator,
        setup=setup,
        live=contest.live,
        recurring_period=contest.period,
        error_share=contest.error_share,
        is_last_epoch=is_last_epoch,
        baseline=named_baseline(contest.validators, setup.log.schema),
    )
    validators = contest.validators
    if setup.budget and not any(isinstance(validator, NoValidation) for validator in validators):
        validators = (*validators, BudgetCheck())
    return reach_verdict(validators, output, context, foreseen)


def verdict_without_test(validators: Sequence[Validator], setup: SetupData) -> ValidationResult | None:
    """None where the config asks for no test split."""
    if all(isinstance(validator, NoValidation) for validator in validators):
        return ValidationResult(True, [NOTHING_CHECKED])
    noun = setup.log.schema.noun
    reason = f"Cannot tell: the log is so small that no {noun} fell into the test split. Log more {noun}s."
    refusal = ValidationResult(False, [Check("TestSplit", False, reason)], is_attempt=False)
    return refusal if setup.log.split_rule.tests else None

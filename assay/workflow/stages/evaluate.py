"""Off-policy evaluation of a policy on the rows that it didn't learn from."""

from contextlib import suppress
from typing import Literal

from assay.audit.auditor import Audit
from assay.core.console import note
from assay.core.errors import AssayError
from assay.core.results.evaluation import Evaluation
from assay.core.wording import counted
from assay.data.dataset import Dataset
from assay.data.setup import SetupData
from assay.evaluation.baselines import Goal
from assay.evaluation.budget.evaluator import BudgetEvaluator
from assay.evaluation.evaluator import Evaluator
from assay.policy.out_of_fold import OutOfFold
from assay.policy.policy import Policy
from assay.validators.base import budgeted
from assay.validators.policy_improvement import PolicyImprovement
from assay.workflow.champion import Contest

SAMPLE_ROWS = 50_000
"""Of the train or eval split, to fit estimators on."""

Split = Literal["test", "all"]


def evaluate(
    policy: Policy,
    setup: SetupData,
    audit: Audit,
    contest: Contest,
    gamma: float,
    seed: int,
    *,
    split: Split = "test",
    swept: bool = False,
) -> tuple[Evaluator, Evaluation]:
    """Intervals are stated at the confidence that the verdict asks for."""
    log = setup.log
    if split == "all" or log.split_rule.is_cross_fit:
        rows = log.whole if split == "all" else log.judged
        folds = policy.folds if isinstance(policy, OutOfFold) else None
        assert rows is not None
        note(f"Judging the policy on all {counted(rows.episodes, log.schema.noun)}{', out of fold' if folds else ''}.")
        seen = [rows] if folds else []
        evaluator = _evaluator_class(setup).from_dataset(
            rows, setup.problem(), gamma, seed=seed, audit=audit, seen=seen, folds=folds
        )
    else:
        assert log.test is not None
        note(f"Judging the policy on {counted(log.test.episodes, f'test {log.schema.noun}')}.")
        evaluator = evaluator_of_test_split(setup, gamma, seed, audit, swept)
    gates = [validator for validator in contest.validators if isinstance(validator, PolicyImprovement)]
    confidence, goals = max(gate.confidence for gate in gates or [PolicyImprovement()]), []
    for gate in gates:
        with suppress(AssayError):  # the validator's own answer says what is wrong with its baseline
            baseline = gate.baseline_on(log.schema)
            evaluator.standing(policy, baseline, confidence)
            goals.append(Goal(baseline, gate.min_lift, budgeted(gate.confidence, contest.error_share)))
    return evaluator, evaluator.evaluate(policy, confidence, goals)


def evaluator_of_test_split(
    setup: SetupData, gamma: float, seed: int, audit: Audit | None = None, swept: bool = False
) -> Evaluator:
    """The winner of a sweep has overfitted the eval split, so then no model-based estimator is fitted on that."""
    log = setup.log
    assert log.test is not None
    seen = [split for split in (log.train, log.eval) if split]
    support = log.eval.load(SAMPLE_ROWS, seed) if log.eval and not swept else None
    trained_on = (Dataset.union(seen) if swept else log.train).load(SAMPLE_ROWS, seed)
    return _evaluator_class(setup).from_dataset(
        log.test, setup.problem(), gamma, seed=seed, support=support, trained_on=trained_on, audit=audit, seen=seen
    )


def _evaluator_class(setup: SetupData) -> type[Evaluator]:
    return BudgetEvaluator if setup.budget else Evaluator

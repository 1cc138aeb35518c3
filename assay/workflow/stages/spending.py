"""What other budgets would buy, from the exported file and the rows that judge it."""

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.core.results.explanation import Spending
from assay.core.results.output import RLTrainingOutput
from assay.evaluation.budget.evaluator import BudgetEvaluator
from assay.evaluation.budget.qini import qini_curves
from assay.evaluation.evaluator import Evaluator
from assay.policy.out_of_fold import OutOfFold
from assay.policy.policy import Policy
from assay.policy.states import States
from assay.serving.load import load_policy


def spending_of(output: RLTrainingOutput, policy: Policy, evaluator: Evaluator, confidence: float) -> Spending | None:
    """None without a budget."""
    if not isinstance(evaluator, BudgetEvaluator):
        return None
    loaded, budget = load_policy(output.policy_path), evaluator.budget
    solutions = output.training_report.solutions if output.training_report else []
    tree_price = solutions[0].price if solutions else 0.0

    def scorer(states: States) -> tuple[Floats, Floats, Integers]:
        files = loaded.members if isinstance(policy, OutOfFold) else [loaded]
        member = policy.folds(states) if isinstance(policy, OutOfFold) else np.zeros(len(states), int)
        scores, costs = np.empty(states.allowed.shape), np.empty(states.allowed.shape)
        for number in np.unique(member):
            rows = np.flatnonzero(member == number)
            outputs = files[number].outputs(states.take(rows))
            costs[rows] = outputs.get("costs", budget.by_action)  # a rule's file has neither output
            scores[rows] = outputs.get("gross_scores", outputs["scores"] + tree_price * costs[rows])
        return scores, costs, member

    targeted, at_random = qini_curves(evaluator, policy, scorer, output.setup_data.problem(), confidence)
    return Spending(
        at_most=budget.at_most,
        logged=evaluator.spend(None)[0].value,
        cheapest=str(evaluator.cheapest.action),
        targeted=targeted,
        at_random=at_random,
    )

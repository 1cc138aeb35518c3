"""The verdict under a budget: the policy must keep it, and what doesn't keep it is no rival."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from assay.core.arrays import Flags
from assay.core.errors import DataError
from assay.core.files.run_files import SETUP_FILE
from assay.core.results.evaluation import Interval
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.core.wording import figure, percent, with_interval
from assay.data.budget import CONFIDENCE, LogBudget
from assay.data.dataset import Dataset
from assay.data.setup import PreparedLog, SetupData
from assay.evaluation.baselines import BaselinePolicy
from assay.evaluation.diagnostics.drift import Claim
from assay.policy.policy import Policy
from assay.serving.load import load_policy
from assay.validators.base import ValidationContext, Validator, rows_to_check
from assay.validators.held_out import out_of_fold

if TYPE_CHECKING:
    from assay.evaluation.budget.evaluator import BudgetEvaluator
    from assay.evaluation.standing import Standing

_MOST_NAMED = 5
_CONFIDENCE_OF_A_CHANGE = 0.99


@dataclass(frozen=True, kw_only=True)
class BudgetCheck(Validator):
    """Added wherever there is a `budget`, and never named in a config.

    A policy that is tuned to the bound is measured on either side of it. So the spend's interval must reach down to
    the bound, and lie wholly under the bound plus its tolerance. The latest rows must not show more than that.
    """

    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        budget, (spend, doubts) = _evaluator(context).budget, _spend(context.policy, context)
        if doubts:
            return Check(self.tag, False, " ".join(["The log cannot tell what the policy would spend.", *doubts]))
        found = f"A decision costs {with_interval(spend, CONFIDENCE)}"
        bound, figures = f"the budget of {figure(budget.at_most)}", {"spend": spend}
        if _exceeds(spend.lower, budget.at_most):
            remedy = "If Assay priced it, the rows that judge are unlike those that it learned from: use recent rows."
            return Check(self.tag, False, f"{found}, which breaks {bound}. {remedy}", figures)
        if _exceeds(spend.upper, budget.tolerated):
            reason = (
                f"{found}, so the log cannot tell whether the policy keeps {bound}: it must rule out "
                f"{figure(budget.tolerated)}. Log more decisions, or raise budget.tolerance."
            )
            return Check(self.tag, False, reason, figures)
        if change := _latest_overspend(context):
            return Check(self.tag, False, f"{found} over the whole log. {change}", figures)
        keeps = "is within chance of" if _exceeds(spend.value, budget.at_most) else "keeps"
        return Check(self.tag, True, f"{found}, which {keeps} {bound}.{_free_actions(budget, context)}", figures)


def rows_that_check(column: str | None, log: PreparedLog) -> Dataset | None:
    """Costs by action read no outcome, so where the splits are random, every row is evidence of a spend."""
    return log.whole if not column and log.split_rule.by in ("hash", "strata", "fold") else log.judged


def why_cut_down(baseline: BaselinePolicy, context: ValidationContext) -> list[str]:
    if baseline.share == 1:
        return []
    return [
        f"That baseline would break the budget, so it makes a random {percent(round(baseline.share, 3))} of the "
        f"decisions, and '{_evaluator(context).cheapest.action}' the rest."
    ]


def overspending_live(context: ValidationContext) -> tuple[BaselinePolicy, str] | None:
    """The live version, with a sentence, if it breaks the budget. Chance alone must not make one seem to."""
    live, budget = context.live, context.setup.budget
    if live is None or budget is None:
        return None
    try:
        policy = out_of_fold(load_policy(live.policy_path), context.setup.log)
        own, (spend, doubts) = SetupData.load(live.folder / SETUP_FILE).budget, _spend(policy, context)
    except DataError:  # BeatsLive says what is wrong
        return None
    has_same_costs = own and own.column == budget.column and (own.column or own.by_action == budget.by_action)
    if own and has_same_costs and own.at_most <= budget.at_most:  # it was tuned to this bound, or a lower one
        breaks = _exceeds(spend.lower, budget.at_most) and _exceeds(spend.value, budget.tolerated)
    else:
        breaks = _exceeds(spend.value, budget.at_most)
    if doubts or not breaks:
        return None
    news = f"Live version {live.version} spends {figure(spend.value)}, which breaks the budget, so it can't stay."
    return BaselinePolicy(f"live version {live.version}", policy), news


def against_overspender(
    tag: str, context: ValidationContext, among: Flags | None, confidence: float, min_lift: float
) -> Check | None:
    """`BeatsLive`'s answer where the live version breaks the budget: a policy that keeps it need not be better."""
    if not (found := overspending_live(context)):
        return None
    cut, comparison = _evaluator(context).compare_affordable(context.policy, found[0], among)
    lift = comparison.lift(confidence)
    is_worse = lift.upper < min(min_lift, 0) and not comparison.doubts
    finding = "so the policy is worse than that" if is_worse else "which doesn't show the policy to be worse"
    reason = f"{found[1]} The lift over {cut.name} is {with_interval(lift, confidence)}, {finding}."
    return Check(tag, not is_worse, reason, {"lift": lift})


def excused(context: ValidationContext, standing: "Standing", confidence: float, min_lift: float) -> str | None:
    """Why a policy passes that is only not shown to beat baselines that were cut down, if it does.

    A refusal would leave a version live that breaks the budget. So then it is enough to beat the cheapest action.
    """
    unbeaten = [rival for rival in standing.closest if rival.lift.lower <= min_lift]
    if any(rival.baseline.share == 1 for rival in unbeaten) or not (found := overspending_live(context)):
        return None
    evaluator = _evaluator(context)
    comparison = evaluator.compare(context.policy, evaluator.cheapest.policy)
    lift = comparison.lift(confidence)
    if comparison.doubts or lift.lower <= min_lift:
        return None
    if evaluator.drift(Claim(limit=min_lift), context.policy, evaluator.cheapest.policy):
        return None
    return (
        f"{found[1]} So it is enough that the policy beats {evaluator.cheapest.name}, "
        f"by {with_interval(lift, confidence)}."
    )


def _evaluator(context: ValidationContext) -> "BudgetEvaluator":
    return cast("BudgetEvaluator", context.evaluator)


def _spend(policy: Policy, context: ValidationContext) -> tuple[Interval, list[str]]:
    """On all the rows that can tell, unless those that judge show by themselves that the budget is broken."""
    from assay.evaluation.budget.evaluator import spend_on  # it needs torch

    evaluator, log = _evaluator(context), context.setup.log
    (judged, doubts), budget = evaluator.spend(policy), evaluator.budget
    spend, rows = judged.interval(CONFIDENCE), rows_that_check(budget.column, log)
    has_more = rows and rows != log.judged and min(rows.rows, rows_to_check(rows)) > len(context.episodes)
    if rows and has_more and not _exceeds(spend.lower, budget.at_most):
        spend = spend_on(rows.load(rows_to_check(rows)), policy, budget).interval(CONFIDENCE)
    return spend, doubts


def _latest_overspend(context: ValidationContext) -> str | None:
    """A price keeps the budget only for the mix of states, and the costs, that it was found on."""
    evaluator = _evaluator(context)
    for since, spend in evaluator.latest_spends(context.policy):
        late, budget = spend.interval(_CONFIDENCE_OF_A_CHANGE), evaluator.budget
        if _exceeds(late.lower, budget.at_most) and _exceeds(late.value, budget.tolerated):
            return (
                f"But the world has changed: since {since} it costs {figure(late.value)}, which breaks the budget of "
                f"{figure(budget.at_most)}. Train on the recent rows alone, with row_filter or a shorter window."
            )
    return None


def _exceeds(spend: float, bound: float) -> bool:
    """By more than the rounding of float32 costs."""
    return spend > bound + 1e-6 * abs(bound) + 1e-9


def _free_actions(budget: LogBudget, context: ValidationContext) -> str:
    """An action that joins the log later has no cost until the config gives it one, so the verdict names them."""
    costs = zip(context.setup.log.schema.actions, budget.by_action, strict=True)
    free = [f"'{name}'" for name, cost in costs if not (cost or budget.column)]
    more = f" and {len(free) - _MOST_NAMED:,} more" if free[_MOST_NAMED:] else ""
    return f" Counted as free: {', '.join(free[:_MOST_NAMED])}{more}." if free else ""

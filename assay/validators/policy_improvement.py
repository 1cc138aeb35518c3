"""The main gate: the log must show a lift."""

import json
from dataclasses import dataclass
from typing import Annotated, get_args

from pydantic import AfterValidator

from assay.audit.log import Kind
from assay.core.config.fields import Flag, Number
from assay.core.config.union import ONE_OR_MANY
from assay.core.errors import suggest
from assay.core.results.evaluation import Interval
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.core.wording import figure, percent, with_interval
from assay.evaluation.diagnostics.drift import Claim
from assay.validators.base import Confidence, ValidationContext, Validator

_ASSUMPTION = "assumes that the features hold all that the logger saw"
_CONSENT = "say so with PolicyImprovement: {require_propensities: false}."
_UNEXAMINED = (
    "Only a model can judge it, and it is the last and least cautious epoch, which nothing compared with the others. "
    "Leave eval_parameters.calc_cpe_in_training on, and keep an eval split."
)
MOST_CAUSES = 3


def _known_finding(name: str) -> str:
    if (kind := name.partition(":")[0]) not in get_args(Kind):
        raise ValueError(f"the audit has no finding '{kind}'. {suggest(kind, get_args(Kind))}")
    return name


FindingName = Annotated[str, AfterValidator(_known_finding)]


@dataclass(frozen=True, kw_only=True)
class PolicyImprovement(Validator):
    """Passes where the whole interval of the lift over the logging policy lies above `min_lift`."""

    confidence: Confidence = 0.95
    """Of the two-sided interval. At 0.95, a policy with no lift passes about once in 40 tries."""
    min_lift: Number = 0.0
    """The least lift to show, in the value's units. A negative one means "no worse than by this much"."""
    require_propensities: Flag = True
    """Refuse a log without propensities, or a continuous one. Turn it off if the features hold all the logger saw."""
    accept_findings: Annotated[tuple[FindingName, ...], ONE_OR_MANY] = ()
    """The audit's findings that you know to be harmless, by name. They neither block nor widen; the report says so."""

    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        confidence = context.budgeted(self.confidence)
        lift, doubts = context.comparison.lift(confidence), _doubts(output, context)
        passed, sentences = lift.lower > self.min_lift and not doubts, [self._finding(lift, confidence, doubts)]
        if passed and (drift := context.evaluator.drift(Claim(limit=self.min_lift), context.policy)):
            passed, sentences = False, [f"Over the whole log the lift is {figure(lift.value)}.", drift]
        elif not passed and not doubts and lift.upper > self.min_lift:
            sentences += context.evaluator.causes(context.policy)[:MOST_CAUSES]
        if context.error_share < 1:
            sentences.append(f"Attempts share one error budget, so this one needs over {percent(self.confidence)}.")
        if refusal := _want_of_propensities(context):
            if self.require_propensities:
                return Check(self.tag, False, f"{refusal} On that assumption: {sentences[0]}", {"lift": lift})
            sentences.append(f"With no propensities to go by, this {_ASSUMPTION}.")
        return Check(self.tag, passed, " ".join(sentences), {"lift": lift})

    def _finding(self, lift: Interval, confidence: float, doubts: list[str]) -> str:
        found, least = f"the lift is {with_interval(lift, confidence)}", figure(self.min_lift)
        if doubts:
            return " ".join(["The log cannot tell whether the policy is better.", *doubts])
        if lift.lower > self.min_lift:
            claim = "better" if self.min_lift >= 0 else "not much worse"
            return f"The log shows that the policy is {claim}: {found}, all above {least}."
        if lift.upper < self.min_lift:
            claim = "worse" if lift.upper < 0 else "not better by enough"
            return f"The log shows that the policy is {claim}: {found}, all below {least}."
        return f"The log cannot tell: {found}, and the interval must lie above {least}."


def _doubts(output: PolicyOutput, context: ValidationContext) -> list[str]:
    """A broken log explains any doubt of the estimate, so then only the audit is heard."""
    if blocking := [fault for fault in context.evaluator.audit.faults if fault.blocks][:MOST_CAUSES]:
        names = ", ".join(json.dumps(fault.name, ensure_ascii=False) for fault in blocking)
        accept = f"If you know better, say so with PolicyImprovement: {{accept_findings: [{names}]}}."
        return [*(fault.message for fault in blocking), accept]
    rests_on_a_model = output.evaluation is not None and output.evaluation.primary == "rollouts"
    return context.comparison.doubts or [_UNEXAMINED] * (rests_on_a_model and context.is_last_epoch)


def _want_of_propensities(context: ValidationContext) -> str | None:
    """The refusal, where no logged propensity backs the estimates."""
    if no_weights := context.evaluator.no_weights:
        return f"{no_weights}, so any verdict {_ASSUMPTION}. If they do, {_CONSENT}"
    if context.episodes.propensity is None:
        return (
            f"The log has no propensities, so any verdict {_ASSUMPTION}. "
            f"Log the probability of each action as action_probability or, if that assumption holds, {_CONSENT}"
        )
    return None

"""The main gate: the log must show a lift."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, get_args

from pydantic import AfterValidator

from assay.audit.auditor import Audit
from assay.audit.log import Kind
from assay.core.config.base import parse
from assay.core.config.fields import Flag, Number
from assay.core.config.union import ONE_OR_MANY
from assay.core.errors import AssayError, ConfigError, suggest
from assay.core.results.evaluation import Interval
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.core.wording import figure, percent, with_interval
from assay.data.schema import LogSchema
from assay.data.setup import PreparedLog
from assay.evaluation.baselines import BEST_CONSTANT, LOGGER, BaselinePolicy, with_columns_in_states
from assay.evaluation.diagnostics.drift import Claim
from assay.evaluation.diagnostics.likeness import exploration_of
from assay.validators.base import Confidence, LogContext, ValidationContext, Validator, rows_to_check
from assay.validators.baselines.config import KEY, BaselineConfig, NamedBaseline, baseline_on
from assay.validators.baselines.rule_columns import unknowable_column
from assay.validators.baselines.support import why_unsupported
from assay.validators.budget_check import excused, why_cut_down

if TYPE_CHECKING:
    from assay.evaluation.standing import Standing

_ASSUMPTION = "assumes that the features hold all that the logger saw"
_CONSENT = "say so with PolicyImprovement: {require_propensities: false}."
_CANNOT_TELL = "The log cannot tell whether the policy is better"
_UNEXAMINED = (
    "Only a model can judge it, and it is the last and least cautious epoch, which nothing compared with the others. "
    "Leave eval_parameters.calc_cpe_in_training on, and keep an eval split."
)
_ONLY_A_MODEL = (
    f"The logged densities follow the policy for too few steps, so only a model can judge it, which {_ASSUMPTION}. "
    f"If they do, {_CONSENT}"
)
MOST_CAUSES = 3


def _known_finding(name: str) -> str:
    if (kind := name.partition(":")[0]) not in get_args(Kind):
        raise ValueError(f"the audit has no finding '{kind}'. {suggest(kind, get_args(Kind))}")
    return name


FindingName = Annotated[str, AfterValidator(_known_finding)]


@dataclass(frozen=True, kw_only=True)
class PolicyImprovement(Validator):
    """Passes where the whole interval of the lift over the baseline lies above `min_lift`."""

    baseline: BaselineConfig = "logged"
    """What the policy must beat: the logging policy, every constant action, or one that you name."""
    confidence: Confidence = 0.95
    """Of the two-sided interval. At 0.95, a policy with no lift passes about once in 40 tries."""
    min_lift: Number = 0.0
    """The least lift to show, in the value's units. A negative one means "no worse than by this much"."""
    require_propensities: Flag = True
    """Refuse a verdict that no logged propensity or density backs. Turn it off if features hold all the logger saw."""
    accept_findings: Annotated[tuple[FindingName, ...], ONE_OR_MANY] = ()
    """The audit's findings that you know to be harmless, by name. They neither block nor widen; the report says so."""

    @property
    def _baseline(self) -> BaselineConfig:
        """A user's subclass is taken unchecked, so its field may still be a mapping."""
        config: BaselineConfig = parse(BaselineConfig, self.baseline, key=KEY)
        return config

    def baseline_on(self, schema: LogSchema) -> BaselinePolicy:
        return baseline_on(schema, self._baseline)

    def required_columns(self) -> tuple[str, ...]:
        return config.columns() if isinstance(config := self._baseline, NamedBaseline) else ()

    def check_fits(self, log: PreparedLog) -> None:
        def refuse(finding: str) -> None:  # a misspelt category makes a weak baseline
            raise ConfigError(f"{finding} Correct it, or take that test out of the rule.")

        if policy := baseline_on(log.schema, self._baseline, refuse).policy:
            policy(with_columns_in_states(log.whole.load(rows_to_check(log.whole)), self.required_columns()).states)

    def sure_refusal(self, context: LogContext) -> str | None:
        schema = context.setup.log.schema
        causes = (
            self.require_propensities and _want_of_propensities(schema, context.audit),
            unknowable := unknowable_column(self.required_columns(), context, self.accept_findings),
            not unknowable and self._want_of_evidence(context),
        )
        return " ".join(cause for cause in causes if cause) or None

    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        evaluator, policy, schema = context.evaluator, context.policy, context.setup.log.schema
        confidence, baseline = context.budgeted(self.confidence), self.baseline_on(schema)
        standing = evaluator.standing(policy, baseline, confidence)
        lift, doubts = standing.lift, _doubts(output, context, standing)
        baseline = baseline if baseline is BEST_CONSTANT else standing.best.baseline  # it may have been cut down
        rivals = [rival.baseline.policy for rival in standing.closest]
        passed, sentences = (
            lift.lower > self.min_lift and not doubts,
            [self._finding(baseline, lift, confidence, doubts)],
        )
        if passed and (drift := evaluator.drift(Claim(limit=self.min_lift), policy, *rivals)):
            passed, sentences = False, [f"Over the whole log the lift{_over(baseline)} is {figure(lift.value)}.", drift]
        elif not doubts and evaluator.is_baseline(policy, standing):
            sentences.insert(0, f"Apart from exploration, the policy is the baseline: {standing.best.baseline.name}.")
        elif not passed and not doubts and lift.upper > self.min_lift:
            if excuse := excused(context, standing, confidence, self.min_lift):
                passed, sentences = True, [excuse, f"The lift{_over(baseline)} is {with_interval(lift, confidence)}."]
            else:
                sentences += evaluator.causes(policy, rivals[0])[:MOST_CAUSES]
        sentences += _about_baseline(context, baseline, standing, passed=passed)
        if assumption := standing.closest[0].comparison.assumption:
            sentences.append(assumption)
        if context.error_share < 1:
            sentences.append(f"Attempts share one error budget, so this one needs over {percent(self.confidence)}.")
        of_a_model = _ONLY_A_MODEL if evaluator.trusts_a_model(policy, *rivals) else None
        if refusal := _want_of_propensities(schema, evaluator.audit) or of_a_model:
            if self.require_propensities:
                return Check(self.tag, False, f"{refusal} On that assumption: {sentences[0]}", {"lift": lift})
            sentences.append(f"With no propensities to go by, this {_ASSUMPTION}.")
        return Check(self.tag, passed, " ".join(sentences), {"lift": lift})

    def _finding(self, baseline: BaselinePolicy, lift: Interval, confidence: float, doubts: list[str]) -> str:
        found, least = f"the lift{_over(baseline)} is {with_interval(lift, confidence)}", figure(self.min_lift)
        if doubts:
            return " ".join([f"{_CANNOT_TELL}.", *doubts])
        if lift.lower > self.min_lift:
            claim = "better" if self.min_lift >= 0 else "not much worse"
            return f"The log shows that the policy is {claim}: {found}, all above {least}."
        if lift.upper < self.min_lift:
            claim = "worse" if lift.upper < 0 else "not better by enough"
            return f"The log shows that the policy is {claim}: {found}, all below {least}."
        return f"The log cannot tell: {found}, and the interval must lie above {least}."

    def _want_of_evidence(self, context: LogContext) -> str | None:
        if doubts := _blocking_findings(context.audit) or context.doubts:
            return " ".join([f"{_CANNOT_TELL}.", *doubts])
        episodes = with_columns_in_states(context.episodes, self.required_columns())
        baseline = self.baseline_on(context.setup.log.schema)
        return self._want_of_room(context) or why_unsupported(baseline, replace(context, episodes=episodes))

    def _want_of_room(self, context: LogContext) -> str | None:
        """Why no policy at all could have a lift above `min_lift`."""
        log, states = context.setup.log, context.episodes.states
        if self.min_lift < 0:
            return None
        if context.holds_all and states.option_counts.max() == 1:
            return f"No judged {log.schema.noun} allows more than one action, so no policy can be better."
        if context.sequential or not (rewards := log.whole.rewards) or self.min_lift < rewards.high - rewards.low:
            return None
        if rewards.low == rewards.high:
            return f"Every reward is {figure(rewards.low)}, so no policy can be better. Check the reward's column."
        return (
            f"Rewards go from {figure(rewards.low)} to {figure(rewards.high)}, so no policy can be better by "
            f"{figure(self.min_lift)}. Lower min_lift, which is in the reward's units."
        )


def named_baseline(validators: Sequence[Validator], schema: LogSchema) -> BaselinePolicy:
    """The logger, where they name none. `best_constant` is a bar to clear, and no policy that anybody runs."""
    for validator in validators:
        with suppress(AssayError):  # its own answer says what is wrong with the baseline
            if isinstance(validator, PolicyImprovement) and (baseline := validator.baseline_on(schema)).policy:
                return baseline
    return LOGGER


def _over(baseline: BaselinePolicy) -> str:
    return "" if baseline is LOGGER else f" over {baseline.name}"


def _about_baseline(
    context: ValidationContext, baseline: BaselinePolicy, standing: "Standing", *, passed: bool
) -> list[str]:
    best, closest, found = standing.best.baseline, standing.closest[0].baseline, []
    if best.policy is None:
        return why_cut_down(best, context)
    if baseline is BEST_CONSTANT:
        doubt = "" if passed or closest is best else f", and the log cannot rule out {closest.name}"
        found.append(f"The best seems to be {best.name}{doubt}.")
    found += why_cut_down(best, context)
    if best.share == 1 and exploration_of(best.policy, context.evaluator.probe, context.setup.log.schema.action_space):
        found.append("Where the baseline's action is forbidden, it takes an allowed one at random.")
    if passed and not context.setup.budget and context.comparison.lift(0.95).upper < 0:
        found.append("The policy is worse than the logging policy, though. To require both, list this validator twice.")
    return found


def _blocking_findings(audit: Audit) -> list[str]:
    if not (blocking := [fault for fault in audit.faults if fault.blocks][:MOST_CAUSES]):
        return []
    names = ", ".join(json.dumps(fault.name, ensure_ascii=False) for fault in blocking)
    accept = f"If you know better, say so with PolicyImprovement: {{accept_findings: [{names}]}}."
    return [*(fault.message for fault in blocking), accept]


def _doubts(output: PolicyOutput, context: ValidationContext, standing: "Standing") -> list[str]:
    """A broken log explains any doubt of the estimate, so then only the audit is heard."""
    rests_on_a_model = output.evaluation is not None and output.evaluation.primary == "rollouts"
    unexamined = [_UNEXAMINED] * (rests_on_a_model and context.is_last_epoch)
    return _blocking_findings(context.evaluator.audit) or standing.doubts or unexamined


def _want_of_propensities(schema: LogSchema, audit: Audit) -> str | None:
    """The refusal, where no logged propensity backs the estimates."""
    if audit.has_wrong_densities and not audit.blocks:  # otherwise the finding itself says so
        return f"The audit found the logged densities wrong, so any verdict {_ASSUMPTION}. If they do, {_CONSENT}"
    if not schema.has_propensities:
        remedy = (
            "Add noise to each action, and log its density as action_probability"
            if schema.action_space.low
            else "Log the probability of each action as action_probability, or give an experiment's "
            "input_table_spec.traffic_split"
        )
        return (
            f"The log has no propensities, so any verdict {_ASSUMPTION}. "
            f"{remedy}. Or, if that assumption holds, {_CONSENT}"
        )
    return None

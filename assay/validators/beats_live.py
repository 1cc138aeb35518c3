"""Champion against challenger: a candidate must beat the version that is live."""

import json
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from assay.core.config.fields import Name, Number
from assay.core.config.union import ONE_OR_MANY
from assay.core.errors import DataError
from assay.core.results.evaluation import Interval
from assay.core.results.output import PolicyOutput
from assay.core.results.validation import Check
from assay.core.wording import counted, figure, percent, with_interval
from assay.data.setup import SetupData
from assay.evaluation.baselines import BaselinePolicy
from assay.evaluation.diagnostics.drift import Claim
from assay.evaluation.diagnostics.overlap import LEAST_UNITS
from assay.registry.version import Version
from assay.serving.load import LoadedPolicy, check_fits_log, load_policy
from assay.validators.base import ROWS_TO_CHECK, Confidence, LogContext, ValidationContext, Validator
from assay.validators.baselines.support import why_unsupported
from assay.validators.budget_check import against_overspender
from assay.validators.held_out import out_of_fold, split_rule_of, unseen_episodes, why_seen

_MOST_UNLOGGED = 0.05
"""Exploration alone gives an action less. What an action that it favours earns may lie beyond this log's rewards."""


@dataclass(frozen=True, kw_only=True)
class BeatsLive(Validator):
    """Passes where the whole interval of the lift over the live version lies above `min_lift`.

    It is added wherever a version is live. List it only to change its settings.
    """

    confidence: Confidence = 0.95
    """All attempts on one live version in any 90 days together give a false yes with a chance under 1 - confidence."""
    min_lift: Number = 0.0
    """The least lift to show, in the value's units. A negative one means "no worse than by this much"."""
    retired_actions: Annotated[tuple[Name, ...], ONE_OR_MANY] = ()
    """Actions of the live version that can no longer be taken. It is judged as if they were forbidden."""

    def sure_refusal(self, context: LogContext) -> str | None:
        if (live := context.live) is None:
            return None
        if obstacle := why_incomparable(live, context.setup):
            return obstacle
        log, rival = context.setup.log, f"live version {live.version}"
        if context.doubts:
            return " ".join([f"The log cannot tell whether the policy beats {rival}.", *context.doubts])
        among = unseen_episodes(split_rule_of(live.folder), log, context.episodes)
        if context.holds_all and among is not None and len(np.unique(context.episodes.unit[among])) < LEAST_UNITS:
            return _all_seen(live)
        if not context.runs_files:
            return None
        loaded = load_policy(live.policy_path)
        if sum((unlogged := self._unlogged(loaded, context)).values()) * context.decisions > _MOST_UNLOGGED:
            return _cannot_value(live, unlogged)
        return why_unsupported(BaselinePolicy(rival, out_of_fold(loaded, log)), context)

    def do_validate(self, output: PolicyOutput, context: ValidationContext) -> Check:
        live = context.live
        if live is None:
            return Check(self.tag, True, "No version is live, so there is none to beat.")
        obstacle = why_incomparable(live, context.setup)
        if obstacle:
            return Check(self.tag, False, obstacle)
        loaded, confidence = load_policy(live.policy_path), context.budgeted(self.confidence)
        log = context.setup.log
        champion, among = out_of_fold(loaded, log), unseen_episodes(split_rule_of(live.folder), log, context.episodes)
        if among is not None and not among.any():
            return Check(self.tag, False, _all_seen(live))
        if check := against_overspender(self.tag, context, among, confidence, self.min_lift):
            return check
        comparison = context.evaluator.compare(context.policy, champion, among=among)
        lift, doubts = comparison.lift(confidence), comparison.doubts
        unlogged = self._unlogged(loaded, context)
        if share := min(sum(unlogged.values()) * context.evaluator.decisions, 1.0):
            # Those decisions could earn anything.
            possible = comparison.possible
            lift = replace(lift, lower=lift.lower - share * (possible.high - possible.low))
        passed = lift.lower > self.min_lift and not doubts
        sentences = [self._finding(f"live version {live.version}", lift, confidence), *doubts]
        if unlogged and (not passed or share > _MOST_UNLOGGED):
            passed, sentences = False, [_cannot_value(live, unlogged)]
        elif passed and (drift := context.evaluator.drift(Claim(limit=self.min_lift), context.policy, champion)):
            passed, sentences = False, [*sentences, drift]
        elif not passed and lift.upper > self.min_lift:
            sentences += context.evaluator.thin_overlap(context.policy, champion)
        if among is not None:
            sentences.append(f"Only the {counted(int(among.sum()), log.schema.noun)} that it never saw compare them.")
        if context.error_share < 1:
            sentences.append(
                f"Attempts share one error budget, so this one needs more than {percent(self.confidence)}."
            )
        return Check(self.tag, passed, " ".join(sentences), {"lift": lift})

    def _unlogged(self, loaded: LoadedPolicy, context: LogContext | ValidationContext) -> dict[str, float]:
        """The live version's mean chance of each action that this log lacks, were it still allowed."""
        schema, own = context.setup.log.schema, loaded.description.actions
        lacking = [name for name in own if name not in {*schema.actions, *self.retired_actions}]
        if not (schema.action_space.labels and lacking):
            return {}
        states = context.episodes.representative_states().take(slice(min(len(context.episodes), ROWS_TO_CHECK)))
        allowed = np.c_[states.allowed, np.ones((len(states), len(lacking)), bool)]
        schema, states = replace(schema, actions=[*schema.actions, *lacking]), replace(states, allowed=allowed)
        chances = schema.action_space.expected_values(loaded.for_log(schema)(states), states)
        return {name: mean for name, mean in zip(lacking, chances.mean(0)[-len(lacking) :], strict=True) if mean}

    def _finding(self, rival: str, lift: Interval, confidence: float) -> str:
        found, least = f"The lift over {rival} is {with_interval(lift, confidence)}", figure(self.min_lift)
        if lift.lower > self.min_lift:
            return f"{found}, all above {least}."
        if lift.upper < 0:
            return f"{found}, so the policy is worse."
        return f"{found}, and the interval must lie above {least}."


def _all_seen(live: Version) -> str:
    return f"Live version {live.version} learned from every row here, or all but a few. Log more."


def _cannot_value(live: Version, unlogged: dict[str, float]) -> str:
    names = ", ".join(json.dumps(name, ensure_ascii=False) for name in unlogged)
    return (
        f"The log cannot tell whether the policy beats live version {live.version}, which takes {names} in "
        f"{percent(round(sum(unlogged.values()), 3))} of its decisions: this table holds no such action. Log it too "
        f"or, if it can no longer be taken, say so with BeatsLive: {{retired_actions: [{names}]}}."
    )


def why_incomparable(live: Version, setup: SetupData) -> str | None:
    """What keeps this log from judging the live version fairly, if anything does."""
    damaged = live.damaged_files()
    if damaged:
        return (
            f"Live version {live.version} is damaged: the checksum fails for {', '.join(damaged)}. "
            "Restore it from a copy, or go back with `assay models rollback`."
        )
    try:
        check_fits_log(live.policy_path, setup.log.schema)
    except DataError as error:
        return f"Live version {live.version} can't be judged on this log. {error} Or publish under a new name."
    if leak := why_seen(split_rule_of(live.folder), setup.log):
        return (
            f"The test split could hold {setup.log.schema.noun}s that live version {live.version} was trained on: "
            f"{leak}. Split as before, or publish under a new name."
        )
    return None

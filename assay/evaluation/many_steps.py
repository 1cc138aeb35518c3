"""The value of a policy over whole episodes, and the rule that says which estimate counts.

Single decisions with continuous actions come here too: having no importance weights, they need the balancing ones.
"""

import math
from functools import cached_property

import numpy as np

from assay.core.wording import percent
from assay.evaluation.appraisal import Appraisal, Range, Score
from assay.evaluation.choices import choices_of, mean_rewards
from assay.evaluation.corrected import Corrected, Corrector
from assay.evaluation.evidence import Evidence
from assay.evaluation.intervals import Uncertain, Valuation
from assay.evaluation.outcomes import Outcomes
from assay.evaluation.sample import Sample
from assay.evaluation.world import World
from assay.features.states import Flags, Floats
from assay.nets.fitted import effort
from assay.serving.policy import Policy

_NOTABLE_ESCAPE = 0.02
_UNCHECKED = "The estimate rests on FQE, which neither importance weights nor a trusted model can check in this log."
_UNSETTLED = "FQE didn't settle: fits to different halves of the episodes give very different or impossible values."


class ManyStepsAppraiser:
    """The samples are the evidence's own, or its judged one with another reward."""

    def __init__(self, evidence: Evidence, judged: Sample, unseen: Sample, rewards: Range) -> None:
        can_end = bool(unseen.time.terminal.any() or evidence.problem.terminal_share)
        self._evidence, self._judged = evidence, judged
        self._outcomes = Outcomes(unseen, rewards, can_end, evidence.seed)
        self._corrector = Corrector(evidence, judged, self._outcomes)
        self.possible = self._outcomes.possible

    @property
    def logged(self) -> Valuation:
        return self._corrector.logged

    def fit_models(self) -> object:
        return self._corrector.basis, self._world, self._evidence.propensities(self._judged)

    def appraise(self, policy: Policy) -> Appraisal:
        corrected = self._corrector.correct(policy)
        robust, (primary, reason), warnings = corrected.robust, self._choose(corrected), []
        valuations = {"doubly_robust": robust, **self._corrector.textbook_valuations(corrected)}
        if self._world:
            played = self._world.play(policy)
            rollouts = valuations["rollouts"] = self._outcomes.with_untried(played.valuation, corrected.overlap)
            # Each is doubted for what the other says: the further the weights reach, the more they are heard.
            gap, reach = _disagreement(robust.mean(), rollouts.mean()), corrected.reach
            robust = robust.with_allowance((1 - reach) * gap / 2)
            if not self._world.fault:
                # Where no weight bears it out, the correction is one model's word against another's.
                pull = (1 - corrected.borne) * (rollouts.value - robust.value) / 2
                robust = robust.with_slack(np.maximum([-pull, pull], 0))
            valuations["doubly_robust"] = robust
            valuations["rollouts"] = rollouts.with_allowance(
                self._corrector.unchecked if self._evidence.continuous else reach * gap
            )
            if played.escape > _NOTABLE_ESCAPE and not corrected.weights_are_usable:
                warnings.append(
                    f"About {percent(round(played.escape, 2))} of the policy's future lies in states that the log "
                    "hardly or never reached. The interval allows them to be as bad as the worst that it did."
                )
                if primary != "rollouts":
                    valuations[primary] = robust.with_slack(played.escape * self._outcomes.seen.room(robust.value))
        if primary != "rollouts" and self._evidence.sequential and not corrected.weights_are_usable:
            warnings.append(_UNCHECKED)
        doubts = corrected.overlap.doubts(rests_on_weights=primary != "rollouts")
        if not corrected.settled:
            (warnings if primary == "rollouts" else doubts).append(_UNSETTLED)
        return Appraisal(
            valuations=valuations,
            primary=primary,
            reason=reason,
            overlap=corrected.overlap,
            doubts=doubts,
            warnings=warnings,
        )

    def value(self, policy: Policy) -> Uncertain:
        corrected = self._corrector.correct(policy)
        if self._world and self._choose(corrected)[0] == "rollouts":
            return self._outcomes.with_untried(self._world.play(policy, quick=True).valuation, corrected.overlap).mean()
        return corrected.robust.mean()

    def within(self, policy: Policy, appraisal: Appraisal, among: Flags) -> Valuation:
        if self._world and appraisal.primary == "rollouts":
            return self._outcomes.with_untried(self._world.play(policy, among, quick=True).valuation, appraisal.overlap)
        return appraisal.valuation

    def score(self, policy: Policy) -> Score:
        """Rollouts meet every policy with the same luck, so they tell close policies apart where weights can't."""
        if self._world is None or self._world.fault:
            return Score.of(self._corrector.correct(policy).robust.mean(), self.possible)
        evidence = self._evidence
        ratio = evidence.ratios(choices_of(policy, self._judged, evidence.seed), self._judged)
        played = self._world.play(policy, quick=True).valuation
        found = self._outcomes.with_untried(played, evidence.overlap(policy, ratio, ratio)).mean()
        value = self.possible.clip(found.value)
        return Score(value, float(value - found.doubt.slack[0]), found.standard_error)

    def mean_rewards(self) -> Floats:
        return mean_rewards(self._outcomes.model, self._judged)

    def _choose(self, corrected: Corrected) -> tuple[str, str]:
        """The primary estimate, and why. It never depends on which estimate is higher."""
        if not self._evidence.sequential:
            return (
                "doubly_robust",
                "Continuous actions have no importance weights, so balancing ones correct the model.",
            )
        followed = f"Importance weights follow the policy for {percent(round(corrected.reach, 2))} of its decisions"
        if corrected.weights_are_usable:
            return "doubly_robust", f"{followed}, which is enough to correct FQE."
        weights = f"{followed}, too few or too unevenly to correct FQE"
        if self._evidence.continuous:
            weights = "Continuous actions have no importance weights"
        if self._world is None:
            return "doubly_robust", f"{weights}, but no model of the next state can be learned from this log."
        if self._world.fault:
            return "doubly_robust", f"{weights}, but the learned model has no say: {self._world.fault}."
        return "rollouts", f"{weights}, and the learned model reproduces the logging policy's value."

    @cached_property
    def _world(self) -> World | None:
        evidence, outcomes = self._evidence, self._outcomes
        if evidence.dynamics is None:
            return None
        roughness = 1 - effort(len(outcomes.sample.episodes))
        world = World(evidence.dynamics, outcomes, self._judged, evidence.seed, roughness)
        logger = evidence.behaviour.lookalike
        return world.tested(logger, self._corrector.near_logger(logger), outcomes.scale)


def _disagreement(one: Uncertain, other: Uncertain) -> float:
    """How far apart they are, beyond what their own errors explain."""
    apart = abs(one.value - other.value) - max(one.doubt.slack.max(), other.doubt.slack.max())
    return math.sqrt(max(max(apart, 0) ** 2 - one.standard_error**2 - other.standard_error**2, 0))

"""The value of a policy over whole episodes.

Single decisions with continuous actions come here too: having no importance weights, they need the balancing ones.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from assay.core.arrays import Flags, Floats
from assay.core.wording import percent
from assay.evaluation.appraisal import Appraisal, Range, Score
from assay.evaluation.choices import choices_of, mean_rewards
from assay.evaluation.corrected import Corrected, Corrector
from assay.evaluation.diagnostics.contradictions import contradictions
from assay.evaluation.estimators.model_based import ModelBasedEstimator, Played
from assay.evaluation.evidence import Evidence
from assay.evaluation.outcomes import Outcomes
from assay.evaluation.primary import Candidates, choose_primary
from assay.evaluation.sample import Sample
from assay.evaluation.uncertainty.intervals import Uncertain, Valuation
from assay.policy.policy import Policy

_NOTABLE_ESCAPE = 0.02
_UNSETTLED = "FQE didn't settle: fits to different halves of the episodes give very different or impossible values."
_NO_MODEL = "none can be learned from this log"
_CONFOUNDED = "the logger saw something that lasts, and that no feature holds"


class ManyStepsAppraiser:
    """The samples are the evidence's own, or its judged one with another reward."""

    def __init__(self, evidence: Evidence, judged: Sample, unseen: Sample, rewards: Range) -> None:
        can_end = bool(unseen.time.terminal.any() or evidence.problem.terminal_share)
        self._evidence, self._judged, self.sample = evidence, judged, unseen
        weight = evidence.stabilized_weights[: len(unseen.episodes)]
        self._outcomes = Outcomes(unseen, rewards, can_end, evidence.seed, weight)
        self._corrector = Corrector(evidence, judged, self._outcomes)
        self.possible = self._outcomes.possible

    @property
    def logged(self) -> Valuation:
        return self._corrector.logged

    def fit_models(self) -> object:
        return self._corrector.basis, self._model, self._evidence.propensities(self._judged)

    def appraise(self, policy: Policy, quick: bool = False) -> Appraisal:
        evidence, corrected = self._evidence, self._corrector.correct(policy)
        valuations = {"doubly_robust": corrected.robust, **self._corrector.textbook_valuations(corrected)}
        model_fault: str | None = _NO_MODEL
        warnings = []
        if self._model:
            played = self._model.play(policy, quick=quick)
            rollouts, model_fault = self._model.validated(played, corrected.unseen_ratio)
            valuations["rollouts"] = self._outcomes.with_untried(rollouts, corrected.overlap)
            valuations["doubly_robust"] = self._within_the_log(corrected, played)
            if played.escape > _NOTABLE_ESCAPE:
                warnings.append(
                    f"About {percent(round(played.escape, 2))} of the policy's future lies in states that the log "
                    "hardly or never reached, or follows runs of actions that it doesn't hold. The interval allows "
                    "that part to be as bad as the worst that it does hold."
                )
        primary = choose_primary(self._candidates(corrected, valuations, model_fault))
        doubts = [*corrected.overlap.doubts(rests_on_weights=primary.name != "rollouts"), *primary.doubts]
        if not corrected.settled:
            (warnings if primary.name == "rollouts" else doubts).append(_UNSETTLED)
        rivals = [*primary.alternatives]
        if corrected.weight is not None and not (evidence.estimates_propensities or corrected.overlap.untried):
            rivals.append("weighted_doubly_robust")
        return Appraisal(
            valuations=valuations,
            primary=primary.name,
            reason=primary.reason,
            rests_on=primary.rests_on,
            overlap=corrected.overlap,
            doubts=doubts or contradictions(valuations, primary.name, rivals),
            warnings=warnings,
            alternatives=primary.alternatives,
        )

    def value(self, policy: Policy) -> Uncertain:
        return self.appraise(policy, quick=True).valuation.mean()

    def within(self, policy: Policy, appraisal: Appraisal, name: str, among: Flags) -> Valuation:
        whole = appraisal.valuations[name]
        if self._model is None or name != "rollouts":
            return whole
        own = self._model.play(policy, among, quick=True).valuation
        bounds = {**whole.terms.bias_bounds, **own.terms.bias_bounds}
        return replace(own, terms=replace(own.terms, model_error=whole.terms.model_error, bias_bounds=bounds))

    def score(self, policy: Policy) -> Score:
        """Rollouts meet every policy with the same luck, so they tell close policies apart where weights can't."""
        if self._model is None or self._model.fault:
            return Score.of(self._corrector.correct(policy).robust.mean(), self.possible)
        evidence = self._evidence
        ratio = evidence.ratios(choices_of(policy, self._judged, evidence.seed), self._judged)
        played = self._model.play(policy, quick=True).valuation
        found = self._outcomes.with_untried(played, evidence.overlap(policy, ratio, ratio)).mean()
        value = self.possible.clip(found.value)
        return Score(value, float(value - found.terms.bias_bound[0]), found.standard_error)

    def mean_rewards(self) -> Floats:
        return mean_rewards(self._outcomes.model, self._judged)

    def _within_the_log(self, corrected: Corrected, played: Played) -> Valuation:
        """FQE guesses as rollouts do where the policy leaves the log, and only rollouts can tell how often that is."""
        robust, bounds = corrected.robust, played.valuation.terms.bias_bounds
        share = min(played.escape, 1 - corrected.reach)
        room = Range.of(self._outcomes.seen.low, self._outcomes.seen.high, robust.value).room(robust.value)
        return robust.with_bias_bounds({"unseen_states": share * room, "unseen_history": bounds["unseen_history"]})

    def _candidates(
        self, corrected: Corrected, valuations: dict[str, Valuation], model_fault: str | None
    ) -> Candidates:
        evidence, errors = self._evidence, {name: each.mean().standard_error for name, each in valuations.items()}
        return Candidates(
            sequential=evidence.sequential,
            continuous=evidence.continuous,
            estimated=evidence.estimates_propensities,
            reach=corrected.reach,
            weights_are_usable=corrected.weights_are_usable,
            confounded=evidence.sequential and evidence.has_lasting_confounder,
            model_fault=model_fault,
            error_ratio=errors["doubly_robust"] / (errors.get("rollouts") or np.inf),
        )

    @cached_property
    def _model(self) -> ModelBasedEstimator | None:
        evidence = self._evidence
        if evidence.dynamics is None:
            return None
        model = ModelBasedEstimator(evidence.dynamics, self._outcomes, evidence.history, self._judged, evidence.seed)
        if evidence.has_lasting_confounder:
            return replace(model, fault=_CONFOUNDED)
        logger = evidence.behaviour.lookalike
        return model.tested(logger, self._corrector.near_logger(logger))

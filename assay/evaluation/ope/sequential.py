"""The value of a policy over whole episodes.

Single decisions without importance weights come here too, since they need the balancing ones.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from assay.core.arrays import Flags
from assay.core.wording import percent
from assay.evaluation.estimators.rollouts import ModelBasedEstimator
from assay.evaluation.estimators.union import built_in_estimates
from assay.evaluation.models.nuisance import NuisanceModels
from assay.evaluation.models.returns import ReturnModel
from assay.evaluation.ope.base import OPE, PolicyEstimates, Score, Valuer
from assay.evaluation.ope.correction import MarginalizedCorrection
from assay.evaluation.samples.nested import NestedSamples
from assay.evaluation.uncertainty.bounds import Bounds
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate, Uncertain
from assay.evaluation.uncertainty.smoothing import with_smoothing_error
from assay.policy.policy import Policy

_NOTABLE_OUT_OF_SUPPORT = 0.02
_CONSTANTS_TRIED = 4
_PROBE_ROWS = 500
_CONFOUNDED = "the logger saw something that lasts, and that no feature holds"


class SequentialOPE(OPE):
    def __init__(self, models: NuisanceModels, samples: NestedSamples, rewards: Bounds) -> None:
        self._models, self._behaviour = models, models.behaviour
        self._judged, self.sample = samples.judged, samples.unseen
        can_end = bool(self.sample.terminal.any() or models.problem.terminal_share)
        weight = models.fitting_weights[: len(self.sample.episodes)]
        self._returns = ReturnModel(self.sample, rewards, can_end, models.seed, weight)
        self._correction = MarginalizedCorrection(models, self._judged, self._returns)
        self.possible = self._returns.possible

    @property
    def logged(self) -> PerEpisodeEstimate:
        return self._correction.logged

    def fit_models(self) -> object:
        return self._correction.basis, self._model, self._behaviour.fit()

    def estimates(self, policy: Policy, quick: bool = False) -> PolicyEstimates:
        q = self._correction.correct(policy, rough=quick)
        aggregators = self._correction.aggregators(q)
        by_name, warnings = built_in_estimates(q.inputs, aggregators), []
        known = replace(q.diagnostics, confounded=self._models.sequential and self._needs_whole_weights)
        if self._model:
            rolled = self._model.play(policy, quick=quick)
            validated, fault = self._model.validated(rolled, q.unseen_ratio)
            rollouts = by_name[self._model.name] = self._returns.with_unsupported(validated, q.overlap)
            # Q guesses as rollouts do where the policy leaves the log, and only rollouts can tell how often that is.
            states = min(rolled.out_of_support_rate, 1 - known.followed_share) * self._returns.room(q.robust.value)
            history = rolled.estimate.terms.bias_bounds["unseen_history"]
            by_name["doubly_robust"] = q.robust.with_bias_bounds({"unseen_states": states, "unseen_history": history})
            error_ratio = q.robust.mean().standard_error / (rollouts.mean().standard_error or np.inf)
            # A model that no propensity vouches for is an assumption to sign, so usable weights never yield to it.
            known = replace(known, model_fault=fault, error_ratio=error_ratio * self._behaviour.vouches_for_models)
            if (rate := rolled.out_of_support_rate) > _NOTABLE_OUT_OF_SUPPORT:
                warnings.append(
                    f"About {percent(round(rate, 2))} of the policy's future lies in states that the log "
                    "hardly or never reached, or follows runs of actions that it doesn't hold. The interval allows "
                    "that part to be as bad as the worst that it does hold."
                )
        smoothed = (built_in_estimates(each, aggregators) for each in self._correction.smoothed(policy, quick))
        by_name = with_smoothing_error(by_name, smoothed)
        # Without usable weights the other estimators are FQE, whose features and ridge keep it near the logger's value.
        shrunk_toward = None if known.weights_are_usable else self.logged
        found = PolicyEstimates.of(by_name, known, q.overlap, q.inputs, aggregators, shrunk_toward)
        return replace(found, warnings=warnings + found.warnings)

    def value(self, policy: Policy) -> Uncertain:
        return self.estimates(policy, quick=True).estimate.mean()

    def within(self, policy: Policy, name: str, whole: PerEpisodeEstimate, among: Flags) -> PerEpisodeEstimate:
        if self._model is None or name != self._model.name:
            return whole
        own = self._model.play(policy, among, quick=True).estimate
        bounds = {**whole.terms.bias_bounds, **own.terms.bias_bounds}
        return replace(own, terms=replace(own.terms, model_error=whole.terms.model_error, bias_bounds=bounds))

    def score(self, policy: Policy) -> Score:
        """Rollouts use common random numbers, so they tell close policies apart where weights can't."""
        if self._model is None or self._model.fault:
            return Score.of(self._correction.correct(policy).robust.mean(), self.possible)
        ratio, _ = self._behaviour.ratios(policy, self._judged)
        rollouts = self._model.play(policy, quick=True).estimate
        found = self._returns.with_unsupported(rollouts, self._behaviour.overlap(policy, ratio, ratio)).mean()
        value = self.possible.clip(found.value)
        return Score(value, float(value - found.terms.bias_bound[0]), found.standard_error)

    def constants(
        self, constants: Mapping[int, Policy], own: PolicyEstimates, value: Valuer, *, thorough: bool
    ) -> Iterator[tuple[int, PolicyEstimates]]:
        """Each costs as much as the policy does, so by default only the few that earn most at once get a quick look."""
        if thorough:
            return ((action, value(policy)) for action, policy in constants.items())
        tried = sorted(constants, key=self._mean_reward, reverse=True)[:_CONSTANTS_TRIED]
        return ((action, self.estimates(constants[action], quick=True).with_log_faults_of(own)) for action in tried)

    @property
    def _needs_whole_weights(self) -> bool:
        """A kernel's weights pass their cap at the first step, so even what the logger saw for one step would tell."""
        return self._models.logger_saw_more if self._behaviour.widenings else self._models.has_lasting_confounder

    def _mean_reward(self, action: int) -> float:
        """What the model expects of it at once, in the logged states that allow it."""
        judged = self._judged
        rows = np.flatnonzero(judged.states.allowed[:, action])
        if not len(rows := rows[:: len(rows) // _PROBE_ROWS + 1]):
            return -np.inf
        codes = judged.encoder.actions(judged.states.take(rows), np.full((len(rows), 1), action))[:, 0]
        return float(self._returns.model.rewards(judged.inputs(rows, codes)).mean())

    @cached_property
    def _model(self) -> ModelBasedEstimator | None:
        models, logger = self._models, self._behaviour.imitation
        if models.dynamics is None:
            return None
        model = ModelBasedEstimator(models.dynamics, self._returns, models.history, self._judged, models.seed)
        if models.has_lasting_confounder:
            return replace(model, fault=_CONFOUNDED)
        return model.tested(logger, self._correction.near_logger(logger))

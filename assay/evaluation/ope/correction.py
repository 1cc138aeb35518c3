"""A policy's Q function with its balancing weights: what the estimators for episodes read, and their error terms."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from assay.core.arrays import Floats
from assay.core.weights import typical_weight
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.diagnostics.residual_test import ResidualTest
from assay.evaluation.estimators.base import EstimatorInputs
from assay.evaluation.estimators.marginalized_doubly_robust import MarginalizedDoublyRobust
from assay.evaluation.estimators.union import Aggregators
from assay.evaluation.models.lstd import LSTDQ, Basis, TDResiduals
from assay.evaluation.models.nuisance import NuisanceModels
from assay.evaluation.models.returns import ReturnModel
from assay.evaluation.primary import Diagnostics
from assay.evaluation.samples.quadrature import logged_actions, quadrature_of
from assay.evaluation.samples.sample import Sample
from assay.evaluation.uncertainty.error_terms import ErrorTerms
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate
from assay.policy.policy import Policy

_NEGLIGIBLE_BEYOND_LOG = 0.01
_ROW_WEIGHTS = (0.05, 10.0)
_CAP_SHARE = 0.1
_USABLE_WEIGHT = 20.0
_LEAST_FOLLOWED_SHARE = 0.25
_MOST_INSTABILITY = 0.5


@dataclass(frozen=True)
class CorrectedQ:
    """One policy's Q function, as the judged rows see it."""

    inputs: EstimatorInputs
    robust: PerEpisodeEstimate
    """The marginalized doubly robust estimate."""
    overlap: Overlap
    diagnostics: Diagnostics
    by_member: Floats
    """[K]: each member's value of the policy, before the correction."""
    unseen_ratio: Floats
    """The importance ratios of single steps, for the judged rows and then for the others that Q learns from."""


class MarginalizedCorrection:
    """Fits a policy's Q on the `unseen` episodes, and corrects it on the `judged` ones."""

    def __init__(self, models: NuisanceModels, judged: Sample, returns: ReturnModel) -> None:
        self._models, self._judged, self._unseen, self._returns = models, judged, returns.sample, returns

    @cached_property
    def basis(self) -> Basis:
        return Basis(self._returns.model, self._unseen)

    @cached_property
    def logged(self) -> PerEpisodeEstimate:
        """Logged returns. Those that are cut off are completed by the logger's own Q, as a policy's are by its own."""
        judged = self._judged
        terms = judged.discount * judged.episodes.reward
        if judged.leaves_log.any():
            q = self._logger_equations(self._unseen).solve(rough=judged.share_beyond_log < _NEGLIGIBLE_BEYOND_LOG)
            found = self._logger_equations(judged).residuals(q, judged.discount)
            terms = found.direct + found.correction
        return self._with_rare_events(terms, judged.discount)

    def near_logger(self, policy: Policy) -> PerEpisodeEstimate:
        """Of a rough copy of the logger: logged returns, and what the balancing weights make of the difference."""
        q, own, _ = self._solved(policy, rough=True)
        found = own.residuals(q, self._judged.discount)
        return self._judged.estimate(found.direct + found.correction)

    def correct(self, policy: Policy, rough: bool = False) -> CorrectedQ:
        judged, behaviour, (q, own, unseen_ratio) = self._judged, self._models.behaviour, self._solved(policy, rough)
        ratio, starts = unseen_ratio[: len(judged.episodes)], judged.starts
        inputs, found = self._corrected(q, own, ratio)
        followed = judged.weight @ (judged.discount * inputs.weight.clip(max=_USABLE_WEIGHT))
        followed_share = min(float(followed / max(judged.weight @ found.weight, starts)), 1)
        deviation = float(found.by_member.std())
        robust = self._with_rare_events(np.asarray(MarginalizedDoublyRobust().terms(inputs)), found.weight)
        # Where the weights don't follow the policy, the correction is as much a model as Q is.
        robust = replace(robust, terms=replace(robust.terms, model_error=(1 - followed_share) * deviation))
        if inputs.sequential:
            # The correction has removed what one step shows. More steps show what the features hide.
            later = ResidualTest.of(judged, ratio, found.residual, judged.decisions).proven_bias
            robust = robust.with_bias_bounds({"model_bias": (1 - followed_share) * later})
        overlap = behaviour.overlap(policy, found.weight, ratio)
        instability = max(deviation, abs(robust.value - self._returns.possible.clip(robust.value)))
        is_stable = instability <= _MOST_INSTABILITY * self._returns.scale
        robust = self._returns.with_unsupported(robust, overlap)
        diagnostics = Diagnostics(
            sequential=inputs.sequential,
            no_weights=behaviour.no_weights,
            estimated=behaviour.estimates_propensities,
            followed_share=followed_share,
            weights_are_usable=bool(followed_share >= _LEAST_FOLLOWED_SHARE and is_stable and not overlap.is_thin),
            q_is_stable=is_stable,
        )
        return CorrectedQ(inputs, robust, overlap, diagnostics, found.by_member, unseen_ratio)

    def smoothed(self, policy: Policy, rough: bool) -> Iterator[EstimatorInputs]:
        """Of the policy as each of the behaviour model's `widenings` smooths it."""
        for widening in self._models.behaviour.widenings:
            yield self._corrected(*self._solved(policy, rough, widening))[0]

    def _corrected(self, q: Floats, own: LSTDQ, ratio: Floats) -> tuple[EstimatorInputs, TDResiduals]:
        judged = self._judged
        weight = self._models.behaviour.importance_weights(ratio[: len(judged.episodes)])
        # Products of ratios need no model, but are noisy. The larger the log, the larger those that it can afford.
        capped = self._clipped(weight, 0, max(1.0, _CAP_SHARE * math.sqrt(judged.starts)))
        found = own.residuals(q, judged.discount * capped, self._models.behaviour.stabilized_weights)
        inputs = judged.estimator_inputs(self._returns.rewards, weight, found.direct, found.residual)
        return replace(inputs, correction=found.correction), found

    def aggregators(self, q: CorrectedQ) -> Aggregators:
        judged, robust = self._judged, q.robust
        errors = robust.errors_of_model(judged.estimate(q.inputs.direct).value, q.by_member)
        # Where the weights don't follow the policy, an estimator that uses both is FQE again, and has its errors.
        of_both = replace(robust.terms, members=errors.members * (1 - q.diagnostics.followed_share))
        found: Aggregators = {
            "balancing_weights": partial(judged.estimate, errors=robust.terms),
            "model": partial(judged.estimate, errors=errors),
            "weights": partial(self._with_rare_events, weight=judged.discount * q.inputs.weight),
            "both": partial(judged.estimate, errors=of_both),
        }
        return {uses: found[uses] for uses in self._models.behaviour.offers}

    def _solved(self, policy: Policy, rough: bool, widening: float | None = None) -> tuple[Floats, LSTDQ, Floats]:
        """The policy's Q, its equations on the judged rows, and its ratios on all that Q learns from."""
        own, ratio = self._equations(policy, self._judged, widening)
        pool, ratio = (own, ratio) if self._unseen is self._judged else self._equations(policy, self._unseen, widening)
        return pool.solve(rough), own, ratio

    def _equations(self, policy: Policy, sample: Sample, widening: float | None) -> tuple[LSTDQ, Floats]:
        """They heed most the rows whose action the policy would take too."""
        ratio, actions = self._models.behaviour.ratios(policy, sample, widening)
        return LSTDQ(self.basis, sample, actions, self._clipped(ratio, *_ROW_WEIGHTS)), ratio

    def _clipped(self, weight: Floats, low: float, high: float) -> Floats:
        """Balancing makes up for a clip only in what the features show, so the factor that they don't is left whole."""
        hidden = self._models.behaviour.stabilized_weights[: len(weight)]
        return weight.clip(low * hidden, high * hidden)

    def _logger_equations(self, sample: Sample) -> LSTDQ:
        """With the logged actions, and the fitted logger's in next states that are no rows."""
        rows, actions = len(sample.episodes), logged_actions(sample)
        if len(sample.episodes.states) > rows:
            actions = quadrature_of(self._models.behaviour, sample, self._models.seed)
            actions.codes[:rows] = sample.codes[:, None]
        return LSTDQ(self.basis, sample, actions, np.ones(rows))

    def _with_rare_events(self, terms: Floats, weight: Floats) -> PerEpisodeEstimate:
        """With room for one more row of typical weight that has an extreme reward, or ends its episode."""
        judged, size, returns = self._judged, np.abs(weight), self._returns
        estimate = judged.estimate(terms)
        room = returns.rewards.room(judged.episodes.mean(judged.episodes.reward)) * judged.extreme_weights
        if returns.can_end and self._models.sequential:
            value = returns.possible.clip(estimate.value)
            room = np.maximum(room, np.array([value, -value]) * typical_weight(judged.weight))
        typical = np.average(size, weights=judged.weight * size) if size.any() else 1.0
        return replace(estimate, terms=ErrorTerms(rare_event=room * typical / estimate.starts.sum()))

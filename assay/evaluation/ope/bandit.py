"""The value of a policy whose decisions each stand alone, and whose actions have probabilities or densities."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from torch import Tensor

from assay.core.arrays import Floats, Integers
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.estimators.base import EstimatorInputs
from assay.evaluation.estimators.doubly_robust import DoublyRobustEstimator
from assay.evaluation.estimators.snips import SNIPS
from assay.evaluation.estimators.union import Aggregators, built_in_estimates
from assay.evaluation.models.ensemble import MEMBERS
from assay.evaluation.models.nuisance import NuisanceModels
from assay.evaluation.models.reward import RewardModel
from assay.evaluation.ope.base import OPE, PolicyEstimates, Valuer
from assay.evaluation.primary import Diagnostics
from assay.evaluation.samples.nested import NestedSamples
from assay.evaluation.samples.quadrature import Quadrature, logged_actions
from assay.evaluation.samples.sample import Sample
from assay.evaluation.uncertainty.bounds import Bounds
from assay.evaluation.uncertainty.error_terms import SELECTION_LEFT, ErrorTerms, rare_deviations
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate, Uncertain
from assay.evaluation.uncertainty.smoothing import ByName, with_smoothing_error
from assay.policy.policy import Policy

_ROWS_A_BLOCK = 1024
_MOST_MODELLED_CONSTANTS = 8


class BanditOPE(OPE):
    def __init__(self, models: NuisanceModels, samples: NestedSamples, rewards: Bounds) -> None:
        self._behaviour, self._seed, self.possible = models.behaviour, models.seed, rewards
        self._judged, self._unseen, self.sample = samples.judged, samples.unseen, samples.everything
        self._rare, known = rewards, self.sample.episodes.reward
        if self.sample is not self._judged:
            self._rare = Bounds.of(
                known.mean() + np.array([-1, 1]) * rare_deviations(known, len(self._judged.episodes))
            )

    @cached_property
    def logged(self) -> PerEpisodeEstimate:
        episodes = self._judged.episodes
        rare_event = self._one_more_row(episodes.mean(episodes.reward), len(episodes))
        return self._judged.estimate(episodes.reward, ErrorTerms(rare_event=rare_event))

    def fit_models(self) -> object:
        return self._predicted, self._behaviour.fit()

    def estimates(self, policy: Policy) -> PolicyEstimates:
        judged, (actions, inputs, overlap) = self._judged, self._read(policy)
        robust, by_member = self._doubly_robust(inputs, overlap), self._by_member(self._independent_model, actions)
        alone = judged.held_out_mean(by_member)
        inputs, weighted = replace(inputs, independent_direct=alone), partial(judged.estimate, errors=robust.terms)
        modelled = partial(
            judged.estimate,
            errors=robust.errors_of_model(judged.episodes.mean(alone), np.average(by_member, 1, judged.weight)),
        )
        aggregators: Aggregators = {"weights": weighted, "model": modelled, "both": weighted}
        by_name = self._smoothed(policy, inputs, partial(built_in_estimates, aggregators=aggregators))
        return PolicyEstimates.of(by_name, self._diagnostics, overlap, inputs, aggregators)

    def value(self, policy: Policy) -> Uncertain:
        _, inputs, overlap = self._read(policy)
        name = DoublyRobustEstimator.name
        return self._smoothed(policy, inputs, lambda each: {name: self._doubly_robust(each, overlap)})[name].mean()

    def brief_estimates(self, policy: Policy) -> PolicyEstimates:
        _, inputs, overlap = self._read(policy)
        by_name = self._smoothed(policy, inputs, partial(self._brief, overlap=overlap))
        return PolicyEstimates.of(by_name, self._diagnostics, overlap, inputs, {})

    def constants(
        self, constants: Mapping[int, Policy], own: PolicyEstimates, value: Valuer, *, thorough: bool
    ) -> Iterator[tuple[int, PolicyEstimates]]:
        """All of them. For many named ones, the model can't be asked about each action in each row.

        What it expects of the policy then stands in, shifted by the action's own rows. With the right propensities any
        such control variate leaves the estimate right, and this one cancels most of the noise in the lift.
        """
        if len(constants) <= _MOST_MODELLED_CONSTANTS or not self._judged.encoder.space.labels:
            yield from ((action, value(policy)) for action, policy in constants.items())
            return
        judged, actions = self._judged, list(constants)
        left = judged.episodes.reward - own.inputs.direct
        for action, (weight, overlap) in zip(actions, self._behaviour.constant_ratios(actions), strict=True):
            shift = float(np.average(left, weights=weight * judged.episodes.row_weight)) if weight.any() else 0.0
            inputs = replace(own.inputs, weight=weight, direct=own.inputs.direct + shift, residual=left - shift)
            found = PolicyEstimates.of(self._brief(inputs, overlap), self._diagnostics, overlap, inputs, {})
            yield action, found.with_log_faults_of(own)

    def _smoothed(
        self, policy: Policy, inputs: EstimatorInputs, estimate: Callable[[EstimatorInputs], ByName]
    ) -> ByName:
        """The estimates, each with the error of any kernel behind the weights."""

        def smoothed(widening: float) -> ByName:
            weight, actions = self._behaviour.ratios(policy, self._judged, widening)
            return estimate(replace(inputs, weight=weight, direct=self._expected(actions)))

        return with_smoothing_error(estimate(inputs), map(smoothed, self._behaviour.widenings))

    def _brief(self, inputs: EstimatorInputs, overlap: Overlap) -> ByName:
        robust = self._doubly_robust(inputs, overlap)
        by_name = {DoublyRobustEstimator.name: robust}
        if (terms := SNIPS().terms(inputs)) is not None:  # it may contradict the other
            by_name[SNIPS.name] = self._judged.estimate(terms, robust.terms)
        return by_name

    @property
    def _diagnostics(self) -> Diagnostics:
        return Diagnostics(sequential=False, estimated=self._behaviour.estimates_propensities)

    @cached_property
    def _model(self) -> RewardModel:
        return self._fit(self.sample)

    @cached_property
    def _predicted(self) -> Floats:
        """[N]: the reward that the model expects of each logged action."""
        return self._expected(logged_actions(self._judged))

    @cached_property
    def _independent_model(self) -> RewardModel:
        """For the direct method. On the policy's own episodes, a model would share the policy's errors."""
        return self._model if self._unseen is self.sample else self._fit(self._unseen, rough=True)

    def _fit(self, sample: Sample, rough: bool = False) -> RewardModel:
        reward = sample.episodes.reward[:, None]
        return RewardModel.fit(sample.logged_inputs, reward, sample.held_out, self._seed, rough, weight=sample.weight)

    def _read(self, policy: Policy) -> tuple[Quadrature, EstimatorInputs, Overlap]:
        judged, (weight, actions) = self._judged, self._behaviour.ratios(policy, self._judged)
        direct = self._expected(actions)
        inputs = judged.estimator_inputs(self.possible, weight, direct, judged.episodes.reward - self._predicted)
        return actions, inputs, self._behaviour.overlap(policy, weight, weight)

    def _doubly_robust(self, inputs: EstimatorInputs, overlap: Overlap) -> PerEpisodeEstimate:
        weight, direct, terms = inputs.weight, inputs.direct, np.asarray(DoublyRobustEstimator().terms(inputs))
        mean, counted = self._judged.episodes.mean, weight * self._judged.weight
        rows = counted.sum() ** 2 / (counted @ weight) if weight.any() else 0.0
        errors = ErrorTerms(
            rare_event=self._one_more_row(mean(direct), rows),
            model_error=SELECTION_LEFT * self._selection_undone(counted, mean(terms)),
        )
        estimate = self._judged.estimate(terms, errors)
        if not overlap.unsupported:
            return estimate
        # What the model expects of the decisions that no logged row stands for may be wrong all the way.
        checked = float(np.average(self._predicted, weights=counted)) if weight.any() else 0.0
        unchecked = (mean(direct) - (1 - overlap.unsupported) * checked) / overlap.unsupported
        room = np.maximum(self.possible.room(unchecked), self.possible.room(mean(direct)))
        return estimate.with_bias_bounds({"unsupported_actions": overlap.unsupported * room})

    def _one_more_row(self, value: float, rows: float) -> Floats:
        """[2]: how far a rare reward would move a `value` that rests on so many effective `rows`."""
        return self._rare.room(value) * self.sample.extreme_weights / max(rows, 1)

    def _selection_undone(self, weight: Floats, value: float) -> float:
        """How far estimated propensities moved `value` from the plain mean of the rows that agree with the policy."""
        if not (self._behaviour.estimates_propensities and weight.any()):
            return 0.0
        chance = weight * self._behaviour.propensities(self._judged)
        return abs(float(np.average(self._judged.episodes.reward, weights=chance)) - value)

    def _expected(self, actions: Quadrature) -> Floats:
        """[N]: the reward that the members which didn't learn from a row expect of the actions."""
        return self._judged.cross_fitted(lambda rows: actions.mean(rows, partial(self._rewards, self._model)))

    def _by_member(self, model: RewardModel, actions: Quadrature) -> Floats:
        """[K, N]: the reward that each member expects of the actions."""
        count = len(self._judged.episodes)
        blocks = np.array_split(np.tile(np.arange(count), (MEMBERS, 1)), count // _ROWS_A_BLOCK + 1, axis=1)
        return np.hstack([actions.mean(rows, partial(self._rewards, model)) for rows in blocks])

    def _rewards(self, model: RewardModel, rows: Integers, codes: Tensor) -> Floats:
        """[K, B], for each member's own `rows` [K, B]."""
        return model.rewards(self._judged.inputs(rows, codes)).clip(self.possible.low, self.possible.high)

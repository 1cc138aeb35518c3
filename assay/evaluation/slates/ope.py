"""The value of a policy that ranks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from assay.core.arrays import Flags, Floats, Integers
from assay.core.results.evaluation import PositionLift, RankingFigures
from assay.evaluation.diagnostics.contradictions import CONFIDENCE, contradictions
from assay.evaluation.models.nuisance import NuisanceModels
from assay.evaluation.ope.base import OPE, PolicyEstimates, Valuer
from assay.evaluation.primary import Primary
from assay.evaluation.samples.nested import NestedSamples
from assay.evaluation.slates import estimators
from assay.evaluation.slates.behaviour import SlateBehaviour
from assay.evaluation.slates.estimators import CASCADE, CORRECTED, INDEPENDENT, PSEUDO_INVERSE, WHOLE_SLATE, Chances
from assay.evaluation.slates.interference import ItemsAbove, overshoot, sum_above
from assay.evaluation.slates.model import PlaceModel, SlateSample
from assay.evaluation.slates.overlap import PlaceOverlap
from assay.evaluation.slates.primary import LEAST_REWARDED, assumptions, choose_estimator, one_by_one
from assay.evaluation.uncertainty.bounds import Bounds
from assay.evaluation.uncertainty.error_terms import ErrorTerms
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate, Uncertain
from assay.policy.action_spaces.slates import Rankings, random_slates
from assay.policy.blocks import blocks
from assay.policy.items import item_states
from assay.policy.policy import Policy

_RANDOM_SLATES = 3
_NEGLIGIBLE = 0.05
"""Of the value so far: a smaller gap between two estimators is no reason to give up the more precise one."""
_MISFIT = 0.1
"""Of the correction for the items above: what its simple form may miss, as a standard deviation."""
_NO_SUCH_REWARD = "It has one value for a whole slate, which only action_probability can credit to the items."
_NO_FULL_SUPPORT = (
    "With one reward a slate, every slate of the candidates must have had a chance, and the propensities show that "
    "some had none, or all but none. List as possible_actions only what the logger drew from, let it show a random "
    "slate now and then, or log a reward for each item."
)
_LOG_BOTH = (
    "Few logged slates agree with the policy from the top down. Log each item's chance at its place too, as "
    "position_probability, and the places can be judged one by one."
)


@dataclass(frozen=True)
class _Reading:
    """One policy on the judged slates. C is as in `SlateSample`."""

    decisions: Rankings
    chances: Chances
    direct: Floats
    """[N, C]: what the model expects of it."""
    weights: dict[str, Floats]
    """[N, C], by estimator."""


class SlateOPE(OPE):
    def __init__(self, models: NuisanceModels, samples: NestedSamples, rewards: Bounds) -> None:
        schema = models.problem.schema
        assert isinstance(models.behaviour, SlateBehaviour) and schema.slates and schema.items
        self._seed, self._schema, self._item_count = models.seed, schema.slates, schema.items.count
        self.sample, self.possible, self._sample = samples.everything, rewards, samples.judged
        self._all = SlateSample.of(samples.everything, schema.slates)
        self._judged = self._all.first_rows(samples.judged)
        self._overlap, self._mean = PlaceOverlap(self._judged, models.behaviour), self._judged.mean
        self._by_item = self._judged.item_rewards is not None
        self._range = rewards
        """Of one column's reward."""
        if self._by_item and (seen := Bounds.of(self._all.reward[self._all.counted > 0])).low < seen.high:
            self._range = seen

    @cached_property
    def logged(self) -> PerEpisodeEstimate:
        reward = self._sample.episodes.reward
        rare_event = self._one_more_row(float(self._mean(reward)) / self._judged.shares.sum(), len(reward))
        return self._sample.estimate(reward, ErrorTerms(rare_event=rare_event))

    def fit_models(self) -> object:
        return self._predicted, self._at_random

    def estimates(self, policy: Policy) -> PolicyEstimates:
        found = self._read(policy)
        primary, weights = self._primary(found), found.weights
        usable = [name for name in weights if name == primary.name or self._overlap.is_usable(weights[name]).all()]
        primary = replace(primary, alternatives=tuple(name for name in primary.alternatives if name in usable))
        by_name, weight = {name: self._estimate(name, found) for name in usable}, weights[primary.name]
        plain = estimators.terms(weight, self._judged.reward).sum(1)
        by_name["ips"] = self._sample.estimate(plain, by_name[primary.name].terms)
        overlap = self._overlap.pooled(primary.name, weight, found.chances)
        doubts = list(primary.doubts) or overlap.doubts()
        if primary.name == PSEUDO_INVERSE:
            doubts = doubts or [_NO_FULL_SUPPORT] * self._overlap.lacks_slates
            doubts = doubts or contradictions(by_name, primary.name, by_name.keys() & {WHOLE_SLATE})
        residual = self._sample.episodes.reward - self._predicted.sum(1)
        inputs = self._sample.estimator_inputs(self.possible, weight.mean(1), found.direct.sum(1), residual)
        is_thin = primary.name == CASCADE and INDEPENDENT not in weights and not self._is_precise(weight).all()
        causes = [*filter(None, [self._schema.too_few_rewards]), *[_LOG_BOTH] * is_thin]
        stated = assumptions(self._schema)
        return PolicyEstimates(by_name, primary, overlap, doubts, [], inputs, {}, causes=causes, assumptions=stated)

    def value(self, policy: Policy) -> Uncertain:
        """Epochs and trials compete on the most precise weights, with whichever chances the log has."""
        found = self._read(policy, with_correction=False)
        if self._by_item:
            weight = estimators.independent(found.chances, self._judged.places.propensity)
        else:
            weight = found.weights[PSEUDO_INVERSE]
        return self._sample.estimate(self._terms(weight, found).sum(1)).mean()

    def constants(
        self, constants: Mapping[int, Policy], own: PolicyEstimates, value: Valuer, *, thorough: bool
    ) -> Iterator[tuple[int, PolicyEstimates]]:
        return ((action, value(policy)) for action, policy in constants.items())

    def ranking_figures(self, policy: Policy, estimator: str, confidence: float) -> RankingFigures:
        found, places, states = self._read(policy), self._judged.places, item_states(self._sample.states)

        def items_in(slates: Integers) -> set[str]:
            rows = states.candidates_at(slates.clip(min=0))[places.filled & (slates >= 0)]
            return set(states.catalogue.ids[np.unique(rows)])

        return RankingFigures(
            has_slate_ids=self._schema.has_ids,
            positions=list(self._lifts(estimator, found, confidence)) if self._by_item else [],
            items=self._item_count,
            items_logged=len(items_in(places.action)),
            items_shown=len(set().union(*map(items_in, found.decisions.rankings.swapaxes(0, 1)))),
        )

    def _lifts(self, name: str, found: _Reading, confidence: float) -> Iterator[PositionLift]:
        judged, span = self._judged, self._range.high - self._range.low
        for place in np.flatnonzero(judged.shares):
            earned = self._sample.estimate(judged.reward[:, place]).mean()
            lift = self._estimate(name, found, np.arange(self._schema.size) == place).mean() - earned
            interval = Bounds(-span, span).interval(
                lift / self._sample.estimate(judged.counted[:, place]).mean(), confidence
            )
            yield PositionLift(self._schema.positions[place], float(earned.value / judged.shares[place]), interval)

    def _read(self, policy: Policy, *, with_correction: bool = True) -> _Reading:
        states, places = self._sample.states, self._judged.places
        rows, logged = np.arange(len(states)), places.action
        own = Rankings.gathered([(rows[each], policy(states.take(each))) for each in blocks(states)], states)
        chances = Chances(own.at_place(logged), own.given_above(logged), own.anywhere(logged))
        direct = own.exploration[:, None] * self._at_random[: len(states)]
        for ranking, share in zip(own.rankings.swapaxes(0, 1), own.shares.T, strict=True):
            direct += share[:, None] * self._expected(self._judged, ranking)
        weights = estimators.weights_of(chances, places, own.counts, by_item=self._by_item)
        if with_correction and INDEPENDENT in weights and self._items_above and self._items_above.is_shown:
            weights[CORRECTED] = weights[INDEPENDENT]
        return _Reading(own, chances, direct, weights or {WHOLE_SLATE: np.zeros_like(direct)})

    def _terms(self, weight: Floats, found: _Reading) -> Floats:
        return estimators.terms(weight, self._judged.reward, self._predicted, found.direct)

    def _estimate(self, name: str, found: _Reading, among: Flags | None = None) -> PerEpisodeEstimate:
        """Of the sum over the columns `among` [C], by default over all."""
        weight, shares = found.weights[name], self._judged.shares
        among = shares > 0 if among is None else among & (shares > 0)
        terms, errors = self._with_interference(name, found, among)
        direct, checked = self._mean(found.direct), self._mean(weight * self._predicted)
        rows = self._overlap.effective_rows(weight)[among].min()
        errors = replace(errors, rare_event=self._one_more_row(direct[among].sum() / shares[among].sum(), rows))
        # What the model expects of the items that no logged row stands for may be wrong all the way.
        for column, overlap in enumerate(self._overlap.by_column(name, weight, found.chances)):
            if among[column] and (share := overlap.unsupported):
                unchecked, usual = (direct[column] - checked[column]) / share, direct[column] / shares[column]
                room = np.maximum(self._range.room(unchecked), self._range.room(usual))
                errors = errors.with_bias_bounds({"unsupported_actions": share * room})
        return self._sample.estimate(terms @ among, errors)

    def _with_interference(self, name: str, found: _Reading, among: Flags) -> tuple[Floats, ErrorTerms]:
        """An estimator's terms [N, C], and its error where the items of a page compete."""
        weight, judged = found.weights[name], self._judged
        terms = self._terms(weight, found)
        if name == PSEUDO_INVERSE:
            at_random = self._at_random[: len(terms), 0]
            gain = found.direct[:, 0] + self._mean(terms - found.direct) - at_random
            most = self._mean(overshoot(gain, self._range.high - at_random, judged.places.filled.sum(1)))
            return terms, ErrorTerms(bias_bounds={"interference": np.array([most, 0])})
        if name not in (INDEPENDENT, CORRECTED) or self._items_above is None:
            return terms, ErrorTerms()
        value = self._mean(terms)
        # The estimate takes what lies above an item from the logged slates that show it there.
        logged_above = self._mean(weight * sum_above(judged.reward)) / self._mean(weight).clip(min=1e-9)
        factor, error = self._items_above.factors(value / judged.shares.clip(min=1e-9), logged_above)
        bias, unsure = float((factor - 1) * among @ value), float(error * among @ np.abs(value))
        if name == CORRECTED:
            return terms * factor, ErrorTerms(model_error=float(np.hypot(unsure, _MISFIT * bias)))
        return terms, ErrorTerms(model_error=unsure, bias_bounds={"interference": np.maximum([-bias, bias], 0)})

    def _primary(self, found: _Reading) -> Primary:
        weights, is_precise, disagrees = found.weights, False, False
        if weights.keys() == {WHOLE_SLATE}:
            return Primary(WHOLE_SLATE, "model", _NO_SUCH_REWARD, doubts=(_NO_SUCH_REWARD,))
        if weights.keys() >= {INDEPENDENT, CASCADE}:
            rows, most = (self._overlap.effective_rows(weights[name]) for name in (CASCADE, INDEPENDENT))
            is_usable = np.logical_and.accumulate(self._overlap.is_usable(weights[CASCADE]))
            is_precise = bool((is_usable & (self._is_precise(weights[CASCADE]) | (2 * rows >= most))).all())
            disagrees = any(self._disagrees_down_to(place, found) for place in np.flatnonzero(is_usable)[1:])
        has_ids = self._schema.has_ids
        return choose_estimator(
            weights, has_slate_ids=has_ids, cascade_is_precise=is_precise, cascade_disagrees=disagrees
        )

    def _is_precise(self, weight: Floats) -> Flags:
        """[C]"""
        rewarded = self._mean(self._judged.reward != 0) / self._judged.shares.clip(min=1e-9)
        return (self._overlap.effective_rows(weight).clip(max=len(weight)) * rewarded >= LEAST_REWARDED) | (
            self._judged.shares == 0
        )

    def _disagrees_down_to(self, place: int, found: _Reading) -> bool:
        """By more than both intervals allow. The upper places may show what the lower are too thin to."""
        upper = np.arange(self._schema.size) <= place
        exact, assumed = (self._estimate(name, found, upper).mean() for name in (CASCADE, one_by_one(found.weights)))
        gap = (assumed - exact).interval(CONFIDENCE)
        return max(gap.lower, -gap.upper) > _NEGLIGIBLE * abs(assumed.value)

    def _one_more_row(self, value: float, rows: float) -> Floats:
        """[2]: how far a rare reward would move a `value` that rests on so many effective `rows`."""
        return self._range.room(value) * self.sample.extreme_weights / max(rows, 1)

    @cached_property
    def _model(self) -> PlaceModel:
        return PlaceModel.fit(self._all, self._seed)

    def _expected(self, slates: SlateSample, shown: Integers) -> Floats:
        """[N, C]"""
        expected = slates.in_columns(self._model.expected(slates, shown))
        return expected.clip(self._range.low, self._range.high) * slates.counted

    @cached_property
    def _predicted(self) -> Floats:
        """[N, C]: of the logged items."""
        return self._expected(self._judged, self._judged.places.action)

    @cached_property
    def _at_random(self) -> Floats:
        """Of a random slate, for all the rows, of which the judged come first."""
        counts, rng = self.sample.states.option_counts, np.random.default_rng(self._seed)
        drawn = (random_slates(counts, rng.random((len(counts), self._schema.size))) for _ in range(_RANDOM_SLATES))
        return np.asarray(sum(self._expected(self._all, slates) for slates in drawn) / _RANDOM_SLATES)

    @cached_property
    def _items_above(self) -> ItemsAbove | None:
        if not self._schema.has_ids or self._schema.size == 1:
            return None
        predicted = self._predicted if self._all is self._judged else self._expected(self._all, self._all.places.action)
        return ItemsAbove.measure(self._all, predicted, self._at_random)

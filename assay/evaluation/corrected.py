"""FQE under its doubly robust correction, and the textbook estimators that share its Q."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from assay.core.arrays import Floats
from assay.evaluation import sequential
from assay.evaluation.choices import choices_of, logged_choices, logger_choices
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.diagnostics.residual_test import ResidualTest
from assay.evaluation.evidence import Evidence
from assay.evaluation.fqe import Basis, Equations, Reading
from assay.evaluation.outcomes import Outcomes
from assay.evaluation.sample import Sample
from assay.evaluation.uncertainty.error_terms import ErrorTerms
from assay.evaluation.uncertainty.intervals import Valuation
from assay.policy.policy import Policy

_FOCUS = (0.05, 10.0)
_CAP_SHARE = 0.1
_USABLE_WEIGHT = 20.0
_LEAST_REACH = 0.25
_MOST_UNSTEADINESS = 0.5


@dataclass(frozen=True)
class Corrected:
    """One policy's Q function, as the judged rows see it."""

    robust: Valuation
    overlap: Overlap
    reach: float
    """The share of the policy's discounted decisions that logged episodes follow with a usable importance weight."""
    settled: bool
    reading: Reading
    unseen_ratio: Floats
    """The importance ratios of single steps, for the judged rows and then for the others that Q learns from."""
    weight: Floats | None
    """[N]: the products of importance ratios; None for continuous actions."""

    @property
    def weights_are_usable(self) -> bool:
        return bool(self.reach >= _LEAST_REACH and self.settled and not self.overlap.is_thin)


class Corrector:
    """Fits a policy's Q on the `unseen` episodes, and corrects it on the `judged` ones."""

    def __init__(self, evidence: Evidence, judged: Sample, outcomes: Outcomes) -> None:
        self._evidence, self._judged, self._unseen, self._outcomes = evidence, judged, outcomes.sample, outcomes

    @cached_property
    def basis(self) -> Basis:
        return Basis(self._outcomes.model, self._unseen)

    @cached_property
    def logged(self) -> Valuation:
        """Logged returns. Those that are cut off are completed by the logger's own Q, as a policy's are by its own."""
        judged = self._judged
        terms = judged.time.discount * judged.episodes.reward
        if judged.leaves_log.any():
            q = self._logger_equations(self._unseen).solve()
            reading = self._logger_equations(judged).read(q, judged.time.discount)
            terms = reading.direct + reading.correction
        return self._valuation(terms, judged.time.discount)

    def near_logger(self, policy: Policy) -> Valuation:
        """Of a rough copy of the logger: logged returns, and what the balancing weights make of the difference."""
        judged = self._judged
        q, own = self._solved(policy)[:2]
        reading = own.read(q, judged.time.discount)
        return judged.valuation(reading.direct + reading.correction)

    def correct(self, policy: Policy) -> Corrected:
        time = self._judged.time
        q, own, unseen_ratio = self._solved(policy)
        ratio = unseen_ratio[: len(self._judged.episodes)]
        weight = None if self._evidence.continuous else sequential.cumulative_weights(ratio, time.step)
        discounted = np.zeros_like(ratio) if weight is None else weight
        # Products of ratios need no model, but are noisy. The larger the log, the larger those that it can afford.
        cap = max(1.0, _CAP_SHARE * math.sqrt(time.is_start.sum()))
        reading = own.read(q, time.discount * discounted.clip(max=cap))
        decisions = max(reading.weight.sum(), time.is_start.sum())
        reach = min(float(time.discount @ discounted.clip(max=_USABLE_WEIGHT)) / decisions, 1)
        robust = self._valuation(reading.direct + reading.correction, reading.weight)
        spread = float(reading.by_member.std())
        # Beyond the weights' reach the correction is as much a model as Q is.
        robust = robust.with_model_error((1 - reach) * spread)
        if self._evidence.sequential:
            # The correction has removed what one step shows. More steps show what the features hide.
            later = ResidualTest.of(self._judged, ratio, reading.residual, self._judged.decisions).proven_bias
            robust = robust.with_bias_bounds({"model_bias": (1 - reach) * later})
        overlap = self._evidence.overlap(policy, reading.weight, ratio)
        unsteadiness = max(spread, abs(robust.value - self._outcomes.possible.clip(robust.value)))
        settled = unsteadiness <= _MOST_UNSTEADINESS * self._outcomes.scale
        robust = self._outcomes.with_untried(robust, overlap)
        return Corrected(robust, overlap, reach, settled, reading, unseen_ratio, weight)

    def textbook_valuations(self, corrected: Corrected) -> dict[str, Valuation]:
        judged, time, robust = self._judged, self._judged.time, corrected.robust
        direct, residual, means = corrected.reading.direct, corrected.reading.residual, corrected.reading.by_member
        alone = judged.valuation(direct)
        # The members share the faults of their features, which only the correction can show.
        fault = math.hypot(alone.value - robust.value, robust.mean().standard_error)
        errors = ErrorTerms(members=means - means.mean(), model_error=fault, bias_bounds=robust.terms.bias_bounds)
        valuations = {"fqe" if self._evidence.sequential else "direct_method": replace(alone, terms=errors)}
        if (weight := corrected.weight) is None:
            return valuations
        unweighted = {
            "ips": sequential.per_decision_ips(time, weight, judged.episodes.reward),
            "snips": sequential.weighted_per_decision_ips(time, weight, judged.episodes.reward),
        }
        on_q = {
            "sequential_doubly_robust": sequential.sequential_doubly_robust(time, weight, direct, residual),
            "weighted_doubly_robust": sequential.weighted_doubly_robust(time, weight, direct, residual),
            "magic": sequential.magic(time, weight, direct, residual),
        }
        # Where the weights don't reach, these are FQE again, and have its errors.
        inherited = replace(robust.terms, members=errors.members * (1 - corrected.reach))
        valuations |= {name: self._valuation(terms, time.discount * weight) for name, terms in unweighted.items()}
        return valuations | {name: judged.valuation(terms, inherited) for name, terms in on_q.items()}

    def _solved(self, policy: Policy) -> tuple[Floats, Equations, Floats]:
        """The policy's Q, its equations on the judged rows, and its ratios on all that Q learns from."""
        own, ratio = self._equations(policy, self._judged)
        pool, ratio = (own, ratio) if self._unseen is self._judged else self._equations(policy, self._unseen)
        return pool.solve(), own, ratio

    def _equations(self, policy: Policy, sample: Sample) -> tuple[Equations, Floats]:
        """They heed most the rows whose action the policy would take too."""
        choices = choices_of(policy, sample, self._evidence.seed)
        ratio = self._evidence.ratios(choices, sample)
        return Equations(self.basis, sample, choices, ratio.clip(*_FOCUS)), ratio

    def _logger_equations(self, sample: Sample) -> Equations:
        rows, evidence = len(sample.episodes), self._evidence
        only_rows = len(sample.episodes.states) == rows
        choices = logged_choices(sample) if only_rows else logger_choices(evidence.behaviour, sample, evidence.seed)
        return Equations(self.basis, sample, choices, np.ones(rows))

    def _valuation(self, terms: Floats, weight: Floats) -> Valuation:
        """With room for one more row of typical weight that has an extreme reward, or ends its episode."""
        valuation, size, outcomes = self._judged.valuation(terms), np.abs(weight), self._outcomes
        room = outcomes.rewards.room(self._judged.episodes.reward.mean())
        if outcomes.can_end and self._evidence.sequential:
            value = outcomes.possible.clip(valuation.value)
            room = np.maximum(room, [value, -value])
        typical = np.square(size).sum() / size.sum() if size.any() else 1.0
        return replace(valuation, terms=ErrorTerms(rare_event=room * typical / valuation.starts.sum()))

"""What a log says about a policy: estimates, intervals, diagnostics, and comparisons for the validators."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from assay.audit.auditor import Audit
from assay.audit.log import time_of
from assay.core.arrays import Flags, Floats
from assay.core.results.evaluation import ConstantAction, Estimate, Evaluation, Interval
from assay.data.dataset import Dataset
from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.evaluation.appraisal import Appraisal, Appraiser, Range
from assay.evaluation.appraisers import new_appraiser
from assay.evaluation.choices import choices_of
from assay.evaluation.comparison import Comparison
from assay.evaluation.diagnostics import advice
from assay.evaluation.diagnostics.carry_over import carry_over_bound, consecutive_rows
from assay.evaluation.diagnostics.drift import Claim, Drift, find_drift
from assay.evaluation.diagnostics.overlap import LEAST_UNITS
from assay.evaluation.evidence import Evidence
from assay.evaluation.references import always, calmer_logger
from assay.evaluation.sample import Sample
from assay.evaluation.scans import sum_to_come
from assay.evaluation.uncertainty.error_terms import Bias, trimming_bound
from assay.evaluation.uncertainty.intervals import Valuation
from assay.policy.policy import Policy

_MOST_CELLS = 40_000_000
"""Rows times the numbers that are held for each: a few hundred megabytes."""
_CELLS_A_SEQUENTIAL_ROW = 200
_CONSTANT_ACTIONS_TRIED = 4


class Evaluator:
    """Judges any number of policies on `episodes`, with models that are fitted once.

    The policies must not have learned from `episodes` or `support`. Those and `trained_on` help to fit the models.
    """

    def __init__(
        self,
        episodes: Episodes,
        problem: Problem,
        gamma: float,
        *,
        seed: int = 0,
        support: Episodes | None = None,
        trained_on: Episodes | None = None,
        audit: Audit | None = None,
    ) -> None:
        self.episodes, self.audit = episodes, audit or Audit()
        self._evidence = Evidence(episodes, problem, gamma, seed, support, trained_on, self.audit.has_deficit)
        self._appraiser = new_appraiser(self._evidence)
        self._other_appraisers: dict[tuple[bytes, Range | None], Appraiser] = {}
        # An entry holds its policy, so that no other can come to have the same id.
        self._appraisals: dict[tuple[int, int], tuple[Policy, Appraisal]] = {}
        self._rows_left_out = 0

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        problem: Problem,
        gamma: float,
        *,
        seed: int = 0,
        support: Episodes | None = None,
        trained_on: Episodes | None = None,
        audit: Audit | None = None,
        seen: Sequence[Dataset] = (),
    ) -> Self:
        """On all of `dataset` or, if that would take too much memory, on a fair sample of its units.

        Where the `audit` found copies, those of the rows that the policy has `seen` don't judge.
        """
        loaded = dataset.load(_MOST_CELLS // _cells_a_row(dataset, problem, gamma), seed)
        episodes = audit.fit_to_judge(loaded, seen) if audit else loaded
        evaluator = cls(episodes, problem, gamma, seed=seed, support=support, trained_on=trained_on, audit=audit)
        evaluator._rows_left_out = dataset.rows - len(loaded)
        return evaluator

    @property
    def decisions(self) -> float:
        """Their discounted number in a logged episode; 1 for a bandit."""
        return self._evidence.judged.decisions

    def logged(self, confidence: float = 0.95) -> Interval:
        """The logging policy's value. It needs a model only where episodes are cut off."""
        return self._appraiser.possible.interval(self._appraiser.logged.mean(), confidence)

    def evaluate(self, policy: Policy, confidence: float = 0.95) -> Evaluation:
        appraisal = self._appraise(self._appraiser, policy)
        estimates = {name: self._estimate(appraisal, name, confidence) for name in appraisal.valuations}
        comparison = self.compare(policy)
        lift = comparison.lift(confidence)
        return Evaluation(
            primary=appraisal.primary,
            primary_reason=appraisal.reason,
            confidence=confidence,
            logged=self.logged(confidence),
            estimates=estimates,
            lift=lift,
            effective_sample_size=appraisal.overlap.effective_rows,
            rows=len(self.episodes),
            episodes=self.episodes.count,
            rests_on=appraisal.rests_on,
            lift_margins=comparison.lift_margins(confidence),
            exploration_lift=None if appraisal.doubts else self._exploration_lift(policy),
            share_beyond_log=self._evidence.judged.share_beyond_log,
            best_constant_action=self._best_constant_action(confidence),
            warnings=self._warnings(appraisal, estimates),
            advice=[] if self.audit.blocks else advice.advice(lift, appraisal, self._evidence, self.audit.role_columns),
        )

    def compare(
        self,
        policy: Policy,
        baseline_policy: Policy | None = None,
        *,
        reward: Floats | None = None,
        possible: Range | None = None,
        among: Flags | None = None,
    ) -> Comparison:
        """Against the logger unless a baseline is given; by another `reward` [N]; on the episodes `among` [E].

        `possible` is that reward's range, where it is wider than these rows show.
        """
        appraiser = self._appraiser if reward is None else self._appraiser_of(reward, possible)
        own = self._appraise(appraiser, policy)
        name, doubts, baseline = own.primary, own.doubts, appraiser.logged
        if baseline_policy is not None:
            other = self._appraise(appraiser, baseline_policy)
            name, more = _common_estimator(own, other)
            doubts = [*doubts, *more, *(f"For the baseline: {each}" for each in other.doubts if each not in doubts)]
            baseline = self._valuation(appraiser, baseline_policy, name, among)
        candidate = self._valuation(appraiser, policy, name, among)
        if among is not None and (units := len(np.unique(self.episodes.unit[among]))) < LEAST_UNITS:
            doubts = [*doubts, f"Only {units} independent episodes are in this group."]
        return Comparison(
            candidate=candidate.mean(among),
            baseline=baseline.mean(among),
            possible=appraiser.possible,
            doubts=doubts,
            by_episode=candidate.by_episode,
            baseline_by_episode=baseline.by_episode,
        )

    def compare_mean(self, policy: Policy, values: Floats, possible: Range | None = None) -> Comparison:
        """The mean of `values` [N] a decision, against the logger's. Later decisions are discounted as rewards are."""
        total = self.compare(policy, reward=values, possible=possible)
        if not self._evidence.sequential:
            return total
        count = self.compare(policy, reward=np.ones_like(values))
        return Comparison(
            candidate=total.possible.moved_inside(total.candidate) / count.possible.moved_inside(count.candidate),
            baseline=total.possible.moved_inside(total.baseline) / count.possible.moved_inside(count.baseline),
            possible=possible or Range.of(values),
            doubts=list(dict.fromkeys(total.doubts + count.doubts)),
            by_episode=total.by_episode / count.possible.clip(count.candidate.value),
            baseline_by_episode=total.baseline_by_episode / count.possible.clip(count.baseline.value),
        )

    def drift(self, claim: Claim, policy: Policy, baseline_policy: Policy | None = None) -> Drift | None:
        """The log's latest stretch, if the world has changed and that stretch doesn't bear out the `claim`."""
        sample = self._evidence.everything
        if (time := time_of(sample.episodes, self.audit.role_columns)) is None:
            return None
        baseline = self._ratios(baseline_policy, sample) if baseline_policy else 1
        return find_drift(sample, time, self._ratios(policy, sample) - baseline, claim)

    def _ratios(self, policy: Policy, sample: Sample) -> Floats:
        return self._evidence.ratios(choices_of(policy, sample, self._evidence.seed), sample)

    def _appraiser_of(self, reward: Floats, possible: Range | None) -> Appraiser:
        if (key := (reward.tobytes(), possible)) not in self._other_appraisers:
            self._other_appraisers[key] = new_appraiser(self._evidence, reward, possible)
        return self._other_appraisers[key]

    def _appraise(self, appraiser: Appraiser, policy: Policy) -> Appraisal:
        if (key := (id(appraiser), id(policy))) not in self._appraisals:
            appraisal = appraiser.appraise(policy)
            bounds = self._of_log_faults(appraiser.sample, appraisal) | self._of_carry_over(appraiser.sample, policy)
            valuations = {name: each.with_bias_bounds(bounds) for name, each in appraisal.valuations.items()}
            self._appraisals[key] = policy, replace(appraisal, valuations=valuations)
        return self._appraisals[key][1]

    def _of_log_faults(self, sample: Sample, appraisal: Appraisal) -> dict[Bias, Floats]:
        """Each decision that may be wrong could have had the best or the worst future.

        Weights that average above 1 prove a fault where this policy acts, which the audit of the whole log may miss.
        """
        excess = 0 if self.audit.accepted else min(appraisal.overlap.mean_ratio - 1, 1)
        share, error = max(self.audit.faulty_share, excess - self.audit.weight_error), self.audit.weight_error
        if not share and not error:
            return {}
        futures = sum_to_come(sample.episodes.reward, sample.episodes.episode, sample.gamma * bool(sample.memory))
        bound = trimming_bound(futures, share) + error * np.abs(futures - futures.mean()).mean()
        return {"log_faults": np.full(2, sample.decisions * bound)}

    def _of_carry_over(self, sample: Sample, policy: Policy) -> dict[Bias, Floats]:
        if self._evidence.sequential:
            return {}
        pairs = consecutive_rows(sample.episodes, time_of(sample.episodes, self.audit.role_columns))
        return (
            {"carry_over": carry_over_bound(sample.episodes, pairs, self._ratios(policy, sample))} if pairs.size else {}
        )

    def _valuation(self, appraiser: Appraiser, policy: Policy, name: str, among: Flags | None) -> Valuation:
        appraisal = self._appraise(appraiser, policy)
        return appraisal.valuations[name] if among is None else appraiser.within(policy, appraisal, name, among)

    def _estimate(self, appraisal: Appraisal, name: str, confidence: float) -> Estimate:
        number, possible = appraisal.valuations[name].mean(), self._appraiser.possible
        found = possible.interval(number, confidence) if name == appraisal.primary else number.interval(confidence)
        flags = {
            "impossible" if name != appraisal.primary else "clipped": not possible.holds(number.value),
            "estimated_propensities": self._evidence.estimates_propensities,
            "ends_with_the_log": name in ("ips", "snips") and self._evidence.judged.share_beyond_log > 0.01,
        }
        return Estimate(found.value, found.lower, found.upper, [flag for flag, raised in flags.items() if raised])

    def _exploration_lift(self, policy: Policy) -> float:
        calmer, appraiser = calmer_logger(self._evidence, policy), self._appraiser
        return 0.0 if calmer is None else appraiser.possible.clip(appraiser.value(calmer).value) - self.logged().value

    def _best_constant_action(self, confidence: float) -> ConstantAction | None:
        """Of the few that earn most at once. The cautious score keeps a lucky, rarely logged action from winning."""
        schema, appraiser = self._evidence.problem.schema, self._appraiser
        if schema.kind != "discrete":
            return None
        shortlist = np.argsort(-appraiser.mean_rewards(), kind="stable")[:_CONSTANT_ACTIONS_TRIED].tolist()
        best = max(shortlist, key=lambda action: appraiser.score(always(action)).cautious_value)
        found = appraiser.value(always(best))
        return ConstantAction(schema.actions[best], appraiser.possible.interval(found, confidence))

    def _warnings(self, appraisal: Appraisal, estimates: dict[str, Estimate]) -> list[str]:
        evidence = self._evidence
        found = [
            *appraisal.doubts,
            *appraisal.overlap.warnings(),
            *appraisal.warnings,
            *advice.about_estimates(estimates),
            *advice.about_cut_offs(evidence.judged.share_beyond_log),
        ]
        if evidence.estimates_propensities:
            found.append(advice.ESTIMATED_PROPENSITIES)
        if evidence.continuous:
            found.append(advice.UNSEEN_CAUSES)
        if evidence.sequential and not self.episodes.is_start.any():
            found.append("Every episode began before the window, so values count from each one's first row in it.")
        if self._rows_left_out:
            rows = len(self.episodes)
            found.append(f"To bound memory, a random {rows:,} of {rows + self._rows_left_out:,} rows were judged.")
        return found


def _common_estimator(one: Appraisal, other: Appraisal) -> tuple[str, list[str]]:
    """Two policies are valued by one estimator, or its bias against another's would count as lift. With any doubt."""
    for name in (one.primary, *one.alternatives):
        if name in (other.primary, *other.alternatives):
            return name, []
    return "doubly_robust", [] if one.doubts or other.doubts else ["No one estimator is valid for both policies."]


def _cells_a_row(dataset: Dataset, problem: Problem, gamma: float) -> int:
    schema = dataset.schema
    state = len(schema.numeric) + len(schema.categorical) + sum(schema.vector_sizes.values())
    actions = len(schema.actions) * (dataset.most_candidates or 1)
    solves_equations = schema.kind == "continuous" or (gamma > 0 and schema.sequential)
    return (
        20 + state + problem.normalization["state"].shape.width + actions + _CELLS_A_SEQUENTIAL_ROW * solves_equations
    )

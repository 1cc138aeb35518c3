"""What a log says about a policy: estimates, intervals, diagnostics, and comparisons for the validators."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from assay.audit.auditor import Audit
from assay.audit.log import time_of
from assay.core.arrays import Flags, Floats, Integers
from assay.core.results.evaluation import Estimate, Evaluation, Interval
from assay.core.weights import in_proportion
from assay.data.dataset import Dataset
from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.evaluation.action_kinds import needs_balancing_weights
from assay.evaluation.baselines import (
    BEST_CONSTANT,
    GRID_POINTS,
    LOGGER,
    BaselinePolicy,
    Goal,
    constant_amounts,
    constant_baselines,
    with_columns_in_states,
)
from assay.evaluation.comparison import Comparison
from assay.evaluation.diagnostics import advice, likeness
from assay.evaluation.diagnostics.carry_over import carry_over_bound, consecutive_rows
from assay.evaluation.diagnostics.drift import Claim, find_drift
from assay.evaluation.diagnostics.overlap import LEAST_UNITS
from assay.evaluation.estimators.union import plug_in_estimates
from assay.evaluation.models.nuisance import NuisanceModels
from assay.evaluation.ope.base import OPE, PolicyEstimates
from assay.evaluation.ope.union import ope_for
from assay.evaluation.samples.sample import Sample
from assay.evaluation.samples.scans import sum_to_come
from assay.evaluation.standing import Standing
from assay.evaluation.uncertainty.bounds import Bounds
from assay.evaluation.uncertainty.error_terms import Bias, trimming_bound
from assay.evaluation.uncertainty.fold_overlap import fold_overlap
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate
from assay.policy.action_spaces.base import ActionSpace
from assay.policy.blocks import by_block
from assay.policy.out_of_fold import OutOfFold
from assay.policy.policy import Policy
from assay.policy.states import States

_MOST_CELLS = 40_000_000
"""Rows times the numbers that are held for each: a few hundred megabytes."""
_CELLS_A_SEQUENTIAL_ROW = 200
_PROBE_ROWS = 20_000


class Evaluator:
    """Judges any number of policies on `episodes`, with models that are fitted once.

    The policies must not have learned from `episodes` or `support`. Those and `trained_on` help to fit the models.
    Where `episodes` trained the folds of a policy that is `cross_fitted`, every estimate allows for that.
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
        cross_fitted: bool = False,
    ) -> None:
        self.episodes, self.audit, self._cross_fitted = episodes, audit or Audit(), cross_fitted
        problem = self.audit.trusted(problem)
        if not (gamma > 0 and problem.schema.sequential):  # a baseline's rule may then read further columns
            kept = set.intersection(*(set(part.columns) for part in (episodes, support, trained_on) if part))
            episodes = with_columns_in_states(episodes, kept)
            support, trained_on = (part and with_columns_in_states(part, kept) for part in (support, trained_on))
        self._models = NuisanceModels(episodes, problem, gamma, seed, support, trained_on, self.audit.has_deficit)
        self._judged, self._ope = self._models.samples.judged, ope_for(self._models)
        self._other_rewards: dict[tuple[bytes, Bounds | None], OPE] = {}
        # An entry holds its policy, so that no other can come to have the same id.
        self._found: dict[tuple[int, int, bool], tuple[Policy, PolicyEstimates]] = {}
        self._standings: dict[tuple[int, str, float, bool], Standing] = {}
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
        folds: Callable[[States], Integers] | None = None,
    ) -> Self:
        """On all of `dataset` or, if that would take too much memory, on a fair sample of its units.

        Where the `audit` found copies, those of the rows that the policy has `seen` don't judge. With the `folds` of
        a cross-fitted policy, that goes for the rows of other folds.
        """
        loaded = dataset.load(most_rows_to_judge(dataset, (audit or Audit()).trusted(problem), gamma), seed)
        episodes = audit.fit_to_judge(loaded, seen, folds) if audit else loaded
        evaluator = cls(
            episodes,
            problem,
            gamma,
            seed=seed,
            support=support,
            trained_on=trained_on,
            audit=audit,
            cross_fitted=bool(folds),
        )
        evaluator._rows_left_out = dataset.rows - len(loaded)
        return evaluator

    @property
    def decisions(self) -> float:
        """Their discounted number in a logged episode; 1 for a bandit."""
        return self._judged.decisions

    @cached_property
    def probe(self) -> States:
        """A fair sample of the judged states."""
        states = self._judged.episodes.representative_states()
        return states.take(slice(None, None, len(states) // _PROBE_ROWS + 1))

    def logged(self, confidence: float = 0.95) -> Interval:
        """The logging policy's value. It needs a model only where episodes are cut off."""
        return self._ope.possible.interval(self._ope.logged.mean(), confidence)

    def evaluate(self, policy: Policy, confidence: float = 0.95, goals: Sequence[Goal] = ()) -> Evaluation:
        """Only this runs plug-in estimators. Validators read `compare`, so no plug-in has a part in a verdict.

        The first of the `goals` that names a baseline gives `baseline`, and the first that is missed gives the advice.
        """
        found, comparison = self._estimates(self._ope, policy), self.compare(policy)
        added, failures = plug_in_estimates(found.inputs, found.aggregators)
        by_name = found.by_name | self._widened(added, found.log_bias, policy)
        estimates = {name: self._reported(name, each, found.primary.name, confidence) for name, each in by_name.items()}
        lift, goals = comparison.lift(confidence), goals or [Goal()]
        named = [goal.baseline for goal in goals if goal.baseline is not LOGGER]
        lifts, warnings, constant, baseline = {"logged": lift}, self._warnings(found, estimates) + failures, None, None
        # Over several steps each amount costs as much as the policy does, so those are valued only on request.
        if self._constants_beside(policy) and (
            self._space.labels or not self._models.sequential or BEST_CONSTANT in named
        ):
            standing = self.standing(policy, BEST_CONSTANT, confidence, thorough=BEST_CONSTANT in named)
            lifts["best_constant"], constant = standing.lift, standing.as_constant_action(confidence)
        if named:
            standing = self.standing(policy, named[0], confidence)
            lifts["baseline"] = standing.lift
            baseline = standing.as_baseline(named[0], confidence, is_the_policy=self.is_baseline(policy, standing))
            warnings += [doubt for doubt in standing.doubts if doubt not in warnings]
        helps = (self._advice(policy, goal, confidence) for goal in goals if not self.audit.blocks)
        return Evaluation(
            primary=found.primary.name,
            primary_reason=found.primary.reason,
            confidence=confidence,
            logged=self.logged(confidence),
            estimates=estimates,
            lift=lift,
            lifts=lifts,
            baseline=baseline,
            effective_sample_size=found.overlap.effective_rows,
            rows=len(self.episodes),
            episodes=self.episodes.count,
            rests_on=found.primary.rests_on,
            lift_margins=comparison.lift_margins(confidence),
            exploration_lift=None if found.doubts else self._exploration_lift(policy),
            exploration_cost=None if found.doubts else self._exploration_cost(policy),
            share_beyond_log=self._judged.share_beyond_log,
            best_constant_action=constant,
            sole_action=likeness.sole_action(policy, self.probe, self._space),
            ranking=self._ope.ranking_figures(policy, found.primary.name, confidence),
            warnings=warnings,
            advice=next(filter(None, helps), []),
        )

    def standing(
        self, policy: Policy, baseline: BaselinePolicy, confidence: float, *, thorough: bool = True
    ) -> Standing:
        """The lift over a baseline. Unless `thorough`, constant actions that are costly to value may be left out."""
        thorough = thorough or not self._space.labels  # no amount is ever left out
        if (key := (id(policy), baseline.name, confidence, thorough)) not in self._standings:
            if baseline is BEST_CONSTANT:
                compared, count = self._over_constants(policy, thorough), len(self._constants_beside(policy))
                self._standings[key] = Standing.over_best(compared, count, confidence)
            else:
                self._standings[key] = Standing.over_one(baseline, self.compare(policy, baseline.policy), confidence)
        return self._standings[key]

    def trusts_a_model(self, *policies: Policy | None) -> bool:
        """Whether some policy's estimate rests on a model that no logged propensity vouches for."""
        return not self._models.behaviour.vouches_for_models and any(
            self._estimates(self._ope, policy, brief=True).primary.rests_on == "model" for policy in policies if policy
        )

    def is_baseline(self, policy: Policy, standing: Standing) -> bool:
        """Whether the policy, exploration aside, decides as the baseline of that standing does."""
        baseline = standing.best.baseline.policy
        return baseline is not None and likeness.decides_as(policy, baseline, self.probe, self._space)

    def compare(
        self,
        policy: Policy,
        baseline_policy: Policy | None = None,
        *,
        reward: Floats | None = None,
        possible: Bounds | None = None,
        among: Flags | None = None,
    ) -> Comparison:
        """Against the logger unless a baseline is given; by another `reward` [N]; on the episodes `among` [E].

        `possible` is that reward's range, where it is wider than these rows show.
        """
        ope = self._ope if reward is None else self._ope_for(reward, possible)
        own = self._estimates(ope, policy)
        name, doubts, baseline = own.primary.name, own.doubts, ope.logged

        def estimate(of: Policy, found: PolicyEstimates) -> PerEpisodeEstimate:
            return found.by_name[name] if among is None else ope.within(of, name, found.by_name[name], among)

        if baseline_policy is not None:
            other = self._estimates(ope, baseline_policy, brief=True)
            name, doubts = _common_estimator(own, other)
            baseline = estimate(baseline_policy, other)
        candidate = estimate(policy, own)
        if among is not None and (units := len(np.unique(self.episodes.unit[among]))) < LEAST_UNITS:
            doubts = [*doubts, f"Only {units} independent {own.overlap.noun}s are in this group."]
        comparison = Comparison.of(candidate, baseline, ope.possible, doubts, among)
        return replace(comparison, assumption=own.assumptions.get(name))

    def compare_mean(
        self, policy: Policy, values: Floats, possible: Bounds | None = None, baseline_policy: Policy | None = None
    ) -> Comparison:
        """As `compare`, of the mean of `values` [N] a decision. Later decisions are discounted as rewards are."""
        total = self.compare(policy, baseline_policy, reward=values, possible=possible)
        if not self._models.sequential:
            return total
        count = self.compare(policy, baseline_policy, reward=np.ones_like(values))
        return Comparison(
            candidate=total.possible.moved_inside(total.candidate) / count.possible.moved_inside(count.candidate),
            baseline=total.possible.moved_inside(total.baseline) / count.possible.moved_inside(count.baseline),
            possible=possible or Bounds.of(values),
            doubts=list(dict.fromkeys(total.doubts + count.doubts)),
            by_episode=total.by_episode / count.possible.clip(count.candidate.value),
            baseline_by_episode=total.baseline_by_episode / count.possible.clip(count.baseline.value),
        )

    def drift(self, claim: Claim, policy: Policy, *baselines: Policy | None) -> str | None:
        """What to tell a person, if the world has changed and the latest rows don't bear out the `claim`.

        It must hold against each of the `baselines`. None is the logger, and so is the default.
        """
        sample = self._models.samples.everything
        if (time := time_of(sample.episodes, self.audit.role_columns)) is None:
            return None
        ratios = self._models.behaviour.ratios
        own = ratios(policy, sample)[0]
        differences = (own - (ratios(each, sample)[0] if each else 1) for each in baselines or [None])
        return next(filter(None, (find_drift(sample, time, each, claim) for each in differences)), None)

    def causes(self, policy: Policy, baseline_policy: Policy | None = None) -> list[str]:
        """Sentences on what widens the lift's interval: faults of the log, its gaps, and thin exploration."""
        return [*(fault.message for fault in self.audit.faults), *self._gaps(policy, baseline_policy)]

    def thin_overlap(self, policy: Policy, baseline_policy: Policy | None = None) -> list[str]:
        """Those of the `causes` that concern which actions the logger tried."""
        overlaps = [self._estimates(self._ope, each, brief=True).overlap for each in (policy, baseline_policy) if each]
        return advice.thin_overlap(self._models, policy, baseline_policy, overlaps, self.audit.role_columns)

    def _gaps(self, policy: Policy, baseline_policy: Policy | None) -> list[str]:
        own = self._estimates(self._ope, policy)
        return [*advice.causes(own, self._models), *self.thin_overlap(policy, baseline_policy)]

    def _advice(self, policy: Policy, goal: Goal, stated: float) -> list[str]:
        standing = self.standing(policy, goal.baseline, goal.confidence or stated)
        if standing.lift.lower > goal.min_lift and not standing.doubts:
            return []
        if self.is_baseline(policy, standing):
            return [advice.KEEP_THE_BASELINE]
        if standing.lift.upper <= goal.min_lift and not standing.doubts:
            return []
        rival, own = standing.closest[0], self._estimates(self._ope, policy)
        return advice.advice(
            rival.comparison, rival.lift, goal.min_lift, own, self._gaps(policy, rival.baseline.policy)
        )

    @property
    def _space(self) -> ActionSpace:
        return self._models.problem.schema.action_space

    def _constants_beside(self, policy: Policy) -> dict[int, BaselinePolicy]:
        space = self._space
        if not space.low:
            return self._constants
        if len(space.names) not in GRID_POINTS:
            return {}
        own = by_block(lambda _, some: space.expected_values(policy(some), some), self.probe)
        return constant_amounts(self._models.samples.everything.episodes, space, own)

    @cached_property
    def _constants(self) -> dict[int, BaselinePolicy]:
        problem = self._models.problem
        return constant_baselines(self._models.samples.everything.episodes, problem.schema, problem.gaps)

    def _over_constants(self, policy: Policy, thorough: bool) -> Iterator[tuple[BaselinePolicy, Comparison]]:
        ope, own, constants = self._ope, self._estimates(self._ope, policy), self._constants_beside(policy)
        policies = {action: each.policy for action, each in constants.items() if each.policy}
        for action, found in ope.constants(policies, own, partial(self._estimates, ope, brief=True), thorough=thorough):
            name, doubts = _common_estimator(own, found)
            yield constants[action], Comparison.of(own.by_name[name], found.by_name[name], ope.possible, doubts)

    def _ope_for(self, reward: Floats, possible: Bounds | None) -> OPE:
        if (key := (reward.tobytes(), possible)) not in self._other_rewards:
            self._other_rewards[key] = ope_for(self._models, reward, possible)
        return self._other_rewards[key]

    def _estimates(self, ope: OPE, policy: Policy, *, brief: bool = False) -> PolicyEstimates:
        if (key := (id(ope), id(policy), False)) not in self._found and brief:
            key = (id(ope), id(policy), True)
        if key not in self._found:
            found = ope.brief_estimates(policy) if brief else ope.estimates(policy)
            bounds = self._of_log_faults(ope.sample, found) | self._of_carry_over(ope.sample, policy)
            by_name = self._widened(found.by_name, bounds, policy)
            self._found[key] = policy, replace(found, by_name=by_name, log_bias=bounds)
        return self._found[key][1]

    def _widened(
        self, estimates: dict[str, PerEpisodeEstimate], bounds: dict[Bias, Floats], policy: Policy
    ) -> dict[str, PerEpisodeEstimate]:
        """Whatever is made of a cross-fitted policy shares its folds, and a rival may have folds of its own."""
        has_folds = self._cross_fitted or isinstance(policy, OutOfFold)
        overlap = fold_overlap(self.episodes.states.option_counts.mean()) if has_folds else 0.0
        return {name: each.with_bias_bounds(bounds).with_fold_overlap(overlap) for name, each in estimates.items()}

    def _of_log_faults(self, sample: Sample, found: PolicyEstimates) -> dict[Bias, Floats]:
        """Each decision that may be wrong could have had the best or the worst future.

        Weights that average above 1 prove a fault where this policy acts, which the audit of the whole log may miss.
        """
        excess = 0 if self.audit.accepted else min(found.overlap.mean_ratio - 1, 1)
        share, error = max(self.audit.faulty_share, excess - self.audit.weight_error), self.audit.weight_error
        if not share and not error:
            return {}
        futures = sum_to_come(sample.episodes.reward, sample.episodes.episode, sample.gamma * bool(sample.memory))
        futures = futures[in_proportion(sample.weight, len(futures))]
        bound = trimming_bound(futures, share) + error * np.abs(futures - futures.mean()).mean()
        return {"log_faults": np.full(2, sample.decisions * bound)}

    def _of_carry_over(self, sample: Sample, policy: Policy) -> dict[Bias, Floats]:
        if self._models.sequential:
            return {}
        pairs = consecutive_rows(sample.episodes, time_of(sample.episodes, self.audit.role_columns))
        if not pairs.size:
            return {}
        ratio, _ = self._models.behaviour.ratios(policy, sample)
        return {"carry_over": carry_over_bound(sample.episodes, pairs, ratio)}

    def _reported(self, name: str, estimate: PerEpisodeEstimate, primary: str, confidence: float) -> Estimate:
        number, possible = estimate.mean(), self._ope.possible
        found = possible.interval(number, confidence) if name == primary else number.interval(confidence)
        flags = {
            "clipped" if name == primary else "impossible": not possible.holds(number.value),
            "estimated_propensities": self._models.behaviour.estimates_propensities,
            "ends_with_the_log": name in ("ips", "snips") and self._judged.share_beyond_log > 0.01,
        }
        return Estimate(found.value, found.lower, found.upper, [flag for flag, raised in flags.items() if raised])

    def _exploration_lift(self, policy: Policy) -> float | None:
        if not self._models.behaviour.is_fitted:
            return None
        greedier, ope = self._models.behaviour.with_exploration_of(policy), self._ope
        return 0.0 if greedier is None else ope.possible.clip(ope.value(greedier).value) - self.logged().value

    def _exploration_cost(self, policy: Policy) -> float | None:
        if not likeness.exploration_of(policy, self.probe, self._space):
            return None
        comparison = self.compare(policy, likeness.without_exploration(policy, self._space))
        return None if comparison.doubts else -comparison.difference.value

    def _warnings(self, own: PolicyEstimates, estimates: dict[str, Estimate]) -> list[str]:
        found = [*own.doubts, *own.overlap.warnings(), *own.warnings, *advice.warnings(estimates, self._models)]
        if self._models.sequential and not self.episodes.is_start.any():
            found.append("Every episode began before the window, so values count from each one's first row in it.")
        if self._rows_left_out:
            rows = len(self.episodes)
            found.append(f"To bound memory, a random {rows:,} of {rows + self._rows_left_out:,} rows were judged.")
        return found


def _common_estimator(own: PolicyEstimates, other: PolicyEstimates) -> tuple[str, list[str]]:
    """Two policies are valued by one estimator, or its bias against another's would count as lift. With all doubts."""
    doubts = [*own.doubts, *(f"For the baseline: {each}" for each in other.doubts if each not in own.doubts)]
    for name in (own.primary.name, *own.primary.alternatives):
        if name in (other.primary.name, *other.primary.alternatives):
            return name, doubts
    shared = next(
        name for name in ("doubly_robust", own.primary.name, "ips") if name in own.by_name and name in other.by_name
    )
    return shared, doubts or ["No one estimator is valid for both policies."]


def most_rows_to_judge(dataset: Dataset, problem: Problem, gamma: float) -> int:
    encoded = problem.normalization["state"].shape.width
    balancing = _CELLS_A_SEQUENTIAL_ROW * needs_balancing_weights(problem.schema, gamma)
    return _MOST_CELLS // (20 + dataset.row_values + encoded + balancing)

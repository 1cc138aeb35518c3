"""Estimates under a budget: what a policy spends, and its lift over baselines that keep the budget too.

A baseline that spends more is no choice that anybody has. It is cut down: it makes as large a random share of the
decisions as the budget pays for, and the cheapest action makes the rest. Its value is the same mix of theirs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from assay.audit.log import time_of, written_time
from assay.core.arrays import Flags, Floats
from assay.core.results.evaluation import Evaluation
from assay.data.budget import LogBudget, action_means
from assay.data.episodes import Episodes
from assay.evaluation.baselines import BEST_CONSTANT, LOGGER, BaselinePolicy, Goal
from assay.evaluation.budget.usable import usable_actions
from assay.evaluation.comparison import Comparison
from assay.evaluation.diagnostics.drift import Claim, find_drift
from assay.evaluation.diagnostics.likeness import exploration_of
from assay.evaluation.estimators.doubly_robust import DoublyRobustEstimator
from assay.evaluation.evaluator import Evaluator
from assay.evaluation.standing import Standing
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate, Uncertain
from assay.policy.action_spaces.finite import probabilities_of
from assay.policy.blocks import by_block
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States

_SELDOM = 0.01
_LATEST_SHARES = (1 / 2, 1 / 4)
"""A budget bounds a mean, so shorter stretches, such as one weekend, may exceed it."""


class BudgetEvaluator(Evaluator):
    @property
    def budget(self) -> LogBudget:
        assert self._models.problem.budget is not None
        return self._models.problem.budget

    @cached_property
    def cheapest(self) -> BaselinePolicy:
        """In each state, the cheapest allowed action that was tried there. Of equals, the one that earned most."""
        costs, labels = self.budget.by_action, self._space.labels
        earned = action_means(self.episodes, self.episodes.reward, np.full(len(costs), -np.inf))
        order = np.array(sorted(range(len(costs)), key=lambda a: (a not in self._constants, costs[a], -earned[a])))

        def policy(states: States) -> Decisions:
            usable = usable_actions(states, self._models.problem)
            return self._space.certain(order[usable[:, order].argmax(1)], states)

        return BaselinePolicy(f"always '{labels[order[0]]}'", policy, labels[order[0]])

    def spend(self, policy: Policy | None) -> tuple[Uncertain, list[str]]:
        """The mean cost of a decision, with any doubts. None is the logger."""
        costs = self.budget.logged(self.episodes)
        if policy is None:
            return mean_of(self.episodes, costs), []
        if not self.budget.column:
            return spend_on(self.episodes, policy, self.budget), []
        found = self.compare(policy, reward=costs)
        return found.possible.moved_inside(found.candidate), found.doubts

    def latest_spends(self, policy: Policy) -> Iterator[tuple[str, Uncertain]]:
        """Where the log has times: since when each of its latest parts runs, and the mean cost of a decision there."""
        episodes = self.episodes
        if (time := time_of(episodes, self.audit.role_columns)) is None:
            return
        began = time[episodes.first_row]
        ordered = np.sort(began[~np.isnan(began)])
        for share in _LATEST_SHARES if len(ordered) else ():
            among = began >= (since := ordered[int((1 - share) * len(ordered))])
            if not self.budget.column:
                yield written_time(since), spend_on(episodes.select(among), policy, self.budget)
            elif not (found := self.compare(policy, reward=self.budget.logged(episodes), among=among)).doubts:
                yield written_time(since), found.candidate

    def affordable(self, baseline: BaselinePolicy) -> BaselinePolicy:
        """The baseline itself, if it keeps the budget."""
        spend = self._logged_spend if baseline.policy is None else self.spend(baseline.policy)[0].value
        return self._cut_down(baseline, spend)

    def compare_affordable(
        self, policy: Policy, baseline: BaselinePolicy, among: Flags | None = None
    ) -> tuple[BaselinePolicy, Comparison]:
        cut = self.affordable(baseline)
        return cut, self._thinned(policy, self.compare(policy, baseline.policy, among=among), cut.share, among)

    def action_rewards(self, policy: Policy) -> Iterator[tuple[int, Floats]]:
        """For each action that the logger tried, its doubly robust reward [N] in the rows that allow it."""
        policies = {action: each.policy for action, each in self._constants.items() if each.policy}
        own, value = self._estimates(self._ope, policy), partial(self._estimates, self._ope, brief=True)
        for action, found in self._ope.constants(policies, own, value, thorough=True):
            yield action, np.asarray(DoublyRobustEstimator().terms(found.inputs))

    def evaluate(self, policy: Policy, confidence: float = 0.95, goals: Sequence[Goal] = ()) -> Evaluation:
        """A logger that is cut down is a baseline of its own, after any that the config names."""
        goals = sorted(goals or [Goal()], key=lambda goal: goal.baseline is LOGGER)
        if self.affordable(LOGGER) is not LOGGER:
            goals = [replace(goal, baseline=replace(LOGGER)) if goal.baseline is LOGGER else goal for goal in goals]
        found = super().evaluate(policy, confidence, goals)
        return replace(found, sole_action=None) if self._draws(policy) else found

    def standing(
        self, policy: Policy, baseline: BaselinePolicy, confidence: float, *, thorough: bool = True
    ) -> Standing:
        if baseline is BEST_CONSTANT:
            return super().standing(policy, baseline, confidence, thorough=thorough)
        if (key := (id(policy), baseline.name, confidence, thorough)) not in self._standings:
            self._standings[key] = Standing.over_one(*self.compare_affordable(policy, baseline), confidence)
        return self._standings[key]

    def is_baseline(self, policy: Policy, standing: Standing) -> bool:
        return super().is_baseline(policy, standing) and not self._draws(policy)

    def drift(self, claim: Claim, policy: Policy, *baselines: Policy | None) -> str | None:
        """The logger, if it is among the `baselines` of a claim on the reward, is cut down."""
        sample, share = self._models.samples.everything, self.affordable(LOGGER).share
        time = time_of(sample.episodes, self.audit.role_columns)
        if time is None or share == 1 or None not in baselines or claim.metric:
            return super().drift(claim, policy, *baselines)
        own, cheapest = (self._models.behaviour.ratios(each, sample)[0] for each in (policy, self._cheapest_policy))
        return find_drift(sample, time, own - share - (1 - share) * cheapest, claim)

    @property
    def _cheapest_policy(self) -> Policy:
        assert self.cheapest.policy is not None
        return self.cheapest.policy

    @cached_property
    def _logged_spend(self) -> float:
        return self.spend(None)[0].value

    @cached_property
    def _least_spend(self) -> float:
        return self.spend(self._cheapest_policy)[0].value

    def _cut_down(self, baseline: BaselinePolicy, spend: float) -> BaselinePolicy:
        if spend <= self.budget.at_most + 1e-9 or spend <= self._least_spend + 1e-9:
            return baseline
        share, whole = max(self.budget.at_most - self._least_spend, 0) / (spend - self._least_spend), baseline.policy

        def mixed(states: States) -> Decisions:
            assert whole is not None
            own, cheapest = probabilities_of(whole(states)), probabilities_of(self._cheapest_policy(states))
            return Decisions(probabilities=share * own + (1 - share) * cheapest)

        return replace(baseline, name=f"{baseline.name} cut down to the budget", policy=whole and mixed, share=share)

    def _thinned(self, policy: Policy, whole: Comparison, share: float, among: Flags | None = None) -> Comparison:
        if share == 1:
            return whole
        rest = self.compare(policy, self._cheapest_policy, among=among)
        return replace(
            whole,
            baseline=whole.baseline.mixed_with(rest.baseline, share),
            baseline_by_episode=share * whole.baseline_by_episode + (1 - share) * rest.baseline_by_episode,
            doubts=list(dict.fromkeys(whole.doubts + rest.doubts)),
        )

    def _over_constants(self, policy: Policy, thorough: bool) -> Iterator[tuple[BaselinePolicy, Comparison]]:
        """What they spend is read from each action's mean cost, since there may be thousands."""
        allowed, costs = self.probe.allowed, np.array(self.budget.by_action)
        at_random = allowed @ costs / self.probe.option_counts
        for baseline, comparison in super()._over_constants(policy, thorough):
            action = self._space.labels.index(str(baseline.action))
            spend = np.where(allowed[:, action], costs[action], at_random).mean()
            is_least = self.budget.column and baseline.action == self.cheapest.action  # by another estimate of its cost
            cut = baseline if is_least else self._cut_down(baseline, float(spend))
            yield cut, self._thinned(policy, comparison, cut.share)

    def _draws(self, policy: Policy) -> bool:
        """Whether it leaves more to chance than its exploration, so that its likeliest action doesn't describe it."""
        return exploration_of(policy, self.probe, self._space) > self.budget.exploration + _SELDOM

    def _exploration_cost(self, policy: Policy) -> float | None:
        """Without exploration the policy would have another price, so its likeliest actions don't tell."""
        return None

    def _exploration_lift(self, policy: Policy) -> float | None:
        """A greedier logger would spend otherwise."""
        return None


def spend_on(episodes: Episodes, policy: Policy, budget: LogBudget) -> Uncertain:
    """For costs by action, which take no estimator: only the states are a sample."""
    states = episodes.states.take(slice(len(episodes)))
    return mean_of(episodes, by_block(lambda _, some: probabilities_of(policy(some)) @ budget.by_action, states))


def mean_of(episodes: Episodes, values: Floats, rows: slice = slice(None)) -> Uncertain:
    """Of `values` [n], one for each of the `rows`."""
    weight = episodes.row_weight[rows]
    return PerEpisodeEstimate(weight * values, weight, episodes.unit[episodes.episode[rows]]).mean()

"""A policy tree that keeps a budget by its shape alone, so that its file and its SQL stay one policy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from assay.core.arrays import Floats
from assay.core.results.solution import Tree
from assay.data.budget import LogBudget
from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.features.normalization import STATE
from assay.policy.allocation import Knapsack
from assay.rules.budgeted import Trimmer
from assay.rules.rule import Rule
from assay.rules.splits import features_of
from assay.serving.kinds.rule import RulePolicy
from assay.serving.options import ServingOptions

_PRICED_FOR = (1.0, 0.6, 0.3, 0.1)
"""Shares of the budget. A tree that no trimming brings within it is grown again, at the price of the next."""
_TRIMS = 5
_CLOSE = 0.02


@dataclass(frozen=True)
class BudgetedSearch:
    episodes: Episodes
    problem: Problem
    grow: Callable[[Floats], Tree]
    """From scores [N, A]."""
    max_depth: int
    least_rows: int

    def best(self, scores: Floats, gains: Floats) -> tuple[Tree, float]:
        """With the price of its leaves' scores. It grows on unbiased `scores`, and is trimmed by smooth `gains`."""
        budget, problem, weight = self._budget, self.problem, self.episodes.row_weight
        allowed, room = self.episodes.states.allowed[: len(gains)], budget.at_most - budget.least_spend
        knapsack = Knapsack(gains, np.array(budget.by_action), allowed, budget.exploration)
        costs = np.where(allowed, self._costs, self._costs.mean(1, keepdims=True, where=allowed))
        features = list(features_of(self.episodes.states, problem.schema, problem.normalization[STATE]))
        for share in _PRICED_FOR:
            price = knapsack.price(budget.least_spend + share * room, weight).high
            grown = self.grow(scores - price * costs)
            if knapsack.spend(0, weight) <= budget.at_most and self._excess(grown) <= 0:
                return grown, price
            trimmer = Trimmer(
                features=features,
                actions=problem.schema.actions,
                gains=gains,
                costs=costs,
                price=price,
                weight=weight,
                least_rows=self.least_rows,
            )
            if tree := self._fitted(grown, trimmer, _CLOSE * room):
                return tree, price
        return self._cheapest(), 0.0

    @property
    def _budget(self) -> LogBudget:
        assert self.problem.budget is not None
        return self.problem.budget

    @cached_property
    def _costs(self) -> Floats:
        """[N, A]"""
        return self._budget.unbiased(self.episodes, np.tile(self._budget.by_action, (len(self.episodes), 1)))

    def _fitted(self, grown: Tree, trimmer: Trimmer, close: float) -> Tree | None:
        """Trimming knows no exploration, and only roughly what takes a forbidden action's place. So it is corrected."""
        limit, kept = self._budget.at_most, dict[float, Tree]()
        for _ in range(_TRIMS):
            if (tree := trimmer.trimmed(grown, limit, self.max_depth)) is None:
                break
            excess = self._excess(tree)
            if excess in kept:
                break
            if excess <= 0:
                kept[excess] = tree
            if -close <= excess <= 0:
                break
            limit = trimmer.spend(tree) - excess - close / 4
        return kept[max(kept)] if kept else None

    def _excess(self, tree: Tree) -> float:
        """How far it spends beyond the budget's aim, as a file that explores or as SQL, which doesn't."""
        episodes, excesses = self.episodes, []
        for exploration in {0.0, self._budget.exploration}:
            policy = RulePolicy(Rule.of_tree(tree), self.problem, ServingOptions(exploration=exploration))
            spent = (policy.outputs(episodes.states.take(slice(len(episodes))))["probabilities"] * self._costs).sum(1)
            aim = self._budget.aim(spent, episodes.row_weight, episodes.unit[episodes.episode])
            excesses.append(episodes.mean(spent) - aim)
        return max(excesses)

    def _cheapest(self) -> Tree:
        """Of the actions that the logger tried."""
        costs, actions = np.array(self._budget.by_action), self.problem.schema.actions
        scores = -costs - (np.ptp(costs) + 1) * (np.bincount(self.episodes.action, minlength=len(costs)) == 0)
        return Tree(action=actions[scores.argmax()], scores=scores.tolist(), rows=len(self.episodes), share=1.0)

"""Gain against spend: the multi-armed Qini curve (Sverdrup, Wu, Athey and Wager, 2025).

At each budget, the judged rows are given actions by the policy's own scores and costs. Neither has seen those rows'
outcomes, whose doubly robust rewards then value the result. The bands are pointwise.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.core.results.explanation import CurvePoint
from assay.data.problem import Problem
from assay.evaluation.budget.evaluator import BudgetEvaluator, mean_of
from assay.evaluation.budget.usable import usable_actions
from assay.evaluation.uncertainty.error_terms import ErrorTerms
from assay.policy.allocation import Knapsack
from assay.policy.policy import Policy
from assay.policy.states import States

_POINTS, _MOST_CORNERS = 13, 5
_MOST_CELLS = 2**22
_ROWS_FOR_A_PRICE = 5_000

Scorer = Callable[[States], tuple[Floats, Floats, Integers]]
"""A policy's scores before any price [N, A], its costs [N, A], and which of its members decides each state [N]."""


def qini_curves(
    evaluator: BudgetEvaluator, policy: Policy, scorer: Scorer, problem: Problem, confidence: float
) -> tuple[list[CurvePoint], list[CurvePoint]]:
    """The policy's, and that of random targeting. Both are empty where the policy sees nothing worth its cost.

    Random targeting knows each action's mean reward on these very rows, and nothing about anyone.
    """
    episodes, budget = evaluator.episodes, evaluator.budget
    rows = slice(0, len(episodes), len(episodes) * len(budget.by_action) // _MOST_CELLS + 1)
    states, weight = episodes.states.take(rows), episodes.row_weight[rows]
    scores, costs, member = scorer(states)
    charged = budget.unbiased(episodes, costs, rows)
    rewards, tried = np.zeros_like(scores), np.zeros(scores.shape[1], bool)
    for action, column in evaluator.action_rewards(policy):
        rewards[:, action], tried[action] = column[rows], True
    usable = usable_actions(states, problem)
    allowed = np.where((usable & tried).any(1, keepdims=True), usable & tried, usable)

    assert evaluator.cheapest.policy is not None
    cheapest = np.asarray(evaluator.cheapest.policy(states).probabilities)
    gains = rewards - (cheapest * rewards).sum(1, keepdims=True)
    known = evaluator.compare(policy, evaluator.cheapest.policy).difference.terms
    terms = ErrorTerms(fold_overlap=known.fold_overlap, bias_bounds=known.bias_bounds)

    least, most = Knapsack(-costs, costs, allowed).spend(0, weight), Knapsack(scores, costs, allowed).spend(0, weight)
    if np.isclose(least, most):
        return [], []
    corners = sorted(set(budget.by_action))[:_MOST_CORNERS]  # the curve bends where an action has reached everyone
    levels = np.unique(np.clip([*np.linspace(least, most, _POINTS), *corners, budget.at_most], least, most))

    def curve(knapsack: Knapsack, groups: Integers) -> list[CurvePoint]:
        parts = [np.flatnonzero(groups == group) for group in np.unique(groups)]
        own = [(part, knapsack.take(part), slice(None, None, len(part) // _ROWS_FOR_A_PRICE + 1)) for part in parts]
        points, gained, spent = [], np.empty(len(states)), np.empty(len(states))
        for level in levels:
            for part, some, sample in own:  # as in the file, each member has a price of its own
                chances = some.take(sample).price(level, weight[part][sample]).mix(some.at)
                gained[part], spent[part] = (np.einsum("na,na->n", chances, each[part]) for each in (gains, charged))
            gain = replace(mean_of(episodes, gained, rows), terms=terms).interval(confidence)
            points.append(CurvePoint(float(np.average(spent, weights=weight)), gain))
        points.sort(key=lambda point: point.spend)
        return [points[0], *(point for before, point in pairwise(points) if not np.isclose(point.spend, before.spend))]

    counted = weight[:, None] * allowed
    means = np.broadcast_to((counted * gains).sum(0) / counted.sum(0).clip(min=1e-12), scores.shape)
    at_random = Knapsack(means, np.array(budget.by_action), allowed)
    return curve(Knapsack(scores, costs, allowed), member), curve(at_random, np.zeros_like(member))

"""The learners of `PolicyTree` and `SqlRule`."""

from functools import partial

import numpy as np

from assay.core.arrays import Floats
from assay.core.results.solution import Solution, Tree
from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.features.normalization import STATE
from assay.model_managers.bandit.boosted_trees import BoostedTrees
from assay.model_managers.bandit.policy_tree import PolicyTree
from assay.model_managers.bandit.sql_rule import SqlRule
from assay.model_managers.learners.bandit.budgeted_tree import BudgetedSearch
from assay.model_managers.learners.bandit.gains import Fit
from assay.model_managers.learners.solved import Assignment, SolvedLearner, read_solution
from assay.rules.rule import Rule
from assay.rules.search import best_tree
from assay.serving.kinds.rule import RulePolicy
from assay.serving.modules import ServingModule
from assay.serving.options import ServingOptions
from assay.serving.support import Unsupported

_LEAST_SHARE, _LEAST_ROWS = 0.01, 20


class PolicyTreeLearner(SolvedLearner):
    def __init__(self, settings: PolicyTree, problem: Problem) -> None:
        super().__init__()
        self.settings, self.problem = settings, problem

    def solve(self, assignment: Assignment) -> Solution:
        fit = Fit.of(BoostedTrees(), self.problem, assignment)
        episodes = fit.residuals.rows.episodes
        relative = fit.residuals.rows.out_of_fold(fit.starts) + fit.residuals.rows.out_of_fold(fit.trees)
        scores = self._as_served(fit, fit.residuals.doubly_robust(relative))
        if self.problem.budget:
            gains, grow = self._as_served(fit, relative * fit.residuals.spread[:, None]), partial(self._grow, episodes)
            search = BudgetedSearch(episodes, self.problem, grow, self.settings.max_depth, self._least_rows(episodes))
            tree, price = search.best(scores, gains)
        else:
            tree, price = self._grow(episodes, scores), 0.0
        return Solution(rows=len(episodes), tree=tree, price=price, notes=fit.notes)

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        tree = read_solution(self.stored_solution).tree
        assert tree is not None
        return {"default_model": RulePolicy(Rule.of_tree(tree), problem, options)}

    def _as_served(self, fit: Fit, scores: Floats) -> Floats:
        """[N, A]. A forbidden action earns what the allowed ones do on average, since one of them takes its place."""
        rows, problem = fit.residuals.rows, self.problem
        allowed = rows.episodes.states.allowed[: len(rows)]
        if problem.gaps:  # the log says nothing there, so the verdict will assume the worst
            unsupported = Unsupported(problem.gaps, problem.schema.actions)(rows.state).numpy()
            scores = np.where(unsupported, np.min(rows.episodes.reward) - np.max(rows.episodes.reward), scores)
        return np.where(allowed, scores, scores.mean(1, keepdims=True, where=allowed))

    def _least_rows(self, episodes: Episodes) -> int:
        return self.settings.min_samples_leaf or max(round(_LEAST_SHARE * len(episodes)), _LEAST_ROWS)

    def _grow(self, episodes: Episodes, scores: Floats) -> Tree:
        settings = self.settings
        return best_tree(
            episodes.states,
            scores,
            self.problem.schema,
            self.problem.normalization[STATE],
            max_depth=settings.max_depth,
            min_samples_leaf=self._least_rows(episodes),
            min_gain=settings.min_gain,
            weight=episodes.row_weight,
        )


class SqlRuleLearner(SolvedLearner):
    def __init__(self, settings: SqlRule, problem: Problem) -> None:
        super().__init__()
        self.settings, self.problem = settings, problem

    def solve(self, assignment: Assignment) -> Solution:
        return Solution(rows=0, rule=self.settings.rule, notes=self.settings.rare_texts(self.problem))

    def serving_modules(self, problem: Problem, options: ServingOptions) -> dict[str, ServingModule]:
        return {"default_model": RulePolicy(self.settings.parsed(problem), problem, options)}

"""Changing the last split of one branch, so that a tree spends its budget.

A tree that is grown on rewards less a price on costs can only give whole leaves an action, so it spends too little or
too much. A tree can't draw at the margin and stay its SQL. It can move a threshold, or split a leaf once more.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.core.results.solution import Split, Tree
from assay.rules.splits import Cuts, Feature, totals_by

Graft = Callable[[Tree], Tree]
"""Gives the whole tree, with another node in one place."""

_MOST_ACTIONS = 8


@dataclass(frozen=True, kw_only=True)
class Trimmer:
    features: list[Feature]
    actions: list[str]
    gains: Floats
    """[N, A], like `costs`."""
    costs: Floats
    price: float
    """A leaf's scores are its gains less this times its costs."""
    weight: Floats
    least_rows: int

    def trimmed(self, tree: Tree, at_most: float, max_depth: int) -> Tree | None:
        """Of `tree` and those that differ from it in one last split, the best whose mean cost is `at_most`, if any."""
        every, limit = np.arange(len(self.weight)), at_most * self.weight.sum()
        gain, cost = self._of_rows(tree, self.gains), self._of_rows(tree, self.costs)
        best, most = (tree, gain.sum()) if cost.sum() <= limit else (None, -np.inf)
        for node, rows, depth, graft in self._nodes(tree, every, max_depth, lambda node: node):
            if depth > 0 and not any(branch.split for branch in node.branches):
                elsewhere, room = gain.sum() - gain[rows].sum(), limit - cost.sum() + cost[rows].sum()
                for earned, feature, split, actions in self._stumps(rows, room):
                    if elsewhere + earned > most + 1e-9 * np.abs(gain).sum():
                        best, most = graft(self._stump(node, rows, feature, split, actions)), elsewhere + earned
        return best

    def spend(self, tree: Tree) -> float:
        return float(self._of_rows(tree, self.costs).sum() / self.weight.sum())

    def _of_rows(self, tree: Tree, table: Floats) -> Floats:
        """[N]: the weighted entry of the action that the tree takes."""
        every, taken = np.arange(len(self.weight)), np.zeros(len(self.weight), int)
        for node, rows, _, _ in self._nodes(tree, every, 0, lambda node: node):  # a leaf comes after all above it
            taken[rows] = self.actions.index(node.action)
        return np.asarray(self.weight * table[every, taken])

    def _nodes(
        self, node: Tree, rows: Integers, depth: int, graft: Graft
    ) -> Iterator[tuple[Tree, Integers, int, Graft]]:
        """Each with its rows, and the levels that may lie below it."""
        yield node, rows, depth, graft
        if (split := node.split) is not None:
            feature = next(each for each in self.features if each.given.feature == split.feature)
            passes, (passed, failed) = feature.passes(split, rows), node.branches
            yield from self._nodes(
                passed, rows[passes], depth - 1, lambda new: graft(replace(node, branches=[new, failed]))
            )
            yield from self._nodes(
                failed, rows[~passes], depth - 1, lambda new: graft(replace(node, branches=[passed, new]))
            )

    def _stumps(self, rows: Integers, room: float) -> Iterator[tuple[float, Feature, Split, Integers]]:
        """For each feature, the cut and the two actions that earn most on these rows for no more than `room`."""
        gains, costs = (self.weight[rows, None] * table[rows] for table in (self.gains, self.costs))
        net = gains - self.price * costs
        some = np.union1d(np.argsort(-net.sum(0))[:_MOST_ACTIONS], costs.sum(0).argmin())
        values, count = np.c_[gains[:, some], costs[:, some], np.ones(len(rows))], len(some)
        for feature in self.features:
            cuts = Cuts.of(feature, rows, net)
            passed = cuts.passing @ totals_by(cuts.bins, cuts.width, values)  # [C, 2 K + 1]
            failed = values.sum(0) - passed
            earned = passed[:, :count, None] + failed[:, None, :count]  # [C, K, K]
            spent = passed[:, count:-1, None] + failed[:, None, count:-1]
            is_large = np.minimum(passed[:, -1], failed[:, -1]) > self.least_rows - 0.5
            if (fits := (spent <= room) & (is_large[:, None, None] | np.eye(count, dtype=bool))).any():
                cut, *pair = np.unravel_index(np.where(fits, earned, -np.inf).argmax(), earned.shape)
                yield float(earned[cut, pair[0], pair[1]]), feature, cuts.split(int(cut)), some[pair]

    def _stump(self, node: Tree, rows: Integers, feature: Feature, split: Split, actions: Integers) -> Tree:
        if actions[0] == actions[1]:
            return self._leaf(rows, actions[0])
        passes = feature.passes(split, rows)
        return replace(node, split=split, branches=list(map(self._leaf, (rows[passes], rows[~passes]), actions)))

    def _leaf(self, rows: Integers, action: int) -> Tree:
        """Its action's score is raised to the highest, which is the one that is served."""
        scores = np.average(self.gains[rows] - self.price * self.costs[rows], 0, self.weight[rows])
        scores[action] = scores.max() + 1e-6 * (np.abs(scores).max() or 1)
        share = float(self.weight[rows].sum() / self.weight.sum())
        return Tree(action=self.actions[action], scores=scores.tolist(), rows=len(rows), share=share)

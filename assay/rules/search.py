"""The shallow tree whose leaves' actions have the highest total score (Athey and Wager, 2021).

A split that is worth nothing alone can be worth much with the next, so each is chosen as the top of the best tree of
two levels (Sverdrup et al., 2020). The search is exact to that depth, among binned values and the likeliest features.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.core.results.solution import Split, Tree
from assay.data.schema import LogSchema
from assay.features.normalization import NormalizationData
from assay.policy.states import States
from assay.rules.splits import Cuts, Feature, features_of, totals_by

_PAIR_WORK = 10**8
"""Pairs of features, times actions, times rows: about a second for a node."""
_ROWS_LIKE_A_PAIR = 50_000
"""Trying all the cuts of a pair costs what adding up this many rows does."""
_FEWEST_PAIRED, _MOST_PAIRED = 4, 24
_DEPTH_OF_RIVALS = 3
"""Growing two rival subtrees doubles the work at each level, so only the lowest levels do."""
_CLEARLY = 1.5
"""Standard errors."""
_ROUNDING = 1e-9


def best_tree(
    states: States,
    scores: Floats,
    schema: LogSchema,
    normalization: NormalizationData,
    *,
    max_depth: int,
    min_samples_leaf: int,
    min_gain: float = 0.0,
    weight: Floats | None = None,
) -> Tree:
    """`scores` [N, A] say what each action earns in each state; a policy's probabilities give the tree most like it.

    A split is pruned unless it adds more than `min_gain` standard errors to the total.
    """
    weight = np.ones(len(scores)) if weight is None else weight
    features = {each.given.feature: each for each in features_of(states, schema, normalization)}
    search = _Search(features, scores * weight[:, None], weight, schema.actions, min_samples_leaf, min_gain)
    return search.grow(np.arange(len(scores)), max_depth)[0]


@dataclass(frozen=True)
class _Options:
    """A feature's cuts of one node, with the total that the best tree found under each would earn."""

    cuts: Cuts
    passed: Floats
    """[C, A + 1]: the total scores of the rows that pass, and their count."""
    best: Floats
    """[2, C]: for the rows that pass, and for the others. Minus infinity where they are too few."""
    promise: float
    """The most squared error that one of the cuts removes from the scores."""

    @classmethod
    def of(cls, cuts: Cuts, values: Floats, least_rows: int) -> Self:
        totals = totals_by(cuts.bins, cuts.width, values)
        passed = cuts.passing @ totals
        sides = np.stack([passed, totals.sum(0) - passed])  # [2, C, A + 1]
        best, sums = _as_leaves(np.moveaxis(sides, 2, 0), least_rows), sides[..., :-1]
        explained = (sums.var(2) / sides[..., -1].clip(1)).sum(0)
        return cls(cuts, passed, best, explained[np.isfinite(best.sum(0))].max(initial=-math.inf))

    def try_below(self, inner: "_Options", joint: Floats, least_rows: int) -> None:
        """Raise `best` where a cut of `inner` does better than a leaf. `joint` is [A + 1, own bins, its bins]."""
        both = self.cuts.passing @ joint @ inner.cuts.passing.T  # [A + 1, C, C']
        only_inner = inner.passed.T[:, None, :] - both
        failed = joint.sum((1, 2)) - self.passed
        for best, whole, part in zip(self.best, (self.passed, failed), (both, only_inner), strict=True):
            totals = _as_leaves(part, least_rows) + _as_leaves(whole.T[:, :, None] - part, least_rows)
            np.maximum(best, totals.max(1), out=best)


@dataclass(frozen=True)
class _Search:
    features: dict[str, Feature]
    scores: Floats
    """[N, A], each times its row's weight."""
    weight: Floats
    actions: list[str]
    least_rows: int
    min_gain: float

    def grow(self, rows: Integers, depth: int) -> tuple[Tree, Floats]:
        """The tree for these rows, and [n] the score that it earns on each."""
        scores, weight = self.scores[rows], self.weight[rows].sum()
        means = scores.sum(0) / weight
        share, as_leaf = float(weight / self.weight.sum()), scores[:, means.argmax()].copy()
        leaf = Tree(action=self.actions[means.argmax()], scores=means.tolist(), rows=len(rows), share=share)
        may_split = depth > 0 and len(rows) >= 2 * self.least_rows
        best = leaf, as_leaf
        for feature, split in self._best_splits(rows, scores, depth) if may_split else ():
            tree, earned = self._branched(leaf, split, rows, depth)
            if moved := self._moved_threshold(tree, feature, rows):
                tree, earned = self._branched(leaf, moved, rows, depth)
            best = (tree, earned) if self._is_better(tree, earned, *best) else best
        return best

    def _branched(self, leaf: Tree, split: Split, rows: Integers, depth: int) -> tuple[Tree, Floats]:
        passes, earned = self.features[split.feature].passes(split, rows), np.empty(len(rows))
        passed, earned[passes] = self.grow(rows[passes], depth - 1)
        failed, earned[~passes] = self.grow(rows[~passes], depth - 1)
        return replace(leaf, split=split, branches=[passed, failed]), earned

    def _earned(self, tree: Tree, rows: Integers) -> Floats:
        if tree.split is None:
            return self.scores[rows, self.actions.index(tree.action)]
        passes = self.features[tree.split.feature].passes(tree.split, rows)
        return np.where(passes, *(self._earned(branch, rows) for branch in tree.branches))

    def _moved_threshold(self, tree: Tree, feature: Feature, rows: Integers) -> Split | None:
        """The split with a threshold from within a bin, where that is clearly better than the bin's edge."""
        if tree.split is None or tree.split.test not in ("<=", ">"):
            return None
        given = rows[~np.isnan(feature.values[rows])]
        given = given[np.argsort(feature.values[given], kind="stable")]
        values, (low, high) = feature.values[given], tree.branches[:: 1 if tree.split.test == "<=" else -1]
        if_low, now = self._earned(low, given) - self._earned(high, given), np.sum(values <= tree.split.numbers[0])
        counts = np.flatnonzero(np.diff(values)) + 1  # of the rows below each threshold
        counts = counts[(counts >= self.least_rows) & (counts <= len(given) - self.least_rows)]
        totals, squares = (np.r_[0, np.cumsum(each)] for each in (if_low, if_low**2))
        gains = totals[counts] - totals[now] - _CLEARLY * np.sqrt(abs(squares[counts] - squares[now]))
        if not len(counts) or gains.max() <= _ROUNDING * abs(if_low).sum():
            return None
        count = counts[gains.argmax()]
        return replace(tree.split, numbers=[feature.threshold(values[count - 1], values[count])])

    def _is_better(self, tree: Tree, earned: Floats, rival: Tree, by_rival: Floats) -> bool:
        """A larger tree must win by `min_gain` standard errors, whose variance grows with its further leaves."""
        gain, further = earned - by_rival, len(list(tree.leaves())) - len(list(rival.leaves()))
        error = math.copysign(math.sqrt(abs(further)), further) * math.sqrt(len(gain) * gain.var())
        return bool(gain.sum() > self.min_gain * error + np.sign(further) * _ROUNDING * np.abs(earned).sum())

    def _best_splits(self, rows: Integers, scores: Floats, depth: int) -> list[tuple[Feature, Split]]:
        """The best as a last split and, if it is another, the best with a level below it."""
        values = np.c_[scores, np.ones(len(rows))]
        cuts = (Cuts.of(feature, rows, scores) for feature in self.features.values())
        options = [_Options.of(each, values, self.least_rows) for each in cuts]
        options = sorted((each for each in options if each.promise > -math.inf), key=lambda each: -each.promise)
        if not options:
            return []
        found = [_best_of(options)]
        if depth > 1:
            count = math.isqrt(_PAIR_WORK // ((len(rows) + _ROWS_LIKE_A_PAIR) * scores.shape[1]))
            self._look_ahead(options[: min(max(count, _FEWEST_PAIRED), _MOST_PAIRED)], values)
            found.append(_best_of(options))
        return found[-1:] if found[0][1] == found[-1][1] or depth > _DEPTH_OF_RIVALS else found

    def _look_ahead(self, options: list[_Options], values: Floats) -> None:
        for first, second in itertools.combinations_with_replacement(options, 2):
            shape = first.cuts.width, second.cuts.width
            cell = first.cuts.bins.astype(np.int32) * shape[1] + second.cuts.bins
            joint = np.ascontiguousarray(totals_by(cell, math.prod(shape), values).T).reshape(-1, *shape)
            first.try_below(second, joint, self.least_rows)
            if first is not second:
                second.try_below(first, joint.swapaxes(1, 2), self.least_rows)


def _best_of(options: list[_Options]) -> tuple[Feature, Split]:
    winner = max(options, key=lambda each: each.best.sum(0).max())
    return winner.cuts.feature, winner.cuts.split(int(winner.best.sum(0).argmax()))


def _as_leaves(totals: Floats, least_rows: int) -> Floats:
    """[A + 1, ...] -> [...]: what the best action earns, or minus infinity for too few rows."""
    return np.where(totals[-1] > least_rows - 0.5, totals[:-1].max(0), -math.inf)

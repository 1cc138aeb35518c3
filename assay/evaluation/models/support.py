"""The logger's support, and the gaps in it. Finding them reads no reward, so it may use the whole log.

A classification tree (Breiman et al., 1984) learns the logged action and whether it was certain. Its boxes have sharp
edges, as the rules that protect a segment do.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from assay.core.arrays import Flags, Floats, Integers, Rows
from assay.core.weights import typical_weight
from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.data.schema import LogSchema
from assay.data.setup import PreparedLog
from assay.data.support import CERTAIN, Condition, SupportGap
from assay.evaluation.models.tree import Node, grow_tree
from assay.features.inputs import input_columns
from assay.features.normalization import STATE, NormalizationData
from assay.policy.action_spaces.finite import probabilities_of
from assay.policy.blocks import by_block
from assay.policy.policy import Policy
from assay.policy.states import States

_MOST_ROWS = 200_000
_MOST_CELLS = 5_000_000
_MOST_LEAVES = 256
_LEAST_LEAF_ROWS = 5
_FALSE_GAP = 1e-3
"""About the chance that a log without gaps shows one."""
_RARER = 10
"""An action that is taken this many times less often than its chances predict had no such chance."""
_STRAY_ROWS = 5
_ROWS_THAT_SHOW_AN_ACTION = 100


@dataclass(frozen=True)
class SupportModel:
    """The actions that are known to have had no chance in each of a log's rows."""

    episodes: Episodes
    problem: Problem
    has_deficit: bool
    """The audit has shown that there are more, in rows that nothing marks."""

    def mass(self, policy: Policy) -> Floats:
        """[N]: the policy's chance of such an action."""
        rows, certain, named = self._unsupported
        action, mass = self.episodes.action[rows], np.zeros(len(self.episodes))

        def of_block(block: Rows, states: States) -> Floats:
            chances = probabilities_of(policy(states)).copy()
            chances[np.arange(len(states)), action[block]] = 0
            return np.where(certain[block], chances.sum(1), np.sum(chances[:, : named.shape[1]] * named[block], 1))

        if len(rows):
            mass[rows] = by_block(of_block, self.episodes.states.take(rows))
        return mass

    def constant_masses(self, actions: Sequence[int]) -> Iterator[Floats]:
        """`mass` for each constant action, without a table of rows by actions for each."""
        rows, certain, named = self._unsupported
        allowed = self.episodes.states.allowed[rows]
        unsupported = named | (allowed & certain[:, None])
        unsupported[np.arange(len(rows)), self.episodes.action[rows]] = False
        at_random = unsupported.sum(1) / allowed.sum(1)
        for action in actions:
            mass = np.zeros(len(self.episodes))
            mass[rows] = np.where(allowed[:, action], unsupported[:, action], at_random)
            yield mass

    @cached_property
    def _unsupported(self) -> tuple[Integers, Flags, Flags]:
        """The R rows that have such actions; whether those are all but the logged one [R]; else which [R, labels]."""
        episodes, schema = self.episodes, self.problem.schema
        named = unsupported_actions(episodes, self.problem.gaps, self.problem.normalization[STATE], schema)
        if labels := len(schema.action_space.labels):
            if _ROWS_THAT_SHOW_AN_ACTION * labels < len(episodes):
                named |= np.bincount(episodes.action, minlength=labels) == 0
            named &= episodes.states.allowed[: len(episodes)]
            named[np.arange(len(episodes)), episodes.action] = False
        certain = np.zeros(len(episodes), bool) if episodes.propensity is None else episodes.propensity > CERTAIN
        certain &= episodes.states.option_counts[: len(episodes)] > 1
        rows = np.flatnonzero(certain | named.any(1))
        return rows, certain[rows], named[rows]


def find_gaps(log: PreparedLog, state: NormalizationData, named: Collection[str], seed: int) -> list[SupportGap]:
    """`named` actions are wanted by the config, so none of them is stray."""
    names = log.schema.action_space.labels
    if len(names) < 2 or not log.train.rows:
        return []
    episodes = log.whole.load(min(_MOST_ROWS, _MOST_CELLS // max(state.shape.width, len(names))), seed)
    stray = [name for name in _stray_actions(log, episodes) if name not in named]
    boxes = [
        SupportGap(conditions, list(compress(names, unsupported)))
        for conditions, unsupported in _boxes(episodes, state, log.schema.sequential)
    ]
    return [SupportGap([], stray), *boxes] if stray else boxes


def unsupported_actions(
    episodes: Episodes, gaps: Sequence[SupportGap], state: NormalizationData, schema: LogSchema
) -> Flags:
    """[N, labels]: the named actions that lie in one of the gaps."""
    return unsupported_in(episodes.states.take(slice(len(episodes))), gaps, state, schema)


def unsupported_in(states: States, gaps: Sequence[SupportGap], state: NormalizationData, schema: LogSchema) -> Flags:
    names, read = schema.action_space.labels, {each.input for gap in gaps for each in gap.conditions}
    columns = input_columns(state, states) if read else ()
    inputs = {place: column.astype(float) for place, column in enumerate(columns) if place in read}
    unsupported = np.zeros((len(states), len(names)), bool)
    for gap in gaps:
        inside = np.ones(len(states), bool)
        for each in gap.conditions:
            inside &= (inputs[each.input] > each.threshold) == each.above
        unsupported[inside] |= np.isin(names, gap.actions)
    return unsupported


def _stray_actions(log: PreparedLog, episodes: Episodes) -> Iterator[str]:
    """With hardly a training row, and far fewer than their propensities predict: a test order, or a typing error."""
    allowed, counts = episodes.states.allowed[: len(episodes)], log.summary.action_counts
    in_all = np.array([counts.get(name, 0) for name in log.schema.actions])
    in_train = np.bincount(episodes.action[: log.train.rows], minlength=len(in_all))  # its rows come first
    training = in_train if log.summary.rows <= len(episodes) else in_all * log.train.rows / log.summary.rows
    even = 1 / allowed.sum(1).clip(min=1)
    for action in np.flatnonzero(training < _STRAY_ROWS):
        name, taken = log.schema.actions[action], episodes.action == action
        chance = even
        if episodes.propensity is not None and taken.any():
            chance = np.full(len(episodes), 1 / np.mean(1 / episodes.propensity[taken]))
        predicted = np.sum(chance * allowed[:, action]) * log.summary.rows / len(episodes)
        predicted /= episodes.row_weight[taken].max(initial=1)  # its rows may have been kept seldom
        if predicted > _RARER * max(in_all[action], 1):
            yield name


def _boxes(episodes: Episodes, state: NormalizationData, sequential: bool) -> Iterator[tuple[list[Condition], Flags]]:
    """Each gap's conditions, with its unsupported actions [A]."""
    rows, actions = len(episodes), episodes.states.allowed.shape[1]
    certain = np.zeros(rows, bool) if episodes.propensity is None else episodes.propensity > CERTAIN
    certain &= episodes.states.allowed[:rows].sum(1) > 1
    # A customer who was assigned once and returns is one draw, however many rows they have.
    unit = episodes.unit[episodes.episode]
    weight = np.ones(rows) if sequential else 1 / np.bincount(unit)[unit]
    weight *= episodes.row_weight / typical_weight(episodes.row_weight)
    # In nats: a split must earn more than the best of all possible splits would by chance.
    search = math.log(rows * state.shape.width)
    classes = np.unique(2 * episodes.action + certain, return_inverse=True)[1]
    if rows < 2 * (classes.max() + 1):
        return
    root = grow_tree(
        input_columns(state, episodes.states.take(slice(rows))),
        classes,
        weight,
        most_leaves=_MOST_LEAVES,
        least_rows=_LEAST_LEAF_ROWS,
        least_gain=search + classes.max(),
    )
    took = episodes.action[:, None] == np.arange(actions)
    parts = took, _chances(episodes, took), took & certain[:, None]

    def unsupported_in(node: Node) -> Flags:
        taken, due, forced = (weight[node.rows] @ each[node.rows] for each in parts)
        unsupported = due > np.maximum(search + math.log(actions / _FALSE_GAP), _RARER**2 * taken)
        # Where most rows of a leaf were certain, only those rows' actions are known to have had a chance.
        is_ruled = not node.children and 2 * forced.sum() > taken.sum()
        return np.asarray(unsupported | (is_ruled & (forced == 0)))

    yield from _topmost(root, unsupported_in, [], np.zeros(actions, bool))


def _chances(episodes: Episodes, took: Flags) -> Floats:
    """[N, A]: a low guess at each action's chance, if it has one there. 0 for an action that was hardly ever taken."""
    allowed, propensity = episodes.states.allowed[: len(episodes)], episodes.propensity
    common = took.sum(0) >= _STRAY_ROWS
    if propensity is None:
        return allowed * common * np.minimum(took.sum(0) / allowed.sum(0).clip(min=1), 1 / allowed.shape[1]) / _RARER
    low = np.zeros(allowed.shape[1])
    for action in np.flatnonzero(common):
        own = propensity[took[:, action]]
        low[action] = np.quantile(own, 1 / _RARER, weights=1 / own, method="inverted_cdf")
    even_rest = (1 - propensity) / (allowed.sum(1) - 1).clip(min=1)
    return allowed * np.minimum(even_rest[:, None], low)


def _topmost(
    node: Node, unsupported_in: Callable[[Node], Flags], conditions: list[Condition], above: Flags
) -> Iterator[tuple[list[Condition], Flags]]:
    """The gaps below `node`, without the actions that a gap `above` it holds already."""
    if (new := unsupported_in(node) & ~above).any():
        yield conditions, new
    if cut := node.cut:
        for child, is_above in zip(node.children, (False, True), strict=True):
            others = [each for each in conditions if (each.input, each.above) != (cut.column, is_above)]
            condition = Condition(cut.column, cut.threshold, is_above)
            yield from _topmost(child, unsupported_in, [*others, condition], above | new)

"""Who gets what under any policy, in a few rules: the leaves of a shallow tree that imitates it."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from assay.core.arrays import Floats
from assay.core.results.explanation import Group
from assay.core.results.solution import Tree
from assay.data.schema import LogSchema
from assay.features.normalization import NormalizationData
from assay.policy.states import States
from assay.rules.search import best_tree
from assay.rules.words import leaves_in_words

_MOST_ROWS = 10_000
_MOST_ACTIONS = 8
_SMALLEST_GROUP, _FEWEST_ROWS = 0.03, 20
"""So that no rule singles out a few people."""
_WORTH_A_LEVEL = 0.03
"""The agreement that a third level must add, since it doubles what there is to read."""


def groups_of(
    states: States,
    probabilities: Floats,
    weight: Floats,
    schema: LogSchema,
    normalization: NormalizationData,
    features: Collection[str],
) -> list[Group]:
    """By those `features` alone. Empty where no rule tells more than the actions' shares do."""
    rows = slice(None, None, len(states) // _MOST_ROWS + 1)
    shares = np.average(probabilities, 0, weight)
    common = np.argsort(-shares, kind="stable")[:_MOST_ACTIONS]
    specs = {
        name: spec
        for name, spec in normalization.features.items()
        if name.partition("[")[0] in features or name in features
    }
    if not specs:
        return []
    chances, actions = probabilities[rows][:, common], [schema.actions[action] for action in common]
    grow = partial(
        best_tree,
        states.take(rows),
        schema=replace(schema, actions=actions),
        normalization=replace(normalization, features=specs),
        min_samples_leaf=max(round(_SMALLEST_GROUP * len(chances)), _FEWEST_ROWS),
        min_gain=3,
        weight=weight[rows],
    )
    shallow, deep, offset = grow(chances, max_depth=2), grow(chances, max_depth=3), np.zeros_like(shares[common])
    tree = deep if _agreement(deep) > _agreement(shallow) + _WORTH_A_LEVEL else shallow
    if tree.split is None:  # one action is the likeliest in every group, so show where the others are least rare
        offset = shares[common]
        tree = grow(chances - offset, max_depth=2)
    flags = [name for name, values in states.numeric.items() if np.isin(values, (0, 1)).all()]
    plainer = {f"{name} {test} 0": f"{name} is {value}" for name in flags for value, test in enumerate(("<=", ">"))}
    groups = [
        Group(
            [plainer.get(condition, condition) for condition in conditions],
            leaf.share,
            dict(sorted(zip(actions, (leaf.scores + offset).tolist(), strict=True), key=lambda item: -item[1])),
        )
        for conditions, leaf in leaves_in_words(tree)
    ]
    return groups if tree.split else []


def _agreement(tree: Tree) -> float:
    return sum(leaf.share * max(leaf.scores) for leaf in tree.leaves())

"""Whose decisions differ between two policies, in a few rules."""

from dataclasses import replace

import numpy as np

from assay.commands.compare.result import OTHER_CHOICE, DecisionChanges
from assay.core.arrays import Floats
from assay.data.episodes import Episodes
from assay.data.setup import SetupData
from assay.features.normalization import STATE
from assay.policy.action_spaces.base import ActionSpace
from assay.policy.blocks import by_block
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States
from assay.rules.approximation import groups_of

_MOST_ROWS = 20_000
_MOST_KINDS = 6
_LEAST_MOVE = 0.05
"""Of a continuous action, as a share of its logged range."""
_ROUNDING = 1e-6
_SAME, _OTHERS = "unchanged", "other changes"


def decision_changes(a: Policy, b: Policy, episodes: Episodes, setup: SetupData) -> DecisionChanges:
    """This reads no reward, so any rows will do."""
    schema, features = setup.log.schema, setup.normalization_data_map[STATE]
    states = episodes.representative_states().take(slice(0, len(episodes), len(episodes) // _MOST_ROWS + 1))
    space = schema.action_space
    chance, *kind = by_block(lambda _, some: _changes(a(some), b(some), some, space), states).T
    chance = np.where(chance > _ROUNDING, chance, 0)
    pairs, code = np.unique(np.transpose(kind).astype(int), axis=0, return_inverse=True)
    shares = np.bincount(code, chance) / len(chance)
    common = [each for each in np.argsort(-shares)[:_MOST_KINDS] if shares[each]]
    names = [_name(pairs[each, 0], pairs[each, 1], space) for each in common]
    by_kind = chance[:, None] * (code[:, None] == np.array(common, int))  # [S, kinds]
    classes = np.c_[1 - chance, by_kind, chance - by_kind.sum(1)]
    named = replace(schema, actions=[_SAME, *names, _OTHERS])
    groups = groups_of(states, classes, np.ones(len(chance)), named, features, features.features) if common else []
    # Only where decisions change more than they do elsewhere, or mostly.
    groups = [
        replace(group, actions={name: share for name, share in group.actions.items() if name != _SAME and share > 0})
        for group in groups
        if 1 - group.actions[_SAME] > min(chance.mean(), 0.5)
    ]
    return DecisionChanges(
        share=float(chance.mean()),
        kinds=dict(zip(names, shares[common].tolist(), strict=True)),
        groups=sorted(groups, key=lambda group: -group.share * sum(group.actions.values())),
    )


def _changes(a: Decisions, b: Decisions, states: States, space: ActionSpace) -> Floats:
    """[S, 3]: the chance that a decision changes, and two numbers that say how."""
    if not (space.labels or space.low):
        return np.c_[space.distance(a, b), np.zeros((len(states), 2))]
    move = space.expected_values(b, states) - space.expected_values(a, states)
    if space.labels:
        return np.c_[space.distance(a, b), move.argmin(1), move.argmax(1)]
    move = move / np.subtract(space.high, space.low).clip(min=_ROUNDING)
    most = np.abs(move).argmax(1)
    move = move[np.arange(len(move)), most]
    return np.c_[np.abs(move) > _LEAST_MOVE, most, move > 0]


def _name(first: int, second: int, space: ActionSpace) -> str:
    if space.labels:
        return f"{space.labels[first]} -> {space.labels[second]}"
    return f"{space.names[first]} {'rises' if second else 'falls'}" if space.low else OTHER_CHOICE

"""What a policy comes to once its exploration is set aside: one action for all, or the baseline itself."""

import numpy as np

from assay.core.arrays import Floats, Rows
from assay.core.results.evaluation import SoleAction
from assay.policy.action_spaces.base import ActionSpace
from assay.policy.blocks import by_block
from assay.policy.policy import Policy
from assay.policy.states import States

_NEARLY_ALL = 0.99
_CLEAR_FAVOURITE = 0.7
"""Below this chance, a policy is better described as a random draw."""


def without_exploration(policy: Policy, space: ActionSpace) -> Policy:
    return lambda states: space.with_exploration(policy(states), states, 0.0)


def exploration_of(policy: Policy, states: States, space: ActionSpace) -> float:
    return float(by_block(lambda _, some: np.full(len(some), space.exploration(policy(some), some)), states).mean())


def sole_action(policy: Policy, states: States, space: ActionSpace) -> SoleAction | None:
    """It must be allowed in most states, and the others don't count."""
    if len(space.labels) < 2:
        return None

    def favourites(_: Rows, some: States) -> Floats:
        chances = space.expected_values(policy(some), some)
        return np.where(chances.max(1) >= _CLEAR_FAVOURITE, chances.argmax(1), len(space.labels))

    chosen, has_choice = by_block(favourites, states), states.option_counts > 1
    counts = np.bincount(chosen[has_choice], minlength=len(space.labels) + 1)[:-1]
    action = int(counts.argmax())
    allowing = int(states.allowed[has_choice, action].sum())
    if 2 * allowing <= has_choice.sum() or counts[action] < _NEARLY_ALL * allowing:
        return None
    return SoleAction(space.labels[action], float(counts[action] / allowing))


def decides_as(policy: Policy, baseline: Policy, states: States, space: ActionSpace) -> bool:
    greedy = without_exploration(policy, space)
    distance = by_block(lambda _, some: space.distance(greedy(some), baseline(some)), states)
    return bool(np.isclose(distance, 0, atol=1e-6).mean() >= _NEARLY_ALL)

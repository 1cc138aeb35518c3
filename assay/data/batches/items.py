"""Of a state's items, those that a loss reads."""

from dataclasses import replace

import numpy as np

from assay.data.episodes import Episodes
from assay.policy.items import ItemStates
from assay.policy.ragged import Ragged

MOST_ITEMS = 32
"""Of a longer list of items, a loss sees the logged one and a sample of the others."""


def with_items_for_losses(episodes: Episodes) -> Episodes:
    """A slate's candidates become its own items, by place. Its rewards are then [N, K] too, unless it has one."""
    states, places = episodes.states, episodes.places
    if not isinstance(states, ItemStates):
        return episodes
    if places is None:
        of_states = np.pad(episodes.action, (0, len(states) - len(episodes)))
        states, action = states.thinned(of_states, MOST_ITEMS, np.random.default_rng(0))
        return replace(episodes, states=states.compact(), action=action[: len(episodes)])
    shown = states.lists.at(places.action.clip(min=0))
    lists = Ragged.of(shown.ravel(), np.full(len(shown), shown.shape[1]))
    return replace(
        episodes,
        states=replace(states, lists=lists, is_listed=True).compact(),
        action=np.where(places.filled, np.arange(shown.shape[1]), -1),
        reward=episodes.reward if places.reward is None else places.reward,
    )

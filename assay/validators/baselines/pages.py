"""The pages that a team has already, as policies: the same items for all, or the candidates sorted by a feature."""

from collections.abc import Sequence

import numpy as np

from assay.audit.log import row_hashes
from assay.core.arrays import Floats
from assay.core.errors import ConfigError, suggest
from assay.data.schema import LogSchema
from assay.policy.action_spaces.slates import sorted_by
from assay.policy.items import item_states
from assay.policy.out_of_fold import draws_of
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States


def fixed_page(ids: Sequence[str], schema: LogSchema, key: str) -> Policy:
    """Where one is no candidate the others move up, and random candidates fill the places below."""
    size = schema.action_space.slate_size
    if len(set(ids)) < len(ids) or len(ids) < size:
        raise ConfigError(f"Give {key} at least {size} different items, from the top down: one for each place.")
    merits = {name: len(ids) + 1 - place for place, name in enumerate(ids)}

    def decide(states: States) -> Decisions:
        known = item_states(states).catalogue.ids.tolist()
        for name in sorted(merits.keys() - set(known)):
            raise ConfigError(f"{key} names the item '{name}', which the log never offers. {suggest(name, known)}")
        merit = np.array([merits.get(name, 0) for name in known])
        return sorted_by(merit[item_states(states).item_rows] + _luck(states), states, size)

    return decide


def sorted_page(order: str, schema: LogSchema, key: str) -> Policy:
    """`order` is as in SQL's ORDER BY: a feature, and `desc` for the highest first. Those that lack it come last."""
    if schema.slates is None:
        raise ConfigError(f"{key} makes a ranking, and this log has none. Name an action or a rule instead.")
    name, _, direction = order.rpartition(" ")
    if order in schema.actions or direction.lower() not in ("asc", "desc"):
        name, direction = order, "asc"
    if (name := name.strip()) not in schema.actions:
        advice = suggest(name, schema.actions)
        raise ConfigError(f"{key}: '{name}' is not among the numbers in item_table.features. {advice}")

    def decide(states: States) -> Decisions:
        values = item_states(states).catalogue.numeric[name] * (-1 if direction.lower() == "desc" else 1)
        rank = np.unique(values, return_inverse=True)[1]
        return sorted_by(_luck(states) - rank[item_states(states).item_rows], states, schema.action_space.slate_size)

    return decide


def _luck(states: States) -> Floats:
    """[S, A], from 0 to 1. It settles ties at random, and alike whenever a logged state is asked about."""
    shape = states.allowed.shape
    hashes = row_hashes(draws_of(states).repeat(shape[1]), np.tile(np.arange(shape[1]), shape[0]))
    return np.asarray(hashes.reshape(shape) % 2**20 / 2**20)

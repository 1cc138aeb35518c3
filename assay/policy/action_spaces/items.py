"""One of a catalogue's items, which are named by ids and described by features."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from assay.core.arrays import Floats
from assay.policy.action_spaces.base import ActionSpace
from assay.policy.action_spaces.finite import FiniteSpace, probabilities_of
from assay.policy.items import item_states
from assay.policy.policy import Decisions
from assay.policy.states import States


class ItemSpace(FiniteSpace):
    """`names` are those of the items' features that are single numbers. There may be none."""

    kind = "items"

    def matches(self, other: ActionSpace) -> bool:
        """Items and their features come and go, as a state's features do."""
        return self.kind == other.kind

    def shuffled_features(self, states: States, rng: np.random.Generator) -> Iterator[tuple[str, States]]:
        own = item_states(states).compact()
        items = own.catalogue
        shuffled = {"The id": replace(items, ids=rng.permutation(items.ids))}
        for name, numbers in items.numeric.items():
            shuffled[name] = replace(items, numeric=items.numeric | {name: rng.permutation(numbers)})
        for name, texts in items.categorical.items():
            shuffled[name] = replace(items, categorical=items.categorical | {name: rng.permutation(texts)})
        return ((f"{name} (of the item)", replace(own, catalogue=each)) for name, each in shuffled.items())

    def expected_values(self, decisions: Decisions, states: States) -> Floats:
        own, chances = item_states(states), probabilities_of(decisions)
        numeric, rows = own.catalogue.numeric, own.item_rows
        means = [(chances * np.nan_to_num(numeric[name][rows])).sum(1) for name in self.names]
        return np.array(means).reshape(len(self.names), len(states)).T

"""A logger that chooses among items, of which a row may offer thousands."""

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.evaluation.models.behaviour.categorical import CategoricalBehaviour
from assay.policy.items import item_states
from assay.policy.states import States

_MOST_SCORED = 128


class ItemBehaviour(CategoricalBehaviour):
    def _logged_chances(self, states: States, action: Integers) -> Floats:
        """A sample of a long list stands for all the others in the softmax. One over the chance stays unbiased."""
        some, position = item_states(states).thinned(action, _MOST_SCORED, np.random.default_rng(self._seed))
        among_some = super()._logged_chances(some, position)
        others_for_each = (states.option_counts - 1) / (some.option_counts - 1).clip(min=1)
        return np.asarray(among_some / (among_some + (1 - among_some) * others_for_each))

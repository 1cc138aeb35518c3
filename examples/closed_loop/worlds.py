"""The shop's shoppers, once the world has turned against what was learned."""

from dataclasses import dataclass

import numpy as np

from assay.core.arrays import Floats
from assay.policy.states import States
from assay.simulators import Offers


@dataclass(frozen=True)
class Fatigue(Offers):
    """The offer that moved a shopper now puts them off, and they buy as readily under any other."""

    def _chance_of_buying(self, states: States) -> Floats:
        before = super()._chance_of_buying(states)
        best, worst = before.max(1, keepdims=True), before.min(1, keepdims=True)
        return np.where(before == best, worst, best)

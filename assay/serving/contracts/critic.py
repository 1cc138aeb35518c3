"""The contract of a critic, which values continuous actions and chooses none. So it has no action space."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.policy.states import States
from assay.serving.contracts.base import Contract


class CriticContract(Contract):
    kind = "critic"

    def further_inputs(self, states: States) -> dict[str, NDArray[Any]]:
        """States hold no action, so it gets some from all over the range."""
        own = self.description
        return {"action": np.linspace(own.action_low, own.action_high, len(states))}

"""One of each state's own candidates, which are described by features: ReAgent's parametric actions."""

import numpy as np

from assay.core.arrays import Floats
from assay.policy.action_spaces.finite import FiniteSpace, probabilities_of
from assay.policy.policy import Decisions
from assay.policy.states import States


class CandidateSpace(FiniteSpace):
    kind = "parametric"

    def expected_values(self, decisions: Decisions, states: States) -> Floats:
        assert states.candidates is not None
        return np.asarray(np.einsum("na,naf->nf", probabilities_of(decisions), np.nan_to_num(states.candidates)))

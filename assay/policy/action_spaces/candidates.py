"""One of each state's own candidates, which are described by features: ReAgent's parametric actions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from assay.core.arrays import Floats
from assay.policy.action_spaces.finite import FiniteSpace, probabilities_of
from assay.policy.policy import Decisions
from assay.policy.states import States


class CandidateSpace(FiniteSpace):
    kind = "parametric"

    def shuffled_features(self, states: States, rng: np.random.Generator) -> Iterator[tuple[str, States]]:
        assert states.candidates is not None
        for index, name in enumerate(self.names):
            candidates = states.candidates.copy()
            candidates[states.allowed, index] = rng.permutation(candidates[states.allowed, index])
            yield f"{name} (of the action)", replace(states, candidates=candidates)

    def expected_values(self, decisions: Decisions, states: States) -> Floats:
        assert states.candidates is not None
        return np.asarray(np.einsum("na,naf->nf", probabilities_of(decisions), np.nan_to_num(states.candidates)))

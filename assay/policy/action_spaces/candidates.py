"""One of each state's own candidates, which are described by features: ReAgent's parametric actions."""

from collections.abc import Iterator

import numpy as np

from assay.core.arrays import Floats
from assay.policy.action_spaces.finite import FiniteSpace, probabilities_of
from assay.policy.policy import Decisions
from assay.policy.states import States


class CandidateSpace(FiniteSpace):
    kind = "parametric"

    def shuffled_features(self, states: States, rng: np.random.Generator) -> Iterator[tuple[str, States]]:
        for index, name in enumerate(self.names):
            offered = states.offered
            offered[:, index] = rng.permutation(offered[:, index])
            yield f"{name} (of the action)", states.with_offered(offered)

    def expected_values(self, decisions: Decisions, states: States) -> Floats:
        candidates = np.nan_to_num(np.asarray(states.candidates))
        return np.asarray(np.einsum("na,naf->nf", probabilities_of(decisions), candidates))

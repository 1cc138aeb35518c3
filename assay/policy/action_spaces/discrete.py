"""Named actions, the same in every state."""

from collections.abc import Sequence

from assay.core.arrays import Floats
from assay.policy.action_spaces.base import ActionSpace
from assay.policy.action_spaces.finite import FiniteSpace, probabilities_of
from assay.policy.policy import Decisions
from assay.policy.states import States


class DiscreteSpace(FiniteSpace):
    kind = "discrete"

    def matches(self, other: ActionSpace) -> bool:
        """Actions come and go."""
        return not set(self.labels).isdisjoint(other.labels)

    @property
    def labels(self) -> Sequence[str]:
        return self.names

    def expected_values(self, decisions: Decisions, states: States) -> Floats:
        return probabilities_of(decisions)

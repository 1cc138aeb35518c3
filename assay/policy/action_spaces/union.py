"""The action space of each kind."""

from assay.policy.action_spaces.base import ActionKind, ActionSpace
from assay.policy.action_spaces.candidates import CandidateSpace
from assay.policy.action_spaces.continuous import ContinuousSpace
from assay.policy.action_spaces.discrete import DiscreteSpace
from assay.policy.action_spaces.items import ItemSpace
from assay.policy.action_spaces.slates import SlateSpace

ACTION_SPACES: dict[ActionKind, type[ActionSpace]] = {
    space.kind: space for space in (DiscreteSpace, ContinuousSpace, CandidateSpace, ItemSpace, SlateSpace)
}

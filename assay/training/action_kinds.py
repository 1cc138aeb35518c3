"""What training does differently for each kind of action."""

from typing import NamedTuple

from assay.features.normalization import ACTION, STATE
from assay.policy.action_spaces.base import ActionKind


class KindInTraining(NamedTuple):
    metric: str | None
    """The prefix under which the policy's mean action is logged, if it is."""
    inputs: tuple[str, ...] = (STATE,)
    """The features that a network embeds, in order."""
    fixed_outputs: bool = False
    """Whether a warm start needs the same action columns."""
    fixed_shapes: bool = True
    """Whether all batches have one shape, as models that train in step need."""


KINDS: dict[ActionKind, KindInTraining] = {
    "discrete": KindInTraining("action_share"),
    "continuous": KindInTraining("action_mean", fixed_outputs=True),
    "parametric": KindInTraining(None, inputs=(STATE, ACTION), fixed_shapes=False),
    "items": KindInTraining(None, inputs=(STATE, ACTION), fixed_shapes=False),
    "slates": KindInTraining(None, inputs=(STATE, ACTION), fixed_shapes=False),
}

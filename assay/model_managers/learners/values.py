"""The base of the learners of values, whose networks work in the units of a `ValueScale`."""

from torch import Tensor, nn

from assay.model_managers.learners.base import ServedLearner
from assay.model_managers.value_scale import ValueScale


class RestoredQ(nn.Module):
    """A network of states and actions, with its outputs in the reward's units."""

    def __init__(self, q: nn.Module, scale: ValueScale) -> None:
        super().__init__()
        self.q, self.restore = q, scale.restoring_layer()

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        return self.restore(self.q(state, action))


class ValueLearner(ServedLearner):
    """A learner whose networks put out values in the units of `scale`."""

    def __init__(self, scale: ValueScale) -> None:
        super().__init__()
        self.scale = scale

    def record_q(self, q: Tensor) -> None:
        if not self.training:
            self.record("q", self.scale.center + self.scale.unit * q)

"""DQN for actions that are described by features: one network values a state together with a candidate."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from assay.data.problem import Problem
from assay.model_managers.q_learning.base import QLearningManager
from assay.nets.networks import AnyNetBuilder, FullyConnected
from assay.policy.action_spaces.base import ActionKind

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


@dataclass(frozen=True, kw_only=True)
class ParametricDQN(QLearningManager):
    """Q-learning over each row's own candidates or items. It can score actions that the log never held."""

    action_kinds: ClassVar[tuple[ActionKind, ...]] = ("parametric", "items")

    net_builder: AnyNetBuilder = field(default_factory=FullyConnected)
    """The Q network, which reads a state and one candidate. With items it reads the state."""

    def build_learner(self, problem: Problem) -> "ServedLearner":
        from assay.model_managers.learners.q_learning.parametric_dqn import ParametricDQNLearner

        return ParametricDQNLearner(self, problem)

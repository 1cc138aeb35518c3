"""The union of managers, and the refusal of one that doesn't fit the table."""

from collections.abc import Sequence
from typing import Annotated

from assay.core.config.union import OpenUnion
from assay.core.errors import ConfigError
from assay.data.schema import LogSchema
from assay.model_managers.actor_critic.iql import IQL
from assay.model_managers.actor_critic.sac import SAC
from assay.model_managers.actor_critic.td3 import TD3
from assay.model_managers.bandit.manager import ContextualBandit
from assay.model_managers.base import ModelManager
from assay.model_managers.behavior_cloning import BehaviorCloning
from assay.model_managers.discrete_crr import DiscreteCRR
from assay.model_managers.q_learning.discrete_c51dqn import DiscreteC51DQN
from assay.model_managers.q_learning.discrete_dqn import DiscreteDQN
from assay.model_managers.q_learning.discrete_qrdqn import DiscreteQRDQN
from assay.model_managers.q_learning.parametric_dqn import ParametricDQN
from assay.model_managers.slate_ranker import SlateRanker
from assay.policy.action_spaces.base import ActionKind

BUILT_IN = (
    ContextualBandit,
    DiscreteDQN,
    DiscreteQRDQN,
    DiscreteC51DQN,
    DiscreteCRR,
    ParametricDQN,
    SlateRanker,
    IQL,
    TD3,
    SAC,
    BehaviorCloning,
)
MODEL_MANAGERS = OpenUnion(ModelManager, BUILT_IN, "assay.model_managers")
AnyModelManager = Annotated[ModelManager, MODEL_MANAGERS]


def choose_kind(manager: ModelManager, possible: Sequence[ActionKind]) -> ActionKind:
    """How `manager` reads a table whose columns allow the `possible` kinds of action, the likeliest first."""
    if fitting := manager.fitting_kinds(possible):
        return fitting[0]
    others = [tag for tag, member in MODEL_MANAGERS.members.items() if set(member.action_kinds) & set(possible)]
    raise ConfigError(
        f"model: {manager.tag} is for {' or '.join(manager.fitting_kinds(manager.action_kinds))} actions, "
        f"and the table's are {' or '.join(possible)}. These fit it: {', '.join(others)}."
    )


def require_fit(manager: ModelManager, schema: LogSchema) -> None:
    choose_kind(manager, [schema.kind])
    if reason := manager.misfit(schema):
        raise ConfigError(f"model: {manager.tag} doesn't fit this table: {reason}.")

"""The algorithms, one file each, and what another one is written with."""

from assay.core.config.fields import Tunable
from assay.data.batches.batch import Batch
from assay.data.problem import Horizon, Problem
from assay.data.schema import LogSchema
from assay.data.setup import PreparedLog
from assay.features.spec import FeatureSpec
from assay.model_managers.actor_critic.iql import IQL
from assay.model_managers.actor_critic.sac import SAC
from assay.model_managers.actor_critic.td3 import TD3
from assay.model_managers.bandit.doubly_robust import DoublyRobust
from assay.model_managers.bandit.linucb import LinUCB
from assay.model_managers.bandit.manager import ContextualBandit
from assay.model_managers.bandit.reward_regression import RewardRegression
from assay.model_managers.base import ManagerDataModule, ModelManager
from assay.model_managers.behavior_cloning import BehaviorCloning
from assay.model_managers.discrete_crr import DiscreteCRR
from assay.model_managers.q_learning.discrete_c51dqn import DiscreteC51DQN
from assay.model_managers.q_learning.discrete_dqn import DiscreteDQN
from assay.model_managers.q_learning.discrete_qrdqn import DiscreteQRDQN
from assay.model_managers.q_learning.parametric_dqn import ParametricDQN
from assay.serving.kinds.candidates import parametric_policy
from assay.serving.kinds.continuous import continuous_policy
from assay.serving.kinds.critic import critic_module
from assay.serving.kinds.discrete import discrete_policy
from assay.serving.modules import ServingModule

__all__ = [
    "IQL",
    "SAC",
    "TD3",
    "Batch",
    "BehaviorCloning",
    "ContextualBandit",
    "DiscreteC51DQN",
    "DiscreteCRR",
    "DiscreteDQN",
    "DiscreteQRDQN",
    "DoublyRobust",
    "FeatureSpec",
    "Horizon",
    "LinUCB",
    "LogSchema",
    "ManagerDataModule",
    "ModelManager",
    "ParametricDQN",
    "PreparedLog",
    "Problem",
    "RewardRegression",
    "ServingModule",
    "Tunable",
    "continuous_policy",
    "critic_module",
    "discrete_policy",
    "parametric_policy",
]

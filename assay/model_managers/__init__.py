"""The algorithms, one file each, and what another one is written with."""

from assay.core.config.fields import Tunable as Tunable
from assay.data.batches.batch import Batch as Batch
from assay.data.problem import Horizon as Horizon
from assay.data.problem import Problem as Problem
from assay.data.schema import LogSchema as LogSchema
from assay.data.setup import PreparedLog as PreparedLog
from assay.features.spec import FeatureSpec as FeatureSpec
from assay.model_managers.actor_critic.iql import IQL as IQL
from assay.model_managers.actor_critic.sac import SAC as SAC
from assay.model_managers.actor_critic.td3 import TD3 as TD3
from assay.model_managers.bandit.doubly_robust import DoublyRobust as DoublyRobust
from assay.model_managers.bandit.linucb import LinUCB as LinUCB
from assay.model_managers.bandit.manager import ContextualBandit as ContextualBandit
from assay.model_managers.bandit.reward_regression import RewardRegression as RewardRegression
from assay.model_managers.base import ModelManager as ModelManager
from assay.model_managers.behavior_cloning import BehaviorCloning as BehaviorCloning
from assay.model_managers.discrete_crr import DiscreteCRR as DiscreteCRR
from assay.model_managers.q_learning.discrete_c51dqn import DiscreteC51DQN as DiscreteC51DQN
from assay.model_managers.q_learning.discrete_dqn import DiscreteDQN as DiscreteDQN
from assay.model_managers.q_learning.discrete_qrdqn import DiscreteQRDQN as DiscreteQRDQN
from assay.model_managers.q_learning.parametric_dqn import ParametricDQN as ParametricDQN
from assay.serving.kinds.candidates import parametric_policy as parametric_policy
from assay.serving.kinds.continuous import continuous_policy as continuous_policy
from assay.serving.kinds.critic import critic_module as critic_module
from assay.serving.kinds.discrete import discrete_policy as discrete_policy
from assay.serving.modules import ServingModule as ServingModule

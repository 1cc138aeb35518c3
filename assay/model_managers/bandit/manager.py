"""One decision, one reward: the manager that holds the bandit methods."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, ClassVar

from assay.core.config.base import Config
from assay.core.config.fields import Name, Tunable
from assay.core.config.union import OpenUnion
from assay.data.problem import Problem
from assay.data.schema import LogSchema
from assay.model_managers.bandit.auto import Auto
from assay.model_managers.bandit.boosted_trees import BoostedTrees
from assay.model_managers.bandit.doubly_robust import DoublyRobust
from assay.model_managers.bandit.linucb import LinUCB
from assay.model_managers.bandit.method import BanditMethod
from assay.model_managers.bandit.policy_tree import PolicyTree
from assay.model_managers.bandit.reward_regression import RewardRegression
from assay.model_managers.bandit.sql_rule import SqlRule
from assay.model_managers.base import ModelManager
from assay.nets.networks import AnyQNetBuilder, Dueling
from assay.nets.optimizers import AdamW, AnyOptimizer
from assay.policy.action_spaces.base import ActionKind
from assay.serving.options import ServingOptions

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner
    from assay.serving.modules import ServingModule

BANDIT_METHODS = OpenUnion(
    BanditMethod, (RewardRegression, DoublyRobust, LinUCB, Auto, BoostedTrees, PolicyTree, SqlRule)
)


@dataclass(frozen=True, kw_only=True)
class BanditParameters(Config):
    """The settings of `ContextualBandit`."""

    method: Annotated[BanditMethod, BANDIT_METHODS, Tunable(shapes_network=True)] = field(
        default_factory=RewardRegression
    )
    """How the policy is learned."""
    optimizer: AnyOptimizer = field(default_factory=AdamW)
    """The optimizer, with its learning rate and schedule."""
    actions: tuple[Name, ...] = ()
    """Actions to serve besides those in the log."""


@dataclass(frozen=True, kw_only=True)
class ContextualBandit(ModelManager):
    """Named actions or items that earn their reward at once and leave later decisions alone."""

    action_kinds: ClassVar[tuple[ActionKind, ...]] = ("discrete", "items")

    trainer_param: BanditParameters = field(default_factory=BanditParameters)
    """The algorithm's settings."""
    net_builder: AnyQNetBuilder = field(default_factory=Dueling)
    """The network, for a method that trains one."""

    @property
    def default_epochs(self) -> int:
        return super().default_epochs if self.trainer_param.method.trains_network else 1

    @property
    def named_actions(self) -> tuple[str, ...]:
        return self.trainer_param.actions

    @property
    def is_solved(self) -> bool:
        return self.trainer_param.method.is_solved

    @property
    def has_updates(self) -> bool:
        return self.trainer_param.method.trains_network or not self.is_solved

    @property
    def has_sql(self) -> bool:
        return self.trainer_param.method.has_sql

    @property
    def can_be_mixed(self) -> bool:
        return self.trainer_param.method.can_be_mixed

    def check_problem(self, problem: Problem) -> None:
        self.trainer_param.method.check_problem(problem)

    def idle_keys(self) -> dict[str, str]:
        method = self.trainer_param.method
        keys = () if method.trains_network else ("trainer_param.optimizer", "net_builder")
        return dict.fromkeys(keys, f"{method.tag} trains no network")

    def misfit(self, schema: LogSchema) -> str | None:
        method = self.trainer_param.method
        if schema.items and not method.takes_items:
            return f"its method {method.tag} is for a fixed set of actions. For items, use the method RewardRegression"
        if method.needs_propensities and not schema.has_propensities:
            return (
                f"its method {method.tag} needs propensities. Name their column in "
                "input_table_spec.columns.action_probability, or use the method RewardRegression"
            )
        return None

    def uses_gradients(self, problem: Problem) -> bool:
        return self.trainer_param.method.trains_network

    def build_learner(self, problem: Problem) -> "ServedLearner":
        settings = self.trainer_param
        return settings.method.build_learner(problem, self.net_builder, settings.optimizer.for_rows(problem.rows))

    def build_serving_modules(
        self, learner: "ServedLearner", problem: Problem, options: ServingOptions
    ) -> dict[str, "ServingModule"]:
        return learner.serving_modules(problem, options)

"""What a method of `ContextualBandit` provides."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from assay.core.config.base import Member
from assay.data.problem import Problem
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


@dataclass(frozen=True, kw_only=True)
class BanditMethod(Member):
    trains_network: ClassVar[bool] = True
    needs_propensities: ClassVar[bool] = False
    takes_items: ClassVar[bool] = False
    is_solved: ClassVar[bool] = False
    """This and the next two are as for a `ModelManager`."""
    has_sql: ClassVar[bool] = False
    can_be_mixed: ClassVar[bool] = True

    def check_problem(self, problem: Problem) -> None:
        """Raise `ConfigError` where a setting doesn't suit the log."""

    def build_learner(self, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer) -> "ServedLearner":
        raise NotImplementedError

"""A policy tree (Athey and Wager, 2021): a few rules over raw columns, with the highest doubly robust value."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from assay.core.config.fields import Count, NonNegative, Tunable
from assay.data.problem import Problem
from assay.model_managers.bandit.method import BanditMethod
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


@dataclass(frozen=True, kw_only=True)
class PolicyTree(BanditMethod):
    """One shallow tree, which is also exported as SQL. It serves each action's mean gain in the leaf as the score."""

    trains_network: ClassVar[bool] = False
    is_solved: ClassVar[bool] = True
    has_sql: ClassVar[bool] = True
    can_be_mixed: ClassVar[bool] = False

    max_depth: Annotated[Count, Field(le=6), Tunable(choice=(1, 2, 3, 4), shapes_network=True)] = 3
    """The most tests that lead to a leaf."""
    min_samples_leaf: Annotated[Count | None, Tunable(shapes_network=True)] = None
    """The fewest training rows in a leaf. The default is 1% of them, and at least 20."""
    min_gain: Annotated[NonNegative, Tunable(uniform=(0.0, 4.0), shapes_network=True)] = 2.0
    """The standard errors of value that a split must add, or be pruned. With 0, any gain will do."""

    def build_learner(self, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer) -> "ServedLearner":
        from assay.model_managers.learners.bandit.rules import PolicyTreeLearner

        return PolicyTreeLearner(self, problem)

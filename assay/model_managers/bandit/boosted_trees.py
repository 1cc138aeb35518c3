"""Gradient-boosted trees as an R-learner (Nie and Wager, 2021): fitted to what differs between actions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from assay.core.config.fields import Count, NonNegative, Positive, Tunable
from assay.data.problem import Problem
from assay.model_managers.bandit.method import BanditMethod
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


@dataclass(frozen=True, kw_only=True)
class BoostedTrees(BanditMethod):
    """LightGBM trees predict each action's gain, which is served as the score. Cross-validation stops the rounds."""

    trains_network: ClassVar[bool] = False
    is_solved: ClassVar[bool] = True

    max_depth: Annotated[Count, Field(le=8), Tunable(choice=(2, 3, 4, 6), shapes_network=True)] = 4
    """Of a tree, which has at most three times as many leaves. The first rounds have three leaves."""
    learning_rate: Annotated[Positive, Field(le=1), Tunable(loguniform=(0.05, 0.4), shapes_network=True)] = 0.2
    """The share of each tree that is added."""
    max_rounds: Annotated[Count, Tunable(shapes_network=True)] = 200
    """The most small trees for an action, and the most large ones after them."""
    min_samples_leaf: Annotated[Count, Tunable(shapes_network=True)] = 20
    """The fewest rows in a leaf."""
    min_split_gain: Annotated[NonNegative, Tunable(uniform=(2.0, 16.0), shapes_network=True)] = 8.0
    """What a split of a small tree must explain, in variances of the noise. Higher keeps out more useless features."""

    def build_learner(self, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer) -> "ServedLearner":
        from assay.model_managers.learners.bandit.gains import BoostedTreesLearner

        return BoostedTreesLearner(self, problem)

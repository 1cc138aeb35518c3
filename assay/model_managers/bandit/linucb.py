"""LinUCB (Li et al., 2010): a ridge regression for each action, plus a multiple of its standard error."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

from assay.core.config.fields import Number, Positive, Tunable
from assay.data.problem import Problem
from assay.model_managers.bandit.method import BanditMethod
from assay.nets.networks import NetBuilder
from assay.nets.optimizers import Optimizer

if TYPE_CHECKING:
    from assay.model_managers.learners.bandit.method import BanditLearner


@dataclass(frozen=True, kw_only=True)
class LinUCB(BanditMethod):
    """A linear model, solved exactly in one pass. It serves the predicted reward plus its bonus as the score."""

    trains_network: ClassVar[bool] = False

    ucb_alpha: Annotated[Number, Tunable(uniform=(-2.0, 2.0))] = 1.0
    """Standard errors added to each prediction. Above 0 tries what the log knows least about; below 0 avoids it."""
    l2_reg_lambda: Annotated[Positive, Tunable(loguniform=(0.1, 100.0))] = 1.0
    """The weight of the ridge penalty."""

    def build_learner(self, problem: Problem, net_builder: NetBuilder, optimizer: Optimizer) -> "BanditLearner":
        from assay.model_managers.learners.bandit.linucb import LinUCBLearner

        return LinUCBLearner(self, problem)

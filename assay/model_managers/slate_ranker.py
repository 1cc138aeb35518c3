"""A page of items: which to show, and in what order."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from assay.core.config.base import Config
from assay.core.config.fields import Count, NonNegative, Tunable
from assay.data.problem import Problem
from assay.data.schema import MOST_PLACES
from assay.features.normalization import ACTION, STATE
from assay.model_managers.base import ModelManager
from assay.nets.networks import AnyNetBuilder, FullyConnected
from assay.nets.optimizers import AdamW, AnyOptimizer
from assay.serving.options import ServingOptions

if TYPE_CHECKING:
    from assay.model_managers.learners.slate_ranker import SlateLearner
    from assay.serving.modules import ServingModule


@dataclass(frozen=True, kw_only=True)
class SlateParameters(Config):
    """The settings of `SlateRanker`."""

    optimizer: AnyOptimizer = field(default_factory=AdamW)
    """The optimizer, with its learning rate and schedule."""
    sparsity_weight: Annotated[NonNegative, Tunable(loguniform=(0.2, 3.0))] = 1.0
    """The weight of the penalty (group lasso) on each feature that the network uses, to drop irrelevant ones."""


@dataclass(frozen=True, kw_only=True)
class SlateRanker(ModelManager):
    """Learns each item's appeal apart from its position's, and serves the most appealing in order, without repeats."""

    action_kinds = ("slates",)

    slate_size: Annotated[Count, Field(le=MOST_PLACES)] | None = None
    """The places to fill. The default is the log's longest slate. With fewer, the rows below them are left out."""
    trainer_param: SlateParameters = field(default_factory=SlateParameters)
    """The algorithm's settings."""
    net_builder: AnyNetBuilder = field(default_factory=FullyConnected)
    """The network that reads a state."""

    @property
    def required_normalization_keys(self) -> list[str]:
        return [STATE, ACTION]

    @property
    def default_epochs(self) -> int:
        """Priors keep it from overfitting, and estimates are too noisy to pick a better epoch than the last."""
        return 1

    @property
    def default_updates_per_epoch(self) -> int:
        return 1000

    @property
    def most_places(self) -> int | None:
        return self.slate_size

    def uses_gradients(self, problem: Problem) -> bool:
        return True

    def build_learner(self, problem: Problem) -> "SlateLearner":
        from assay.model_managers.learners.slate_ranker import SlateLearner

        return SlateLearner(self, problem)

    def build_serving_modules(
        self, learner: "SlateLearner", problem: Problem, options: ServingOptions
    ) -> dict[str, "ServingModule"]:
        return learner.serving_modules(problem, options)

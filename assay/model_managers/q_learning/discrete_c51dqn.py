"""Categorical DQN (Bellemare et al., 2017): learns the chance of each of a fixed set of returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from assay.core.config.fields import Count, Number, Tunable
from assay.core.errors import ConfigError
from assay.data.problem import Problem
from assay.model_managers.q_learning.base import DiscreteQManager, DiscreteQParameters
from assay.model_managers.value_scale import ValueScale
from assay.nets.networks import AnyQNetBuilder, Dueling

if TYPE_CHECKING:
    from assay.model_managers.learners.base import ServedLearner


@dataclass(frozen=True, kw_only=True)
class C51Parameters(DiscreteQParameters):
    """The settings of `DiscreteC51DQN`."""

    num_atoms: Annotated[Count, Field(ge=2), Tunable(shapes_network=True)] = 51
    """The number of returns, evenly spaced from `qmin` to `qmax`."""
    qmin: Number | None = None
    """The lowest return, in the reward's units. The default comes from the log."""
    qmax: Number | None = None
    """The highest return. The default comes from the log."""

    def check(self) -> None:
        if self.qmin is not None and self.qmax is not None and self.qmin >= self.qmax:
            raise ValueError(f"qmin ({self.qmin:g}) should be below qmax ({self.qmax:g}).")

    def return_range(self, problem: Problem) -> tuple[float, float]:
        """In the network's units. By default the possible returns, less those that only an unbroken run of extreme
        rewards would bring.
        """
        scale = ValueScale.of(problem, self.rl)
        # A return strays this far if every step is three standard deviations out, or one is as far out as any was.
        reach = max(3 * scale.steps_per_unit, (problem.reward_high - problem.reward_low) / scale.unit)
        low, high = max(scale.low, -reach), min(scale.high, reach)
        if low >= high:  # only one return is possible
            low, high = -1.0, 1.0
        if self.qmin is not None:
            low = (self.qmin - scale.center) / scale.unit
        if self.qmax is not None:
            high = (self.qmax - scale.center) / scale.unit
        if low >= high:
            raise ConfigError(
                f"model: DiscreteC51DQN's qmin or qmax leaves out all of the log's returns, which are near "
                f"{scale.center:.3g}. Remove it, or give both."
            )
        return low, high


@dataclass(frozen=True, kw_only=True)
class DiscreteC51DQN(DiscreteQManager):
    """Q-learning as classification over returns, for named actions. It serves each action's mean return."""

    trainer_param: C51Parameters = field(default_factory=C51Parameters)
    """The algorithm's settings."""
    net_builder: AnyQNetBuilder = field(default_factory=Dueling)
    """The network of the returns' logits."""

    def check_problem(self, problem: Problem) -> None:
        self.trainer_param.return_range(problem)

    def build_learner(self, problem: Problem) -> "ServedLearner":
        from assay.model_managers.learners.q_learning.discrete_c51dqn import C51Learner

        return C51Learner(self, problem)

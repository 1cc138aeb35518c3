"""The units that networks learn values in, so that no default depends on the scale of the rewards."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from assay.data.problem import Problem
from assay.model_managers.sequential import Discounting

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True)
class ValueScale:
    """A network's output q stands for the value `center + unit * q`.

    `center` and `unit` are about the mean and the standard deviation that the logging policy's return would have
    if each step's reward and ending were drawn independently.
    """

    center: float
    unit: float
    steps_per_unit: float
    """`unit` as a multiple of one step's standard deviation. Actions differ by amounts like the latter."""
    low: float
    """The least possible q, with `high`."""
    high: float

    @classmethod
    def of(cls, problem: Problem, discounting: Discounting) -> Self:
        gamma, ends = discounting.gamma, problem.terminal_share
        steps = 1 / (1 - gamma * (1 - ends))
        center = problem.reward_mean * steps
        step_std = math.hypot(problem.reward_deviation, gamma * center * math.sqrt(ends * (1 - ends)))
        unit = (step_std or problem.reward_mean_absolute or 1.0) * math.sqrt(steps)
        if discounting.use_seq_num_diff_as_time_diff:
            low, high = -math.inf, math.inf  # any number of rewards can fall into one unit of time
        else:
            low = min(problem.reward_low, problem.reward_low / (1 - gamma))
            high = max(problem.reward_high, problem.reward_high / (1 - gamma))
        return cls(center, unit, math.sqrt(steps), (low - center) / unit, (high - center) / unit)

    def standardize(self, values: "Tensor") -> "Tensor":
        return (values - self.center) / self.unit

    def restoring_layer(self) -> "nn.Module":
        from assay.nets.layers import Rescale

        return Rescale(self.center, self.unit)

    def bellman_target(self, reward: "Tensor", discount: "Tensor", next_q: "Tensor") -> "Tensor":
        """reward + discount * next value, as a q within the possible range."""
        target = self.standardize(reward).addcmul(discount, next_q + self.center / self.unit)
        return target.clamp_(self.low, self.high)

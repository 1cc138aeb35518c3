"""What an estimator is, and what it gets to see."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from assay.core.arrays import Flags, Floats, Integers

Uses = Literal["weights", "model", "both", "balancing_weights"]


@dataclass(frozen=True, kw_only=True)
class EstimatorInputs:
    """One policy on N judged rows; arrays are [N]. A single decision is an episode of one step."""

    sequential: bool
    """Whether rewards add up over episodes."""
    reward: Floats
    """r: as logged."""
    reward_range: tuple[float, float]
    """The lowest and the highest possible."""
    weight: Floats
    """w: the policy's chance of the logged action over the logger's, multiplied over the episode's steps so far."""
    direct: Floats
    """V: the model's value of the policy at a start, and 0 at other rows. No model has seen the row that it values."""
    residual: Floats
    """e: the reward, plus the next state's discounted value, less the model's Q of the logged action."""
    discount: Floats
    """d: the weight of the row's reward in its return; 0 in an episode without a start."""
    episode: Integers
    """The row's episode, counted from 0."""
    step: Integers
    """The row's place in it, from 0."""
    is_start: Flags
    """The row begins a return: the first of an episode that the log holds from its beginning; any row of a bandit."""
    terminal: Flags
    """Nothing follows the row."""
    sample_weight: Floats | float = 1.0
    """s, with a mean of 1. Terms are multiplied by it afterwards, so only an estimator's own sums over rows need it."""
    correction: Floats | None = None
    """b e, where there are balancing weights b."""
    independent_direct: Floats | None = None
    """V by a model that hasn't seen the policy's training rows, where the model behind `direct` has."""


class Estimator(ABC):
    """An off-policy estimator. One from a plug-in is reported, and has no part in the verdict."""

    name: ClassVar[str]
    """Its key in `evaluation.estimates`."""
    uses: ClassVar[Uses] = "both"
    """That decides the error terms of its interval. It is skipped on a log that lacks what it uses."""

    @abstractmethod
    def terms(self, inputs: EstimatorInputs) -> Floats | None:
        """[N], whose sum over the number of starts is the estimate. None where the estimator doesn't apply."""

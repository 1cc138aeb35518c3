"""What every kind of action can do.

Callers treat an array of `Actions` and the fields of `Decisions` as opaque, and only index their first axis. So a kind
may shape them as it needs: slates are [S, K] columns of `allowed`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Floats
from assay.policy.policy import Decisions
from assay.policy.states import States

ActionKind = Literal["discrete", "continuous", "parametric", "items", "slates"]
Actions = NDArray[Any]
"""One for each state: int64 [S], a column of `States.allowed`; float64 [S, D] for continuous actions."""


@dataclass(frozen=True)
class ActionSpace(ABC):
    names: Sequence[str]
    """Of the actions, if they are discrete. Otherwise of an action's numeric features."""
    low: Sequence[float] = ()
    """The logged range of continuous actions, with `high`."""
    high: Sequence[float] = ()
    slate_size: int = 0

    kind: ClassVar[ActionKind]
    default_exploration: ClassVar[float]
    has_scores: ClassVar[bool] = True
    """Whether a policy can draw by a softmax of its options' scores."""
    can_be_mixed: ClassVar[bool] = True
    """Whether a mixture of policies can be served as one."""

    def matches(self, other: "ActionSpace") -> bool:
        """Whether a policy for one can act in the other. One number needs no name."""
        same_names = set(self.names) == set(other.names) or len(self.names) == len(other.names) == 1
        return self.kind == other.kind and same_names

    @property
    def labels(self) -> Sequence[str]:
        """The names of the actions that are the same in every state, by column of `allowed`. Most kinds have none."""
        return ()

    @property
    def features(self) -> Sequence[str]:
        """The names of the numbers that describe an action. Named actions have none."""
        return () if self.labels else self.names

    def shuffled_features(self, states: States, rng: np.random.Generator) -> Iterator[tuple[str, States]]:
        """For each feature that `states` hold of their actions, its label and the states with that feature permuted."""
        return iter(())

    @abstractmethod
    def normalized(self, action: Actions) -> Actions:
        """As a loss reads them."""

    @abstractmethod
    def noise(self, rng: np.random.Generator, count: int) -> Floats:
        """The random numbers of `count` draws. Policies that are given the same ones can be compared more closely."""

    @abstractmethod
    def sample(self, decisions: Decisions, noise: Floats) -> Actions: ...

    @abstractmethod
    def quadrature(self, decisions: Decisions, exact: int, rng: np.random.Generator) -> tuple[Actions, Floats]:
        """M actions [S, M, ...] and weights [S, M], whose weighted mean of anything is unbiased for the policy's own.

        Up to `exact` of the likeliest have their own chance. So the cost doesn't grow with the number of actions.
        """

    @abstractmethod
    def probability(self, decisions: Decisions, action: Actions) -> Floats | None:
        """[S]: the numerator of the importance weight. None where no single action has a chance above 0."""

    def propensity(self, decisions: Decisions, action: Actions) -> Floats:
        """[S]: what a log records of a drawn `action`."""
        return np.asarray(self.probability(decisions, action))

    @abstractmethod
    def logged_probability(self, propensity: Floats | None) -> Floats | None:
        """[S]: its denominator, if the log's `propensity` is one."""

    @abstractmethod
    def distance(self, one: Decisions, other: Decisions) -> Floats:
        """[S], from 0 for policies that decide alike to about 1."""

    @abstractmethod
    def changed(self, decisions: Decisions, action: Actions, propensity: Floats | None, tolerance: float) -> Floats:
        """[S]: the chance that each logged `action` has to change. A number may move by `tolerance` of its range."""

    @abstractmethod
    def exploration(self, decisions: Decisions, states: States) -> float:
        """How much the policy explores, on average."""

    @abstractmethod
    def with_exploration(self, decisions: Decisions, states: States, exploration: float) -> Decisions:
        """The policy's likeliest actions, with that much exploration around them."""

    @abstractmethod
    def certain(self, action: Actions, states: States) -> Decisions:
        """Of a policy that takes `action`. Where that is forbidden, it takes an allowed one at random."""

    @abstractmethod
    def expected_values(self, decisions: Decisions, states: States) -> Floats:
        """[S, len(names)]: each named action's chance, or the mean of each of an action's features."""

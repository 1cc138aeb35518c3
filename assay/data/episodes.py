"""Whole episodes in memory: the one form in which training, evaluation and validators meet a log."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats, Integers
from assay.core.weights import in_proportion
from assay.data.slates.places import Places
from assay.policy.states import States


@dataclass(frozen=True, kw_only=True)
class Episodes:
    """N decisions in E episodes. An episode's rows are adjacent and in order."""

    states: States
    """Row i's state at i, and after the N rows any next states that only the table's own columns gave."""
    action: NDArray[Any]
    """int64 [N], a column of `states.allowed`; float64 [N, D] for continuous actions. For slates, that of `places`."""
    propensity: Floats | None
    reward: Floats
    terminal: Flags
    """[N]: nothing follows."""
    next_state: Integers
    """[N]: an index into `states`, or -1 where the episode ended or was cut off. Below N it is a row too."""
    elapsed: Floats
    """[N]: the power of gamma between a row and the next; 1 unless discounting goes by time."""
    episode: Integers
    """[N], ascending from 0."""
    unit: Integers
    """[E], counted from 0: episodes that share a unit are resampled together."""
    is_start: Flags
    """[E]: false for an episode that began before the data's window, whose first row is no start."""
    sample_weight: Floats | None = None
    """[E]: how many episodes each stands for, where the log says so. Figures go by `row_weight` and `mean`."""
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    """[N] each: ids and further columns that were asked for, under their names in the table."""
    groups: dict[str, Integers] = field(default_factory=dict)
    """[N] each: hashes of unused columns that could name a group, such as a household; -1 where missing."""
    decision_time: Floats | None = None
    """[N]: where no column has the role `timestamp`, one whose name says that it could."""
    row_number: Integers | None = None
    """[N]: the row's place in its table, from 1 below the header. None where rows have no order, as on Spark."""
    places: Places | None = None
    """For slates. `action` and `propensity` are then [N, K], and `reward` is each slate's total."""

    def __len__(self) -> int:
        return len(self.reward)

    @property
    def count(self) -> int:
        return len(self.unit)

    @cached_property
    def first_row(self) -> Integers:
        """[E]"""
        return np.searchsorted(self.episode, np.arange(self.count))

    @cached_property
    def step(self) -> Integers:
        """[N]: each row's position in its episode, from 0."""
        return np.arange(len(self)) - self.first_row[self.episode]

    @cached_property
    def row_weight(self) -> Floats:
        """[N], with a mean of 1: a heavy row counts for more in a mean, and is still one row of evidence."""
        if self.sample_weight is None or not len(self):
            return np.ones(len(self))
        weight = self.sample_weight[self.episode]
        return np.asarray(weight / weight.mean())

    def mean(self, values: NDArray[Any]) -> float:
        """Of `values` [N], over the decisions that the rows stand for."""
        return float(np.average(values, weights=self.row_weight))

    def representative_states(self) -> States:
        """States that are distributed as the decisions are, for what can't take weights."""
        if self.sample_weight is None:
            return self.states
        return self.states.take(in_proportion(self.row_weight, len(self)))

    @property
    def cut_off(self) -> Flags:
        """[N]: the future is unknown rather than zero."""
        return (self.next_state < 0) & ~self.terminal

    def discounts(self, gamma: float) -> Floats:
        """[N]: the weight of each row's reward in its episode's return."""
        time = np.cumsum(self.elapsed) - self.elapsed
        return np.power(gamma, time - time[self.first_row][self.episode])

    def returns(self, gamma: float) -> Floats:
        """[E]: the discounted return as logged."""
        return np.bincount(self.episode, self.discounts(gamma) * self.reward, self.count).astype(float)

    def select(self, chosen: Flags) -> "Episodes":
        """The episodes where `chosen` [E] is true."""
        rows = np.flatnonzero(chosen[self.episode])
        following = self.next_state[rows]
        states = np.concatenate([rows, following[following >= len(self)]])
        new_index = np.full(len(self.states) + 1, -1)  # the spare last entry maps -1 to itself
        new_index[states] = np.arange(len(states))
        return Episodes(
            states=self.states.take(states),
            action=self.action[rows],
            propensity=None if self.propensity is None else self.propensity[rows],
            reward=self.reward[rows],
            terminal=self.terminal[rows],
            next_state=new_index[following],
            elapsed=self.elapsed[rows],
            episode=(np.cumsum(chosen) - 1)[self.episode[rows]],
            unit=np.unique(self.unit[chosen], return_inverse=True)[1],
            is_start=self.is_start[chosen],
            sample_weight=None if self.sample_weight is None else self.sample_weight[chosen],
            columns={name: values[rows] for name, values in self.columns.items()},
            groups={name: values[rows] for name, values in self.groups.items()},
            decision_time=None if self.decision_time is None else self.decision_time[rows],
            row_number=None if self.row_number is None else self.row_number[rows],
            places=self.places and self.places.take(rows),
        )

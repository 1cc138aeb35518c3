"""A simulator's own work for each kind of action: a hand-written policy, the logger's draw, and the log's columns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from assay.core.arrays import Flags, Floats
from assay.policy.action_spaces.base import ActionKind, Actions, ActionSpace
from assay.policy.policy import Decisions
from assay.policy.states import States


@dataclass(frozen=True)
class SimulatedActions(ABC):
    space: ActionSpace

    @abstractmethod
    def greedy(self, advice: Floats, states: States) -> Decisions:
        """From an array such as `Simulator.expert` returns."""

    def draw(self, decisions: Decisions, count: int, rng: np.random.Generator) -> Actions:
        return self.space.sample(decisions, self.space.noise(rng, count))

    @abstractmethod
    def columns(self, action: Actions, states: States) -> dict[str, Any]: ...

    def roles(self) -> dict[str, list[str]]:
        """Those that a config must name."""
        return {}


class ContinuousActions(SimulatedActions):
    def greedy(self, advice: Floats, states: States) -> Decisions:
        return Decisions(action=advice)

    def columns(self, action: Actions, states: States) -> dict[str, Any]:
        return dict(zip(self.space.names, action.T, strict=True))

    def roles(self) -> dict[str, list[str]]:
        return {"action": list(self.space.names)}


class DiscreteActions(SimulatedActions):
    def greedy(self, advice: Floats, states: States) -> Decisions:
        return self.space.certain(np.where(states.allowed, advice, -np.inf).argmax(1), states)

    def draw(self, decisions: Decisions, count: int, rng: np.random.Generator) -> Actions:
        """An exponential race: the largest p / Exp(1) is a draw from p, and never an action whose p is 0."""
        probabilities = np.asarray(decisions.probabilities)
        return np.asarray((probabilities / rng.exponential(size=probabilities.shape)).argmax(1))

    def columns(self, action: Actions, states: States) -> dict[str, Any]:
        names, allowed = pa.array(self.space.names), states.allowed
        possible = {} if allowed.all() else _possible_actions(names.take(np.nonzero(allowed)[1]), allowed)
        return {"action": names.take(action), **possible}


class CandidateActions(DiscreteActions):
    def columns(self, action: Actions, states: States) -> dict[str, Any]:
        candidates = np.asarray(states.candidates)
        chosen, possible = (
            pa.StructArray.from_arrays(list(features.T), self.space.names)
            for features in (candidates[np.arange(len(action)), action], candidates[states.allowed])
        )
        return {"action": chosen, **_possible_actions(possible, states.allowed)}


SIMULATED_ACTIONS: dict[ActionKind, type[SimulatedActions]] = {
    "discrete": DiscreteActions,
    "continuous": ContinuousActions,
    "parametric": CandidateActions,
}


def _possible_actions(flat: pa.Array, allowed: Flags) -> dict[str, pa.Array]:
    return {"possible_actions": pa.ListArray.from_arrays(np.append(0, allowed.sum(1).cumsum()).astype(np.int32), flat)}

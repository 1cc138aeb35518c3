"""What the simulators share: writing a log, hand-written policies, and a policy's true value."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats
from assay.data.episodes import Episodes
from assay.data.schema import LogSchema
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States
from assay.simulators.recording import Step, to_episodes, to_table

World = dict[str, NDArray[Any]]
"""The true state of S episodes, hidden parts included."""

NEGLIGIBLE_DISCOUNT = 1e-3


@dataclass(frozen=True)
class Outcome:
    """What follows one action in each of S episodes."""

    reward: Floats
    world: World
    ended: Flags
    metrics: dict[str, Floats] = field(default_factory=dict)


class Simulator(ABC):
    """A decision problem whose truth is known. All episodes advance together, as arrays."""

    gamma: ClassVar[float] = 0.0
    logged_steps: ClassVar[int] = 1
    """The log cuts an episode off after this many rows."""
    model: ClassVar[str]
    """The tag of a model manager that fits."""
    logger_skill: ClassVar[float] = 0.4
    logger_exploration: ClassVar[float] = 0.5

    @property
    @abstractmethod
    def schema(self) -> LogSchema: ...

    @abstractmethod
    def start(self, count: int, rng: np.random.Generator) -> World: ...

    @abstractmethod
    def observe(self, world: World) -> States: ...

    @abstractmethod
    def advance(self, world: World, action: NDArray[Any], rng: np.random.Generator) -> Outcome:
        """Draws the same random numbers whatever the actions, so that policies meet the same luck."""

    @abstractmethod
    def expert(self, states: States) -> Floats:
        """[S, A] scores of a very good policy; for continuous actions, its [S, D] actions."""

    @abstractmethod
    def novice(self, states: States) -> Floats:
        """As `expert`, of a poor one."""

    def policy(self, skill: float, exploration: float = 0.05) -> Policy:
        """A hand-written policy, from the novice at `skill` 0 to the expert at 1.

        `exploration` is the chance of a random allowed action, or the Gaussian spread of a continuous one.
        """

        def decide(states: States) -> Decisions:
            blend = skill * self.expert(states) + (1 - skill) * self.novice(states)
            if self.schema.kind == "continuous":
                return Decisions(action=blend, spread=np.full(len(states), exploration))
            allowed = states.allowed
            greedy = np.eye(allowed.shape[1])[np.where(allowed, blend, -np.inf).argmax(1)]
            uniform = allowed / allowed.sum(1, keepdims=True)
            return Decisions(probabilities=(1 - exploration) * greedy + exploration * uniform)

        return decide

    @property
    def logger(self) -> Policy:
        """The policy that writes the log by default."""
        return self.policy(self.logger_skill, self.logger_exploration)

    def episodes(self, count: int, seed: int = 0, policy: Policy | None = None) -> Episodes:
        """A log in memory, with the further metrics in `columns`."""
        return to_episodes(list(self._play(policy or self.logger, count, self.logged_steps, seed)))

    def log(self, episodes: int, seed: int = 0, policy: Policy | None = None) -> pa.Table:
        """A log as a table whose roles have their default names. Logs of different seeds share no episode id."""
        return to_table(self.episodes(episodes, seed, policy), self.schema, id_prefix=f"{seed}-")

    def true_value(self, policy: Policy, episodes: int | None = None, seed: int = 2**31) -> float:
        """The mean discounted return over an unbounded horizon, by default from about 400,000 decisions."""
        horizon = math.ceil(math.log(NEGLIGIBLE_DISCOUNT, self.gamma)) if self.gamma else 1
        count = episodes or 400_000 // horizon
        steps = self._play(policy, count, horizon, seed)
        return float(sum(self.gamma**time * step.reward[step.running].sum() for time, step in enumerate(steps)) / count)

    def config(self, table: pa.Table | str | os.PathLike[str]) -> dict[str, Any]:
        """The least config that trains on `table`, a log of this simulator or the path of one."""
        schema = self.schema
        columns = {"state_features": [*schema.categorical, *schema.numeric]}
        if schema.kind == "continuous":
            columns["action"] = schema.actions
        fields = {} if self.model == "ContextualBandit" else {"trainer_param": {"rl": {"gamma": self.gamma}}}
        table_name = table if isinstance(table, pa.Table) else os.fspath(table)
        return {"input_table_spec": {"table_name": table_name, "columns": columns}, "model": {self.model: fields}}

    def _play(self, policy: Policy, count: int, steps: int, seed: int) -> Iterator[Step]:
        rng = np.random.default_rng(seed)
        world, running = self.start(count, rng), np.ones(count, bool)
        for _ in range(steps):
            states = self.observe(world)
            action, propensity = self._draw(policy(states), rng)
            outcome = self.advance(world, action, rng)
            yield Step(running, states, action, propensity, outcome.reward, outcome.ended, outcome.metrics)
            world, running = outcome.world, running & ~outcome.ended

    def _draw(self, decisions: Decisions, rng: np.random.Generator) -> tuple[NDArray[Any], Floats | None]:
        if decisions.probabilities is not None:
            # The largest of p / Exp(1) is a draw from p, and never an action whose p is 0.
            chosen = (decisions.probabilities / rng.exponential(size=decisions.probabilities.shape)).argmax(1)
            return chosen, decisions.probabilities[np.arange(len(chosen)), chosen]
        assert decisions.action is not None
        noise = rng.normal(size=decisions.action.shape)
        action = decisions.action + (0 if decisions.spread is None else decisions.spread[:, None] * noise)
        return action.clip(self.schema.action_low, self.schema.action_high), None

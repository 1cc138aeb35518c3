"""What the simulators share: writing a log, hand-written policies, and a policy's true value."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats
from assay.data.episodes import Episodes
from assay.data.schema import LogSchema
from assay.policy.action_spaces.base import Actions
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States
from assay.simulators.actions import SIMULATED_ACTIONS, SimulatedActions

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


class Step(NamedTuple):
    """One decision in each of S episodes. Those that are not `running` have ended, and their values mean nothing."""

    running: Flags
    states: States
    action: Actions
    propensity: Floats | None
    outcome: Outcome


class Simulator(ABC):
    """A decision problem whose truth is known. All episodes advance together, as arrays."""

    gamma: ClassVar[float] = 0.0
    """The discount of its true values."""
    logged_steps: ClassVar[int] = 1
    """The log cuts an episode off after this many rows."""
    model: ClassVar[str]
    """The tag of a model manager that fits."""
    logger_skill: ClassVar[float] = 0.4
    logger_exploration: ClassVar[float] = 0.5

    @property
    @abstractmethod
    def schema(self) -> LogSchema:
        """What its logs hold."""

    @abstractmethod
    def start(self, count: int, rng: np.random.Generator) -> World: ...

    def observe(self, world: World) -> States:
        """The schema's features. Every named action is allowed, unless the world has `allowed`."""
        schema = self.schema
        numeric, texts = ({name: world[name] for name in names} for names in (schema.numeric, schema.categorical))
        everything = np.ones((len(next(iter(world.values()))), len(schema.action_space.labels)), bool)
        return States(numeric, texts, world.get("allowed", everything), world.get("candidates"))

    @abstractmethod
    def advance(self, world: World, action: Actions, rng: np.random.Generator) -> Outcome:
        """Draws the same numbers whatever the actions, so that policies are compared under common random numbers."""

    @abstractmethod
    def expert(self, states: States) -> Floats:
        """[S, A] scores of a very good policy; for continuous actions, its [S, D] actions."""

    @abstractmethod
    def novice(self, states: States) -> Floats:
        """As `expert`, of a poor one."""

    def policy(self, skill: float, exploration: float = 0.05) -> Policy:
        """A hand-written policy, from the novice at `skill` 0 to the expert at 1.

        `exploration` is the chance of a random allowed action, or the standard deviation of a continuous one.
        """
        actions = self._actions

        def decide(states: States) -> Decisions:
            blend = skill * self.expert(states) + (1 - skill) * self.novice(states)
            return actions.space.with_exploration(actions.greedy(blend, states), states, exploration)

        return decide

    @property
    def logger(self) -> Policy:
        """The policy that writes the log by default."""
        return self.policy(self.logger_skill, self.logger_exploration)

    def episodes(self, count: int, seed: int = 0, policy: Policy | None = None) -> Episodes:
        """A log in memory, with the further metrics in `columns`."""
        steps = list(self._play(policy or self.logger, count, self.logged_steps, seed))
        running = np.stack([step.running for step in steps], axis=1)  # [S, T]

        def rows(by_step: Iterable[Any]) -> NDArray[Any]:
            return np.stack(list(by_step), axis=1)[running]

        def named_rows(by_step: list[dict[str, Any]]) -> dict[str, NDArray[Any]]:
            return {name: rows(values[name] for values in by_step) for name in by_step[0]}

        first, states = steps[0], [step.states for step in steps]
        episode = np.nonzero(running)[0]
        continues = np.append(episode[1:] == episode[:-1], False)
        return Episodes(
            states=States(
                numeric=named_rows([state.numeric for state in states]),
                categorical=named_rows([state.categorical for state in states]),
                allowed=rows(state.allowed for state in states),
                candidates=None if first.states.candidates is None else rows(state.candidates for state in states),
            ),
            action=rows(step.action for step in steps),
            propensity=None if first.propensity is None else rows(step.propensity for step in steps),
            reward=rows(step.outcome.reward for step in steps),
            terminal=rows(step.outcome.ended for step in steps),
            next_state=np.where(continues, np.arange(len(episode)) + 1, -1),
            elapsed=np.ones(len(episode)),
            episode=episode,
            unit=np.arange(len(running)),
            is_start=np.ones(len(running), bool),
            columns=named_rows([step.outcome.metrics for step in steps]),
        )

    def log(self, episodes: int, seed: int = 0, policy: Policy | None = None) -> pa.Table:
        """A log as a table whose roles have their default names. Logs of different seeds share no episode id."""
        logged = self.episodes(episodes, seed, policy)
        columns: dict[str, Any] = {}
        if self.schema.sequential:
            columns["mdp_id"] = np.char.add(f"{seed}-", logged.episode.astype(str))
            columns["sequence_number"] = logged.step
        columns |= logged.states.categorical
        columns |= {name: pa.array(values, mask=np.isnan(values)) for name, values in logged.states.numeric.items()}
        columns |= self._actions.columns(logged.action, logged.states)
        if logged.propensity is not None:
            columns["action_probability"] = logged.propensity
        columns["reward"] = logged.reward
        if self.schema.sequential:
            columns["terminal"] = logged.terminal
        return pa.table(columns | logged.columns)

    def true_value(self, policy: Policy, episodes: int | None = None, seed: int = 2**31) -> float:
        """The mean discounted return over an unbounded horizon, by default from about 400,000 decisions."""
        horizon = math.ceil(math.log(NEGLIGIBLE_DISCOUNT, self.gamma)) if self.gamma else 1
        count = episodes or 400_000 // horizon
        steps = self._play(policy, count, horizon, seed)
        rewards = (step.outcome.reward[step.running].sum() for step in steps)
        return float(sum(self.gamma**time * reward for time, reward in enumerate(rewards)) / count)

    def config(self, table: pa.Table | str | os.PathLike[str]) -> dict[str, Any]:
        """The least config that trains on `table`, a log of this simulator or the path of one."""
        columns = {"state_features": [*self.schema.categorical, *self.schema.numeric], **self._actions.roles()}
        fields = {} if self.model == "ContextualBandit" else {"trainer_param": {"rl": {"gamma": self.gamma}}}
        table_name = table if isinstance(table, pa.Table) else os.fspath(table)
        return {"input_table_spec": {"table_name": table_name, "columns": columns}, "model": {self.model: fields}}

    @property
    def _actions(self) -> SimulatedActions:
        return SIMULATED_ACTIONS[self.schema.kind](self.schema.action_space)

    def _play(self, policy: Policy, count: int, steps: int, seed: int) -> Iterator[Step]:
        rng, actions = np.random.default_rng(seed), self._actions
        world, running = self.start(count, rng), np.ones(count, bool)
        for _ in range(steps):
            states = self.observe(world)
            decisions = policy(states)
            action = actions.draw(decisions, count, rng)
            propensity = actions.space.probability(decisions, action)
            outcome = self.advance(world, action, rng)
            yield Step(running, states, action, propensity, outcome)
            world, running = outcome.world, running & ~outcome.ended

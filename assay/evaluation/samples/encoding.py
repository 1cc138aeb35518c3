"""States, actions and an episode's past as the dense rows that evaluation's models read."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from assay.core.arrays import Floats, Integers
from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.evaluation.samples.scans import sum_so_far
from assay.features.preprocessor import Preprocessor
from assay.policy.action_spaces.base import Actions, ActionSpace
from assay.policy.items import ItemCatalogue, item_states
from assay.policy.states import States

_CATEGORY_CODE_WIDTH = 16
_ACTION_CODE_WIDTH = 64
_LEVEL_CODE_WIDTH = 64
_MOST_LEVEL_CODES = 4
_SHORT_CODE_WIDTH = 8
_MOST_ALTERNATIVES = 12
_LONGEST_MEMORY = 20
_EPISODES_THAT_SHOW_A_LIMIT = 10


@lru_cache
def _codes(count: int, most_width: int) -> Tensor:
    """A row for each of `count` things: one-hot where that fits, else a fixed random direction."""
    if count <= most_width:
        return torch.eye(count)
    return torch.randn(count, most_width, generator=torch.Generator().manual_seed(0)) / most_width**0.5


def _level_codes(values: Floats, levels: Floats) -> Tensor:
    """A code for each logged value of a column of whole numbers, and zeros for any other."""
    place = np.searchsorted(levels, values).clip(max=len(levels) - 1)
    return _codes(len(levels), _LEVEL_CODE_WIDTH)[place] * torch.from_numpy(levels[place] == values)[:, None]


class Encoder(ABC):
    """The run's own preprocessing, and a vector for each action.

    Columns with `levels` also get a code for each. Such a number may name a place or a stage that is nothing like
    its neighbours, and a model that smooths over it would miss that a policy gets stuck there.
    """

    def __init__(self, problem: Problem, levels: dict[str, Floats]) -> None:
        self.space, self.noun = problem.schema.action_space, problem.schema.noun
        specs = problem.normalization["state"].features
        names = [name for name in levels if name in specs and specs[name].feature_type not in ("ENUM", "BINARY")]
        self._levels = {name: levels[name] for name in names[:_MOST_LEVEL_CODES]}
        self._preprocessors = {key: Preprocessor(data) for key, data in problem.normalization.items()}
        self._shapes = {key: data.shape for key, data in problem.normalization.items()}

    def states(self, states: States) -> Tensor:
        """[S, W]"""
        rows = self._coded("state", self._preprocessors["state"].encode(states))
        return torch.cat([rows, *(_level_codes(states.numeric[name], each) for name, each in self._levels.items())], 1)

    @abstractmethod
    def actions(self, states: States, action: Actions) -> Tensor:
        """[S, M, F] for M actions [S, M, ...] in each state."""

    def behaviour_inputs(self, states: States) -> Tensor:
        """What a model of the logger reads."""
        return self.states(states)

    def choice_sets(self, states: States, action: Actions, seed: int) -> tuple[States, Actions]:
        """The rows that a model of the logger learns from."""
        return states, action

    def _coded(self, key: str, rows: Tensor) -> Tensor:
        """Preprocessed `rows`, with codes for the slot numbers that end them."""
        dense, sizes = self._shapes[key].dense, self._shapes[key].vocabularies
        codes = [_codes(size, _CATEGORY_CODE_WIDTH)[rows[..., dense + i].long()] for i, size in enumerate(sizes)]
        return torch.cat([rows[..., :dense], *codes], -1)


class DiscreteEncoder(Encoder):
    def states(self, states: States) -> Tensor:
        """What is forbidden is part of the state."""
        mask = torch.from_numpy(~states.allowed).float() @ _codes(len(self.space.names), _SHORT_CODE_WIDTH)
        return torch.cat([super().states(states), mask], 1)

    def actions(self, states: States, action: Actions) -> Tensor:
        return _codes(len(self.space.names), _ACTION_CODE_WIDTH)[torch.from_numpy(action)]


class ContinuousEncoder(Encoder):
    def actions(self, states: States, action: Actions) -> Tensor:
        centre, radius = centre_and_radius(self.space)
        return torch.from_numpy((action - centre) / radius).float()


class CandidateEncoder(Encoder):
    def actions(self, states: States, action: Actions) -> Tensor:
        return self._candidates(states.candidates_at(action))

    def behaviour_inputs(self, states: States) -> Tensor:
        """[S, A, W + F]: the state beside each of its candidates."""
        candidates = self._candidates(np.asarray(states.candidates))
        return torch.cat([self.states(states)[:, None].expand(-1, candidates.shape[1], -1), candidates], 2)

    def choice_sets(self, states: States, action: Actions, seed: int) -> tuple[States, Actions]:
        """A list that is unusually long is represented by its logged candidate and a random few of the others.

        A softmax that is fitted on such sets has the same scores as on whole lists: sampling of alternatives (McFadden,
        1978). It is applied to whole lists.
        """
        counts, rng = states.option_counts, np.random.default_rng(seed)
        width = max(math.ceil(min(np.quantile(counts, 0.99), 2 * counts.mean())), min(counts.max(), 2))
        position = np.tile(np.arange(width), (len(states), 1))
        for row in np.flatnonzero(counts > width):
            others = rng.choice(counts[row] - 1, width - 1, replace=False)
            position[row] = [action[row], *(others + (others >= action[row]))]
        allowed, candidates = position < counts[:, None], states.candidates_at(position)
        return States(states.numeric, states.categorical, allowed, candidates), np.where(counts > width, 0, action)

    def _candidates(self, candidates: Floats) -> Tensor:
        return self._coded("action", self._preprocessors["action"].encode_candidates(candidates))


class ItemEncoder(CandidateEncoder):
    def __init__(self, problem: Problem, levels: dict[str, Floats]) -> None:
        super().__init__(problem, levels)
        self._schema = problem.schema
        self._latest: tuple[ItemCatalogue, Tensor] | None = None

    def actions(self, states: States, action: Actions) -> Tensor:
        own = item_states(states)
        return self.encoded(own.catalogue)[own.lists.at(action).astype(np.int64)]

    def behaviour_inputs(self, states: States) -> Tensor:
        items = self.actions(states, np.arange(states.widths.max(initial=1)))
        return torch.cat([self.states(states)[:, None].expand(-1, items.shape[1], -1), items], 2)

    def choice_sets(self, states: States, action: Actions, seed: int) -> tuple[States, Actions]:
        return item_states(states).thinned(action, _MOST_ALTERNATIVES, np.random.default_rng(seed))

    def encoded(self, catalogue: ItemCatalogue) -> Tensor:
        """[I, F]. Every block of a sample's states has the same catalogue."""
        assert self._schema.items is not None
        if not (self._latest and self._latest[0] is catalogue):
            rows = self._preprocessors["action"].encode(catalogue.as_states(self._schema.items.id))
            self._latest = catalogue, self._coded("action", rows)
        return self._latest[1]


def centre_and_radius(space: ActionSpace) -> tuple[Floats, Floats]:
    """[D] each, of the logged range."""
    low, high = np.array(space.low), np.array(space.high)
    return (low + high) / 2, np.where(high > low, (high - low) / 2, 1)


def shortened(codes: Tensor) -> Tensor:
    """Action codes [..., F], in a few columns."""
    return codes @ _codes(codes.shape[-1], _SHORT_CODE_WIDTH)


@dataclass(frozen=True)
class Memory:
    """What an episode's past adds to its state, as a stand-in for state that the features hide.

    It holds a fast and a slow fading average of earlier actions, and a clock where episodes end at a fixed step.
    """

    decays: tuple[float, float]
    time_limit: int | None

    @classmethod
    def fit(cls, episodes: Episodes, gamma: float) -> Self:
        horizon = 1 / max(1 - gamma, 1 / _LONGEST_MEMORY)
        lengths = np.bincount(episodes.episode)
        # An average must fill up well within an episode, or the log would never show it full.
        slow = float(np.clip(min(horizon, lengths[episodes.episode].mean() / 3), 1, _LONGEST_MEMORY))
        ended = episodes.terminal[episodes.step == lengths.max() - 1]
        limited = ended.all() and len(ended) >= min(_EPISODES_THAT_SHOW_A_LIMIT, episodes.count) and lengths.max() > 1
        return cls((1 - 1 / max(slow / 4, 1), 1 - 1 / slow), int(lengths.max()) if limited else None)

    def of_log(self, episodes: Episodes, codes: Tensor) -> Tensor:
        """[S, M] for a log's states, from its rows' action codes."""
        short = shortened(codes).numpy()
        averages = np.hstack([fading_average(episodes, short, decay) for decay in self.decays])
        return self.with_clock(torch.from_numpy(averages), _on_arrival(episodes, episodes.step + 1))

    def blank(self, codes: Tensor) -> Tensor:
        """The fading averages at as many starts as there are `codes`."""
        return torch.zeros(len(codes), len(self.decays) * shortened(codes).shape[1])

    def after(self, averages: Tensor, codes: Tensor) -> Tensor:
        """The fading averages one action later."""
        short = shortened(codes)
        return torch.cat([short.lerp(old, w) for old, w in zip(averages.chunk(2, -1), self.decays, strict=True)], -1)

    def with_clock(self, averages: Tensor, step: Integers) -> Tensor:
        if self.time_limit is None:
            return averages
        clock = np.stack([step / self.time_limit, step == self.time_limit - 1], 1)
        return torch.cat([averages, torch.from_numpy(clock).float()], 1)


def fading_average(episodes: Episodes, values: Floats, decay: float) -> Floats:
    """[S, ...]: for each state, of the `values` [N, ...] at the rows before it."""
    return _on_arrival(episodes, sum_so_far((1 - decay) * values, episodes.step, decay))


def _on_arrival(episodes: Episodes, after: NDArray[Any]) -> NDArray[Any]:
    """[S, ...]: what held `after` [N, ...] the row that led to each state; 0 at an episode's first."""
    held = np.zeros((len(episodes.states), *after.shape[1:]), after.dtype)
    later = np.flatnonzero(episodes.step > 0)
    held[later] = after[later - 1]
    given = episodes.next_state >= len(episodes)
    held[episodes.next_state[given]] = after[given]
    return held

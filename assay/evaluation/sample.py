"""Episodes made ready for evaluation's models."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from assay.core.arrays import Flags, Floats, Integers
from assay.data.episodes import Episodes
from assay.evaluation.encoding import Encoder, Memory
from assay.evaluation.sequential import Timeline
from assay.evaluation.uncertainty.error_terms import ErrorTerms
from assay.evaluation.uncertainty.intervals import Valuation
from assay.policy.states import States

_ROWS_A_BLOCK = 2048


@dataclass(frozen=True)
class Sample:
    """N rows in S states."""

    episodes: Episodes
    held_out: Flags
    """[K, N]: the rows that each member may not learn from."""
    encoder: Encoder
    memory: Memory | None
    """None for a bandit, in which every row stands alone."""
    gamma: float

    @cached_property
    def codes(self) -> Tensor:
        """[N, F]: the logged actions."""
        states = self.episodes.states.take(slice(len(self.episodes)))
        return self.encoder.actions(states, self.episodes.action[:, None])[:, 0]

    @cached_property
    def past(self) -> Tensor:
        """[S, M]"""
        if self.memory is None:
            return torch.zeros(len(self.episodes.states), 0)
        return self.memory.of_log(self.episodes, self.codes)

    @cached_property
    def contexts(self) -> Tensor:
        """[S, W + M]"""
        return torch.cat([self.encoder.states(self.episodes.states), self.past], 1)

    def inputs(self, states: Integers | slice, codes: Tensor) -> Tensor:
        """What a model reads: the contexts of `states`, each with an action's code."""
        return torch.cat([self.contexts[states], codes], 1)

    @property
    def logged_inputs(self) -> Tensor:
        return self.inputs(slice(len(self.episodes)), self.codes)

    @cached_property
    def time(self) -> Timeline:
        episodes = self.episodes
        if self.memory is None:
            everywhere = np.ones(len(episodes), bool)
            return Timeline(episodes.episode, np.zeros(len(episodes), int), everywhere, everywhere, 1.0 * everywhere)
        started = episodes.is_start[episodes.episode]
        is_start, discount = started & (episodes.step == 0), started * episodes.discounts(self.gamma)
        return Timeline(episodes.episode, episodes.step, is_start, episodes.terminal, discount)

    @cached_property
    def onward(self) -> Floats:
        """[N]: what multiplies the value of the next state."""
        return np.where(self.time.terminal, 0, self.gamma**self.episodes.elapsed)

    @cached_property
    def cut_off(self) -> Flags:
        return (self.episodes.next_state < 0) & ~self.time.terminal

    @property
    def leaves_log(self) -> Flags:
        """[N]: the episode goes on, and the log has no next row."""
        return (self.cut_off | (self.episodes.next_state >= len(self.episodes))) & ~self.time.terminal

    @property
    def share_beyond_log(self) -> float:
        """The discounted chance that an episode outlasts its rows."""
        return float((self.time.discount * self.onward)[self.leaves_log].sum() / self.time.is_start.sum())

    @property
    def decisions(self) -> float:
        """Their discounted number in a logged episode."""
        return float(self.time.discount.sum() / self.time.is_start.sum())

    def held_out_mean(self, by_member: Floats) -> Floats:
        """[N, ...] from [K, N, ...]: each row by the members that didn't learn from it."""
        among = self.held_out.reshape(*self.held_out.shape, *[1] * (by_member.ndim - 2))
        return np.asarray(by_member.mean(0, where=among))

    def row_blocks(self) -> list[Integers]:
        """The rows, in pieces whose hidden layers stay in the cache."""
        return np.array_split(np.arange(len(self.episodes)), len(self.episodes) // _ROWS_A_BLOCK + 1)

    def valuation(self, terms: Floats, errors: ErrorTerms | None = None) -> Valuation:
        """From an estimator's `terms` [N]."""
        totals, starts = (np.bincount(self.time.episode, each).astype(float) for each in (terms, self.time.is_start))
        return Valuation(totals, starts, self.episodes.unit, errors or ErrorTerms())


def joined(parts: list[Episodes]) -> Episodes:
    """The parts' rows in order, with the further columns that all of them have."""
    rows = sum(map(len, parts))
    next_states, first_row, first_given = [], 0, rows
    for part in parts:
        offset = np.where(part.next_state < len(part), first_row, first_given - len(part))
        next_states.append(np.where(part.next_state < 0, -1, part.next_state + offset))
        first_row, first_given = first_row + len(part), first_given + len(part.states) - len(part)
    own = [part.states.take(slice(len(part))) for part in parts]
    given = [part.states.take(slice(len(part), None)) for part in parts]

    shared = set.intersection(*(set(part.columns) for part in parts))

    def column(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(part, name) for part in parts])

    return Episodes(
        states=_joined_states(own + given),
        action=column("action"),
        propensity=None if parts[0].propensity is None else column("propensity"),
        reward=column("reward"),
        terminal=column("terminal"),
        next_state=np.concatenate(next_states),
        elapsed=column("elapsed"),
        episode=renumbered([part.episode for part in parts]),
        unit=renumbered([part.unit for part in parts]),
        is_start=column("is_start"),
        columns={name: np.concatenate([part.columns[name] for part in parts]) for name in shared},
        decision_time=None if any(part.decision_time is None for part in parts) else column("decision_time"),
    )


def renumbered(parts: list[Integers]) -> Integers:
    """Joins ids that each part counts from 0."""
    offsets = np.cumsum([0] + [ids.max() + 1 for ids in parts[:-1]])
    return np.concatenate([ids + offset for ids, offset in zip(parts, offsets, strict=True)])


def _joined_states(parts: list[States]) -> States:
    width = max(part.allowed.shape[1] for part in parts)

    def padded(values: NDArray[Any]) -> NDArray[Any]:
        """Candidate lists may be longer in one split than in another."""
        return np.pad(values, [(0, 0), (0, width - values.shape[1]), (0, 0)][: values.ndim])

    candidates = [padded(part.candidates) for part in parts if part.candidates is not None]
    return States(
        numeric={name: np.concatenate([part.numeric[name] for part in parts]) for name in parts[0].numeric},
        categorical={name: np.concatenate([part.categorical[name] for part in parts]) for name in parts[0].categorical},
        allowed=np.concatenate([padded(part.allowed) for part in parts]),
        candidates=np.concatenate(candidates) if candidates else None,
    )

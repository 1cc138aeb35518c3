"""Episodes as preprocessed transitions, from which batches are gathered."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from assay.core.arrays import Floats, Integers
from assay.data.actions.union import ACTION_COLUMNS
from assay.data.batches.batch import Batch
from assay.data.episodes import Episodes
from assay.data.problem import Horizon, Problem
from assay.features.preprocessor import Preprocessor

GATHER_BYTES = 2**20
"""Several batches are gathered at once, but not so many that they leave the processor's cache before their turn."""


class Links(NamedTuple):
    """T rows that are targets, and where each leads."""

    row: Integers
    next_state: Integers
    """The row itself where nothing follows."""
    reward: Floats
    discount: Floats


def link(episodes: Episodes, horizon: Horizon) -> Links:
    """A cut-off row has an unknown future, so it is no target, and a return of several steps stops short of it."""
    if horizon.gamma == 0:
        row = np.arange(len(episodes))
        return Links(row, row, episodes.reward, np.zeros(len(row)))
    is_target = np.zeros(len(episodes.states) + 1, bool)  # the spare last entry answers for -1
    is_target[: len(episodes)] = ~episodes.cut_off
    step_discount = np.where(episodes.terminal, 0.0, horizon.gamma**episodes.elapsed)
    row = np.flatnonzero(is_target)
    reward, discount, reached = episodes.reward[row], step_discount[row], episodes.next_state[row]
    for _ in range(horizon.multi_steps - 1):
        goes_on = is_target[reached]
        through = reached[goes_on]
        reward[goes_on] += discount[goes_on] * episodes.reward[through]
        discount[goes_on] *= step_discount[through]
        reached[goes_on] = episodes.next_state[through]
    return Links(row, np.where(reached < 0, row, reached), reward, discount)


@dataclass(frozen=True, kw_only=True)
class Transitions:
    """T transitions among S states. Each state is preprocessed and held once."""

    states: Tensor
    """[S, W]; `allowed` and `candidates` are by state too, and all below them by transition."""
    allowed: Tensor
    candidates: Tensor | None
    row: Tensor
    next_row: Tensor | None
    """None where nothing ever follows, which saves a bandit half the gathering."""
    action: Tensor
    next_action: Tensor
    next_action_known: Tensor
    reward: Tensor
    discount: Tensor
    propensity: Tensor | None

    @classmethod
    def of(cls, episodes: Episodes, problem: Problem, horizon: Horizon) -> Self:
        links, states = link(episodes, horizon), episodes.states
        action = problem.schema.action_space.normalized(episodes.action)
        known = links.next_state < len(episodes)
        return cls(
            states=Preprocessor(problem.normalization["state"]).encode(states),
            allowed=torch.tensor(states.allowed),
            candidates=ACTION_COLUMNS[problem.schema.kind].encode_candidates(states, problem.normalization),
            row=torch.from_numpy(links.row),
            next_row=torch.from_numpy(links.next_state) if horizon.gamma else None,
            action=torch.from_numpy(action[links.row]),
            next_action=torch.from_numpy(action[np.where(known, links.next_state, links.row)]),
            next_action_known=torch.from_numpy(known),
            reward=_floats(links.reward),
            discount=_floats(links.discount),
            propensity=None if episodes.propensity is None else _floats(episodes.propensity[links.row]),
        )

    def __len__(self) -> int:
        return len(self.row)

    @property
    def state_bytes(self) -> int:
        """Of one state, with its candidates."""
        return sum(part[0].nbytes for part in (self.states, self.allowed, self.candidates) if part is not None)

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        moved = {
            name: tensor.to(device, dtype if tensor.is_floating_point() else None)
            for name, tensor in vars(self).items()
            if tensor is not None
        }
        return replace(self, **moved)

    def batches(self, size: int, order: Tensor | None = None) -> Iterator[Batch]:
        """The transitions in `order`, or else all. The last batch has what is left."""
        at_once = size * max(1, GATHER_BYTES // (size * (self.state_bytes + 1)))
        order = (torch.arange(len(self)) if order is None else order).to(self.row.device)
        for start in range(0, len(order), at_once):
            gathered = self._gather(order[start : start + at_once])
            count = -(-len(gathered.reward) // size)
            parts = ([None] * count if part is None else part.split(size) for part in gathered)
            yield from map(Batch._make, zip(*parts, strict=True))

    def _gather(self, chosen: Tensor) -> Batch:
        state, allowed, candidates = now = self._states_at(self.row.index_select(0, chosen))
        next_state, next_allowed, next_candidates = (
            now if self.next_row is None else self._states_at(self.next_row.index_select(0, chosen))
        )
        return Batch(
            state=state,
            action=self.action.index_select(0, chosen),
            reward=self.reward.index_select(0, chosen),
            discount=self.discount.index_select(0, chosen),
            allowed=allowed,
            next_state=next_state,
            next_action=self.next_action.index_select(0, chosen),
            next_action_known=self.next_action_known.index_select(0, chosen),
            next_allowed=next_allowed,
            propensity=_select(self.propensity, chosen),
            candidates=candidates,
            next_candidates=next_candidates,
        )

    def _states_at(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        return self.states.index_select(0, rows), self.allowed.index_select(0, rows), _select(self.candidates, rows)


def _select(values: Tensor | None, rows: Tensor) -> Tensor | None:
    return None if values is None else values.index_select(0, rows)


def _floats(values: Floats) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)

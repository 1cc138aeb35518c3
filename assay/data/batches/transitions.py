"""Episodes as preprocessed transitions, from which batches are gathered."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from assay.core.arrays import Floats, Integers
from assay.core.weights import in_proportion
from assay.data.actions.union import ACTION_COLUMNS
from assay.data.batches.batch import AnyBatch, Batch, SplitBatch
from assay.data.batches.items import with_items_for_losses
from assay.data.episodes import Episodes
from assay.data.problem import Horizon, Problem
from assay.features.preprocessor import Preprocessor
from assay.policy.ragged import group_by_length

GATHER_BYTES = 2**20
"""Several batches are gathered at once, but not so many that they leave the processor's cache before their turn."""
MOST_REPEATS = 16
"""On average, where a pass repeats transitions by their weights. Beyond that the lightest are thinned."""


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
    """[S, W]"""
    allowed: Tensor | None
    """[S, A], unless the states have candidates."""
    candidates: Tensor | None
    """[C, F]: one state's after another, without padding."""
    item_rows: Tensor | None
    """[C], for items: each candidate's row of `candidates`, which is then the catalogue."""
    offsets: Tensor | None
    """[S + 1]: where each state's candidates begin. All below are by transition."""
    row: Tensor
    next_row: Tensor | None
    """None where nothing ever follows, which saves a bandit half the gathering."""
    action: Tensor
    next_action: Tensor
    next_action_known: Tensor
    reward: Tensor
    discount: Tensor
    propensity: Tensor | None
    widths: Integers | None
    """How many candidates it is padded to. This stays on the host, so that choosing a batch waits for no GPU."""
    weight: Floats | None
    """The log's sample weights. Batches are drawn by them, so no loss needs to know of them."""

    @classmethod
    def of(cls, episodes: Episodes, problem: Problem, horizon: Horizon) -> Self:
        episodes = with_items_for_losses(episodes)
        links, states = link(episodes, horizon), episodes.states
        action = problem.schema.action_space.normalized(episodes.action)
        known = links.next_state < len(episodes)
        candidates = ACTION_COLUMNS[problem.schema.kind].encode_candidates(
            states, problem.schema, problem.normalization
        )
        return cls(
            states=Preprocessor(problem.normalization["state"]).encode(states),
            allowed=torch.tensor(states.allowed) if candidates is None else None,
            candidates=candidates,
            item_rows=torch.tensor(states.offered, dtype=torch.int32) if problem.schema.items else None,
            offsets=None if candidates is None else torch.from_numpy(np.r_[0, states.option_counts.cumsum()]),
            row=torch.from_numpy(links.row),
            next_row=torch.from_numpy(links.next_state) if horizon.gamma else None,
            action=torch.from_numpy(action[links.row]),
            next_action=torch.from_numpy(action[np.where(known, links.next_state, links.row)]),
            next_action_known=torch.from_numpy(known),
            reward=_floats(links.reward),
            discount=_floats(links.discount),
            propensity=None if episodes.propensity is None else _floats(episodes.propensity[links.row]),
            widths=None if candidates is None else _widths(states.option_counts, links),
            weight=None if episodes.sample_weight is None or not len(links.row) else episodes.row_weight[links.row],
        )

    def __len__(self) -> int:
        return len(self.row)

    @property
    def state_bytes(self) -> int:
        """Of one state on average, with its candidates."""
        held = (self.states, self.allowed, self.candidates, self.item_rows)
        return sum(part.nbytes for part in held if part is not None) // len(self.states)

    @property
    def device_bytes(self) -> float:
        """Of one state on average, with its transition."""
        return sum(part.nbytes for part in vars(self).values() if isinstance(part, Tensor)) / len(self.states)

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        moved: dict[str, Any] = {
            name: tensor.to(device, dtype if tensor.is_floating_point() else None)
            for name, tensor in vars(self).items()
            if isinstance(tensor, Tensor)
        }
        return replace(self, **moved)

    def drawn(self, rng: np.random.Generator) -> Integers:
        """[T]: every transition in a random order or, with weights, as many in proportion to those."""
        order = rng.permutation(len(self))
        if self.weight is None:
            return order
        return rng.permutation(order[in_proportion(self.weight[order], len(self), rng.random())])

    def batches(self, size: int, repeats: int = 1) -> Iterator[Batch]:
        """Every transition once, in batches of at most `size`. With weights, up to `repeats` times as many by those."""
        order = np.arange(len(self))
        if self.weight is not None:
            order = in_proportion(self.weight, round(min(self.weight.sum() / self.weight.min(), repeats * len(self))))
        for batch in self.updates(size, torch.from_numpy(order)):
            yield from batch.parts if isinstance(batch, SplitBatch) else [batch]

    def updates(self, size: int, order: Tensor) -> Iterator[AnyBatch]:
        """The transitions in `order`, `size` at a time. The last batch has what is left."""
        if self.candidates is not None:
            yield from (self._with_candidates(order[start : start + size]) for start in range(0, len(order), size))
            return
        at_once = size * max(1, GATHER_BYTES // (size * (self.state_bytes + 1)))
        order = order.to(self.row.device)
        for start in range(0, len(order), at_once):
            gathered = self._gather(order[start : start + at_once])
            count = -(-len(gathered.reward) // size)
            parts = ([None] * count if part is None else part.split(size) for part in gathered)
            yield from map(Batch._make, zip(*parts, strict=True))

    def _with_candidates(self, chosen: Tensor) -> AnyBatch:
        assert self.widths is not None
        widths, chosen = self.widths[chosen.numpy()], chosen.to(self.row.device)
        parts = [self._gather(chosen[rows], int(widths[rows].max())) for rows in group_by_length(widths)]
        return SplitBatch(tuple(parts), torch.cat([part.reward for part in parts])) if parts[1:] else parts[0]

    def _gather(self, chosen: Tensor, width: int = 0) -> Batch:
        """Candidates are padded to `width`."""
        state, allowed, candidates = now = self._states_at(self.row.index_select(0, chosen), width)
        next_state, next_allowed, next_candidates = (
            now if self.next_row is None else self._states_at(self.next_row.index_select(0, chosen), width)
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

    def _states_at(self, rows: Tensor, width: int) -> tuple[Tensor, Tensor, Tensor | None]:
        state = self.states.index_select(0, rows)
        if self.allowed is not None:
            return state, self.allowed.index_select(0, rows), None
        assert self.candidates is not None and self.offsets is not None
        first, end = (self.offsets.index_select(0, each).unsqueeze(1) for each in (rows, rows + 1))
        place = first + torch.arange(width, device=rows.device)  # [B, A]
        # The padding repeats a list's last candidate, and is forbidden.
        chosen = place.minimum(end - 1).flatten()
        candidates = self.candidates.index_select(0, chosen if self.item_rows is None else self.item_rows[chosen])
        return state, place < end, candidates.unflatten(0, place.shape)


def _widths(lengths: Integers, links: Links) -> Integers:
    """[T]: the longer of each transition's two lists of candidates, rounded up so that batches have few shapes."""
    longer = np.maximum(lengths[links.row], lengths[links.next_state])
    step = 2 ** (np.log2(longer).astype(int) - 2).clip(min=0)  # at most a quarter of the length
    return np.asarray(np.minimum(-(-longer // step) * step, longer.max(initial=0)))


def _select(values: Tensor | None, rows: Tensor) -> Tensor | None:
    return None if values is None else values.index_select(0, rows)


def _floats(values: Floats) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)

"""A tabular correction of a Q network, for effects that are too faint and too local for its updates to find.

A few passes of gradient descent learn what varies smoothly and stands out of the noise. Counting needs neither. So in
each state that the log repeats, Q gains each action's mean TD residual, shrunk by empirical Bayes (a one-way
random-effects model, fitted by restricted maximum likelihood), and value iteration carries that to earlier states.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from assay.core.arrays import Flags, Floats, Integers

_LEAST_VISITS = 10
_LEAST_STATES, _MOST_STATES = 30, 10_000
"""Fewer are easy for a network, and can't show how much effects vary. More would swell the served file."""
_PRIOR_ROWS = np.geomspace(1, 4096, 25)
"""The values tried for the noise's variance over the effects': so many rows make a mean half trusted."""
_LIKELIHOOD_DROP = 4.5
"""Three standard errors. Shrinking too much loses more than shrinking too little, so effects are taken to be as large
as the log can't rule out."""
_PESSIMISM = 0.5
_LEVEL_PRIOR_ROWS = 10
_ITERATIONS = 30
ROWS_AT_ONCE = 4096


class StateTable(nn.Module):
    """[B, W] -> [B, A]: the `values` [C, A] of one of the `states` [C, W], and 0 for any other state."""

    def __init__(self, states: Tensor, values: Tensor) -> None:
        super().__init__()
        # Sines of whole numbers are independent over the rationals, so states on a grid get different keys too.
        direction = torch.arange(1, states.size(1) + 1, dtype=torch.float64).sin().float()
        self.direction = nn.Buffer(direction, persistent=False)
        keys, order = self.key(states).sort()
        self.keys = nn.Buffer(keys, persistent=False)
        self.states, self.values = nn.Buffer(states[order]), nn.Buffer(values[order])

    def key(self, state: Tensor) -> Tensor:
        return (state.double() * self.direction.double()).sum(1).float()

    def forward(self, state: Tensor) -> Tensor:
        # Another runtime may round the preprocessing differently, so the keys on both sides are tried.
        place, found = torch.searchsorted(self.keys, self.key(state)), torch.zeros_like(state[:, :1])
        for offset in [-2, 1, -1, 0]:
            near = (place + offset).clamp(0, self.keys.size(0) - 1)
            is_same = (self.states.index_select(0, near) - state).abs().amax(1, keepdim=True) < 1e-4
            found = torch.where(is_same, self.values.index_select(0, near), found)
        return found


class TabularQ(nn.Module):
    def __init__(self, q: nn.Module, table: StateTable) -> None:
        super().__init__()
        self.q, self.table = q, table

    def forward(self, state: Tensor) -> Tensor:
        return self.q(state) + self.table(state)


def repeated_states(states: Tensor, rows: Integers) -> tuple[Tensor, Integers] | None:
    """The `states` [S, W] that are commonest in `rows` [C, W], and each state's place among those, or C.

    None where few repeat.
    """
    multipliers = np.random.default_rng(0).integers(2**62, size=states.size(1))
    hashes = [part.float().cpu().numpy().view(np.int32) @ multipliers for part in states.split(ROWS_AT_ONCE)]
    _, first, kind = np.unique(np.concatenate(hashes), return_index=True, return_inverse=True)
    visits = np.bincount(kind[rows], minlength=len(first))
    common = np.argsort(-visits, kind="stable")[: min(np.sum(visits >= _LEAST_VISITS), _MOST_STATES)]
    if len(common) < _LEAST_STATES:
        return None
    place = np.full(len(visits), len(common))
    place[common] = np.arange(len(common))
    return states[first[common]].float().cpu(), place[kind]


@dataclass(frozen=True, kw_only=True)
class BellmanRows:
    """T transitions out of a table's C states, in the network's units."""

    place: Integers
    action: Integers
    weight: Floats
    shortfall: Floats
    """The TD residual without its last term, `discount` times the next state's q."""
    discount: Floats
    next_place: Integers
    """C for a state that the table lacks."""
    next_q: Tensor
    """[T, A], far below the others for the actions that a target may not follow."""

    def residuals(self, table: Floats) -> Floats:
        """[T]: of the network's own values, where `table` [C, A] corrects those of the next state."""
        corrections = torch.from_numpy(np.pad(table, ((0, 1), (0, 0))).astype(np.float32)[self.next_place])
        return self.shortfall + self.discount * corrections.add_(self.next_q).amax(1).numpy()


def fit_table(rows: BellmanRows, states: int) -> Floats:
    """[C, A] to add to the network's values."""
    table = np.zeros((states, rows.next_q.size(1)))
    pair = rows.place * table.shape[1] + rows.action
    mass = np.bincount(pair, rows.weight, table.size)

    def mean(values: Floats) -> Floats:
        return np.bincount(pair, rows.weight * values / mass[pair], table.size).reshape(table.shape).astype(float)

    seen = mass.reshape(table.shape) > 0
    count = mass.reshape(table.shape) / np.where(seen, mean(rows.weight), 1)  # Kish's effective rows
    residuals = rows.residuals(table)
    means = mean(residuals)
    noise = (count * mean((residuals - means.ravel()[pair]) ** 2)).sum() / max((count - seen).sum(), 1) + 1e-12
    fits = np.array([_log_likelihood(means, count / (1 + count / each) / noise, seen) for each in _PRIOR_ROWS])
    prior_rows = _PRIOR_ROWS[np.argmax(fits >= fits.max() - _LIKELIHOOD_DROP)]
    trust = count / (count + prior_rows)
    # A maximum seeks out the network's errors, so an action pays for the part of its value that no rows vouch for.
    pessimism = _PESSIMISM * np.sqrt(noise / prior_rows) * (trust.max(1, keepdims=True) - trust)
    for _ in range(_ITERATIONS):
        level = (trust * means).sum(1, keepdims=True) / (trust.sum(1, keepdims=True) + _LEVEL_PRIOR_ROWS / prior_rows)
        table = level + trust * (means - level) - pessimism
        means = mean(rows.residuals(table))
    return table


def _log_likelihood(means: Floats, precision: Floats, seen: Flags) -> float:
    """Restricted: of how the `means` [C, A] differ within each state, whatever the state's level."""
    sums = precision.sum(1) + ~seen.any(1)
    level = (precision * means).sum(1) / sums
    misfit = (precision * (means - level[:, None]) ** 2).sum()
    return float(np.log(precision[seen]).sum() - np.log(sums).sum() - misfit) / 2

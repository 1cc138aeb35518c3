"""LSTD-Q (Lagoudakis and Parr, 2003) on the reward model's hidden layers, and the weights that undo its errors.

With Q linear in fixed features, the Bellman equations are one linear solve, so a policy costs no training.
The same matrix, transposed, gives balancing weights: those under which the log's transitions add up to the policy's
own visits. A weighted sum of Q's TD residuals on held-out rows then corrects Q, and its scatter measures Q's
uncertainty. The weights grow, and the interval with them, as the policy goes where the log is thin.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from assay.core.arrays import Floats, Integers
from assay.evaluation.models.ensemble import MEMBERS, gather
from assay.evaluation.models.reward import RewardModel
from assay.evaluation.samples.encoding import fading_average, shortened
from assay.evaluation.samples.quadrature import Quadrature
from assay.evaluation.samples.sample import Sample
from assay.nets.threads import one_thread

_RIDGE, _RIDGE_OF_THE_CONSTANT = 10.0, 1e-3
_SCALING_ROWS = 2048
_MOST_ROWS_FOR_Q, _ROWS_FOR_A_ROUGH_Q = 15_000, 3000
"""For each member. The correction makes up for Q's errors, so a large log needn't give it every row."""
_ROWS_A_BLOCK = 768
_MOST_LEVERAGE = 0.9
"""The equations aren't symmetric, so nothing else keeps a leverage below 1."""


class Basis:
    """Each member's features of a state and an action: 1, its hidden layers, the episode's past, and the action."""

    def __init__(self, model: RewardModel, pool: Sample) -> None:
        self.model = model
        rows = np.arange(0, len(pool.episodes), max(len(pool.episodes) // _SCALING_ROWS, 1))
        past = self.past(pool)
        raw = torch.stack([self._raw(member, pool, past, rows, pool.codes[rows]) for member in range(MEMBERS)])
        variance = raw.var(2, correction=0)
        self._centre, self.width = raw.mean(2, keepdim=True), raw.shape[1]
        self.ridge = _RIDGE * (variance + 0.1 * variance.mean() + 1e-6).double().numpy()
        """[K, D]: as on standardised features, but for a floor that doesn't magnify units which training silenced."""
        self._centre[:, 0], self.ridge[:, 0] = 0, _RIDGE_OF_THE_CONSTANT

    def past(self, sample: Sample) -> Tensor:
        """[S, ...]: the sample's memory, and a fading average of rewards, which hints at a customer's hidden type."""
        if sample.memory is None:
            return sample.past
        reward = (sample.episodes.reward - self.model.mean[0]) / (self.model.deviation[0] or 1)
        average = fading_average(sample.episodes, reward, sample.memory.decays[1])
        return torch.cat([sample.past, torch.from_numpy(average).float()[:, None]], 1)

    def features(self, member: int, sample: Sample, past: Tensor, states: Integers, codes: Tensor) -> Floats:
        """float32 [B, D], centred."""
        return self._raw(member, sample, past, states, codes).sub_(self._centre[member]).numpy().T

    def _raw(self, member: int, sample: Sample, past: Tensor, states: Integers, codes: Tensor) -> Tensor:
        """[D, B]"""
        first, second = self.model.network.hidden(sample.inputs(states, codes)[None], slice(member, member + 1))
        others = torch.cat([gather(past, states), shortened(codes)], 1).T.contiguous()
        return torch.cat([torch.ones(1, len(states)), first[0], second[0], others])


@dataclass(frozen=True)
class TDResiduals:
    """What the Q functions say of N rows, each row by the members that didn't learn from it."""

    direct: Floats
    """The value of a start's state; 0 at other rows."""
    residual: Floats
    """The reward plus the next state's discounted value, less Q."""
    weight: Floats
    """The row's balancing weight."""
    correction: Floats
    """Weight times residual, multiplied member by member."""
    by_member: Floats
    """[K]: each member's mean value of all the starts."""


class LSTDQ:
    """One policy's Bellman equations on one sample. `row_weight` [N] multiplies the sample's own in them."""

    def __init__(self, basis: Basis, sample: Sample, actions: Quadrature, row_weight: Floats) -> None:
        self._basis, self._sample, self._actions = basis, sample, actions
        self._past = basis.past(sample)
        self._row_weight = np.where(sample.cut_off, 0, row_weight * sample.weight).astype(np.float32)

    @one_thread
    def solve(self, rough: bool) -> Floats:
        """[K, D]: each member's Q, from the rows that it may learn from."""
        most, held_out = _ROWS_FOR_A_ROUGH_Q if rough else _MOST_ROWS_FOR_Q, self._sample.held_out
        return np.stack([self._solve(member, np.flatnonzero(~held_out[member])[:most]) for member in range(MEMBERS)])

    @one_thread
    def residuals(self, q: Floats, importance: Floats, stabilized: Floats | None = None) -> TDResiduals:
        """Judge `q` on held-out rows. The balancing weights start from `importance` [N] and add what that misses.

        `stabilized` [N] is the factor, of that and of the row weights, which undoes what only the logger saw. Balancing
        shrinks a heavy row by its leverage, which would bring the selection back. So each row is balanced as if its
        own factor were 1, by Sherman and Morrison's formula, as in a jackknife (Angrist, Imbens and Krueger, 1999).
        """
        sample = self._sample
        sums, by_member = np.zeros((4, len(sample.episodes))), np.zeros(MEMBERS)
        starts, counted = np.flatnonzero(sample.is_start), sample.weight
        for member, held_out in enumerate(sample.held_out):
            rows, start_features = np.flatnonzero(held_out), self._expected(member, starts)
            values, own = start_features @ q[member], held_out[starts]
            by_member[member] = counted[starts] @ values / (sample.starts or 1)
            sums[0, starts[own]] += values[own]
            matrix, missing = np.zeros((q.shape[1],) * 2), counted[starts[own]] @ start_features[own]
            blocks, residuals = [], []
            for block, features, differences in self._blocks(member, rows):
                matrix += _product(differences, features)
                missing -= (counted[block] * importance[block]).astype(np.float32) @ differences
                blocks.append((features, differences))
                residuals.append(self._residuals(member, block, differences @ q[member].astype(np.float32)))
            dual = _ridge_solve(matrix, missing, self._basis.ridge[member]).astype(np.float32)
            residual = np.concatenate(residuals)
            weight = importance[rows] + np.concatenate([features @ dual for features, _ in blocks]) / counted[rows]
            if stabilized is not None:
                leverage = _leverages(blocks, matrix + np.diag(self._basis.ridge[member]))
                weight /= 1 - leverage * (1 - 1 / stabilized[rows])
            sums[1:, rows] += residual, weight, weight * residual
        direct, residual, weight, correction = sums / (MEMBERS // 2)
        return TDResiduals(direct, residual, weight, correction, by_member)

    def _solve(self, member: int, rows: Integers) -> Floats:
        width, reward = self._basis.width, self._sample.episodes.reward.astype(np.float32)
        matrix, target = np.zeros((width, width)), np.zeros(width)
        for block, features, differences in self._blocks(member, rows):
            matrix += _product(features, differences)
            target += reward[block] @ features
        return _ridge_solve(matrix, target, self._basis.ridge[member])

    def _features(self, member: int, states: Integers, codes: Tensor) -> Floats:
        return self._basis.features(member, self._sample, self._past, states, codes)

    def _expected(self, member: int, states: Integers) -> Floats:
        return self._actions.mean(states, lambda rows, codes: self._features(member, rows, codes))

    def _blocks(self, member: int, rows: Integers) -> Iterator[tuple[Integers, Floats, Floats]]:
        """Rows [B]; their weighted features [B, D]; their features less the policy's discounted next ones."""
        sample = self._sample
        for block in np.array_split(rows, len(rows) // _ROWS_A_BLOCK + 1):
            features = self._features(member, block, gather(sample.codes, block))
            differences = self._expected(member, sample.episodes.next_state[block].clip(min=0))
            differences *= -sample.onward[block, None].astype(np.float32)
            differences += features
            differences[sample.cut_off[block]] = 0
            features *= self._row_weight[block, None]
            yield block, features, differences

    def _residuals(self, member: int, rows: Integers, implied_reward: Floats) -> Floats:
        """Where an episode is cut off, Q stands for the unknown future, and only the reward can differ from it."""
        sample, last = self._sample, self._sample.cut_off[rows]
        if last.any():
            inputs = sample.inputs(rows[last], sample.codes[rows[last]])
            implied_reward[last] = self._basis.model.rewards(inputs)[member]
        return sample.episodes.reward[rows] - implied_reward


def _product(left: Floats, right: Floats) -> Floats:
    """left' right, by torch, since numpy's threads can't be limited."""
    return (torch.from_numpy(left).T @ torch.from_numpy(right)).double().numpy()


def _leverages(blocks: list[tuple[Floats, Floats]], matrix: Floats) -> Floats:
    """[B] for all blocks of features and differences: the share of its own weight that balancing takes from a row."""
    inverse = torch.linalg.inv(torch.from_numpy(matrix)).float()
    found = [((torch.from_numpy(left) @ inverse).numpy() * right).sum(1) for left, right in blocks]
    return np.concatenate(found).clip(0, _MOST_LEVERAGE)


def _ridge_solve(matrix: Floats, target: Floats, ridge: Floats) -> Floats:
    """The x for which (matrix + diag(ridge)) x = target."""
    return torch.linalg.solve(torch.from_numpy(matrix + np.diag(ridge)), torch.from_numpy(target)).numpy()

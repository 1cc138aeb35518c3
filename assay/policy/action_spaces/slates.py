"""A slate: several of a state's items in order, without repeats.

An action is int64 [K]: columns of `States.allowed` from the top down, and -1 at a place that is empty or unknown.
A policy shows one of a few rankings or, to explore, a uniformly random slate. Plackett-Luce draws are smoother, but an
item's chance at a lower place is then a sum over all that could lie above it. Here both kinds of propensity are exact
and cheap, however many candidates there are, and a mixture of such policies is one too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.policy.action_spaces.base import Actions, ActionSpace
from assay.policy.action_spaces.finite import inverse_cdf
from assay.policy.action_spaces.items import ItemSpace
from assay.policy.items import item_states
from assay.policy.policy import Decisions
from assay.policy.states import States

_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class Rankings(Decisions):
    """In each of S states, one of M rankings is shown with its share. With the rest of the chance, any slate is."""

    rankings: Integers
    """[S, M, K]"""
    shares: Floats
    """[S, M]"""
    counts: Integers
    """[S]: of the candidates."""

    @classmethod
    def of(cls, ranking: Integers, counts: Integers, exploration: float = 0.0) -> Self:
        """From one `ranking` [S, K]."""
        return cls(rankings=ranking[:, None], shares=np.full((len(ranking), 1), 1 - exploration), counts=counts)

    @classmethod
    def gathered(cls, parts: Sequence[tuple[Integers, Decisions]], states: States) -> Self:
        order = np.argsort(np.concatenate([rows for rows, _ in parts]))
        own = [rankings_of(decisions) for _, decisions in parts]
        rankings, shares = (np.concatenate([getattr(each, name) for each in own]) for name in ("rankings", "shares"))
        return cls(rankings=rankings[order], shares=shares[order], counts=states.option_counts)

    @property
    def exploration(self) -> Floats:
        """[S]"""
        rest = 1 - self.shares.sum(1)
        return np.where(rest > _ROUNDING, rest, 0.0)

    @property
    def likeliest(self) -> Integers:
        """[S, K]. Of equally likely rankings, the one that agrees with the others at most places."""
        agrees = self.rankings[:, :, None] == self.rankings[:, None]  # [S, M, M, K]
        merit = np.einsum("smn,sn->sm", agrees.all(3) + 1e-6 * agrees.mean(3), self.shares)
        return np.asarray(self.rankings[np.arange(len(merit)), merit.round(12).argmax(1)])

    def at_place(self, slate: Integers) -> Floats:
        """[S, K]: the chance of each of a `slate`'s items at its place, whatever lies above. 0 at an empty one."""
        own = np.einsum("smk,sm->sk", self.rankings == slate[:, None], self.shares)
        return np.asarray((own + self._even[:, None]) * (slate >= 0))

    def given_above(self, slate: Integers) -> Floats:
        """[S, K]: the chance of each of a `slate`'s items, given its items above."""
        even = 1 / (self.counts[:, None] - np.arange(slate.shape[1])).clip(min=1)
        follows = np.logical_and.accumulate(self.rankings == slate[:, None], 2)
        ranked = np.einsum("smk,sm->sk", follows, self.shares)
        so_far = ranked + self.exploration[:, None] * even.cumprod(1)
        before, was_ranked = (np.pad(each[:, :-1], ((0, 0), (1, 0)), constant_values=1) for each in (so_far, ranked))
        # Once a slate has left every ranking it is a random one, and the product of its chances may underflow.
        return np.asarray(np.divide(so_far, before, out=even, where=was_ranked > 0) * (slate >= 0))

    def anywhere(self, slate: Integers) -> Floats:
        """[S, K]: the chance of each of a `slate`'s items at any of the places that it fills."""
        filled = slate >= 0
        shown = np.where(filled[:, None], self.rankings, -1)
        own = np.einsum("smk,sm->sk", (shown[:, :, None] == slate[:, None, :, None]).any(3), self.shares)
        return np.asarray((own + (self._even * filled.sum(1))[:, None]) * filled)

    def by_candidate(self) -> Floats:
        """[S, K, A]: every candidate's chance at each place."""
        columns, places = np.arange(self.counts.max(initial=1)), np.arange(self.rankings.shape[2])
        inside = np.maximum(columns, places[:, None]) < self.counts[:, None, None]
        own = np.einsum("smka,sm->ska", self.rankings[..., None] == columns, self.shares)
        return np.asarray(own + inside * self._even[:, None, None])

    @property
    def _even(self) -> Floats:
        return np.asarray(self.exploration / self.counts.clip(min=1))


class SlateSpace(ActionSpace):
    """Probabilities and propensities are [S, K], of each item at its place. Distances are means over the places."""

    kind = "slates"
    default_exploration = 0.05
    has_scores = False
    matches = ItemSpace.matches
    shuffled_features = ItemSpace.shuffled_features

    def normalized(self, action: Actions) -> Actions:
        return action

    def noise(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.random((count, 1 + self.slate_size))

    def sample(self, decisions: Decisions, noise: Floats) -> Actions:
        own = rankings_of(decisions)
        slates = np.concatenate([own.rankings, random_slates(own.counts, noise[:, 1:])[:, None]], 1)
        return slates[np.arange(len(slates)), inverse_cdf(np.c_[own.shares, own.exploration], noise[:, 0])]

    def quadrature(self, decisions: Decisions, exact: int, rng: np.random.Generator) -> tuple[Actions, Floats]:
        """Every ranking, and one random slate for all."""
        own = rankings_of(decisions)
        drawn = random_slates(own.counts, rng.random((len(own.counts), self.slate_size)))
        return np.concatenate([own.rankings, drawn[:, None]], 1), np.c_[own.shares, own.exploration]

    def probability(self, decisions: Decisions, action: Actions) -> Floats:
        return rankings_of(decisions).at_place(action)

    def logged_probability(self, propensity: Floats | None) -> Floats | None:
        return propensity

    def distance(self, one: Decisions, other: Decisions) -> Floats:
        first, second = rankings_of(one), rankings_of(other)
        gaps = np.abs(first.by_candidate() - second.by_candidate()).sum((1, 2))
        return np.asarray(gaps / 2 / first.counts.clip(1, self.slate_size))

    def changed(self, decisions: Decisions, action: Actions, propensity: Floats | None, tolerance: float) -> Floats:
        kept = self.probability(decisions, action) / (1 if propensity is None else propensity)
        return np.asarray(np.maximum(1 - kept, 0).mean(1, where=action >= 0))

    def exploration(self, decisions: Decisions, states: States) -> float:
        return float(rankings_of(decisions).exploration.mean())

    def with_exploration(self, decisions: Decisions, states: States, exploration: float) -> Decisions:
        return Rankings.of(rankings_of(decisions).likeliest, states.option_counts, exploration)

    def certain(self, action: Actions, states: States) -> Decisions:
        return Rankings.of(action, states.option_counts)

    def expected_values(self, decisions: Decisions, states: States) -> Floats:
        shown = rankings_of(decisions).by_candidate().sum(1)
        chances = shown / shown.sum(1, keepdims=True).clip(min=_ROUNDING)
        return ItemSpace(self.names).expected_values(Decisions(chances), item_states(states))


def rankings_of(decisions: Decisions) -> Rankings:
    assert isinstance(decisions, Rankings)
    return decisions


def random_slates(counts: Integers, uniform: Floats) -> Integers:
    """[S, K], each equally likely among `counts` [S] candidates, from as many `uniform` numbers."""
    slates = (uniform * (counts[:, None] - np.arange(uniform.shape[1]))).astype(np.int64)
    # Each number counts among the candidates that those above it leave: a Lehmer code, read from the bottom.
    for place in reversed(range(uniform.shape[1] - 1)):
        slates[:, place + 1 :] += slates[:, place + 1 :] >= slates[:, place, None]
    return np.where(np.arange(uniform.shape[1]) < counts[:, None], slates, -1)


def sorted_by(scores: Floats, states: States, size: int) -> Rankings:
    """The candidates with the highest finite `scores` [S, A], and of equals the first."""
    order = np.argsort(np.where(states.allowed, -scores, np.inf), axis=1, kind="stable")[:, :size]
    ranking = np.pad(order, ((0, 0), (0, size - order.shape[1])))
    return Rankings.of(np.where(np.arange(size) < states.option_counts[:, None], ranking, -1), states.option_counts)

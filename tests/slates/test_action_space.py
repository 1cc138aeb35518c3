"""Both kinds of propensity are exact: they are held against every slate that could be drawn."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay.policy.action_spaces.slates import Rankings, SlateSpace, random_slates


def mixture(count, size, members, exploration, seed, states):
    rng = np.random.default_rng(seed)
    rankings = random_slates(np.full(members, count), rng.random((members, size)))
    shares = rng.dirichlet(np.ones(members)) * (1 - exploration)
    return Rankings(
        rankings=np.tile(rankings, (states, 1, 1)), shares=np.tile(shares, (states, 1)), counts=np.full(states, count)
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 5), st.integers(1, 3), st.integers(1, 3), st.sampled_from([0, 0.05, 1]), st.integers(0, 99))
def test_the_chance_at_a_place_is_the_sum_over_all_that_may_lie_above(count, size, members, exploration, seed):
    length = min(count, size)
    slates = np.pad(list(permutations(range(count), length)), ((0, 0), (0, size - length)), constant_values=-1)
    policy = mixture(count, size, members, exploration, seed, len(slates))

    whole = policy.given_above(slates)[:, :length].prod(1)
    assert whole.sum() == pytest.approx(1)
    for place in range(length):
        by_item = np.bincount(slates[:, place], whole)
        np.testing.assert_allclose(policy.at_place(slates)[:, place], by_item[slates[:, place]], atol=1e-12)
        np.testing.assert_allclose(policy.by_candidate()[0, place], by_item, atol=1e-12)


def test_slates_are_drawn_as_often_as_their_chances_say():
    space, draws = SlateSpace([], slate_size=3), 40_000
    policy = mixture(4, 3, 2, 0.5, 0, draws)
    slates = space.sample(policy, space.noise(np.random.default_rng(0), draws))
    counts, due = Counter(map(tuple, slates)), policy.given_above(slates).prod(1) * draws
    assert counts.keys() == set(permutations(range(4), 3))
    assert all(abs(counts[tuple(slate)] - own) < 4 * own**0.5 for slate, own in zip(slates[:500], due, strict=False))


def test_a_long_random_slate_of_many_candidates_keeps_its_chances():
    policy = mixture(10_000, 100, 1, 0.05, 0, 1)
    slate = random_slates(policy.counts, np.random.default_rng(1).random((1, 100)))
    assert len(set(slate[0])) == 100
    np.testing.assert_allclose(policy.given_above(slate)[0, 1:], 1 / np.arange(9999, 9900, -1))

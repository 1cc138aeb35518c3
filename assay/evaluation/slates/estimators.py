"""The estimators of a ranking's value. They differ in their importance weights, and so in what they assume of readers.

Each is doubly robust: what a model expects of the policy's slate, plus the weighted errors of that model on the logged
one. With a model of 0, each is the importance sampling estimator that its first source gives.
"""

from dataclasses import dataclass

import numpy as np

from assay.core.arrays import Flags, Floats, Integers
from assay.data.slates.places import Places

INDEPENDENT, CASCADE, PSEUDO_INVERSE, WHOLE_SLATE = "independent", "cascade", "pseudo_inverse", "whole_slate"
CORRECTED = "corrected_independent"
"""The independent estimator, with each place scaled as `interference.ItemsAbove` has measured."""


@dataclass(frozen=True)
class Chances:
    """A policy's, of the items in N logged slates: [N, K] each, as the methods of `Rankings` give them."""

    at_place: Floats
    given_above: Floats
    anywhere: Floats


def weights_of(policy: Chances, logged: Places, counts: Integers, *, by_item: bool) -> dict[str, Floats]:
    """Of each estimator that the log allows: [N, K] for rewards `by_item`, and [N, 1] for a slate's total."""
    weights = {}
    if by_item and logged.at_place is not None:
        weights[INDEPENDENT] = independent(policy, logged.at_place)
    if logged.given_above is not None:
        so_far = cascade(policy, logged.given_above)
        if by_item:
            weights[CASCADE] = so_far
        else:
            weights[PSEUDO_INVERSE] = pseudo_inverse(policy, logged.given_above, logged.filled, counts)
            weights[WHOLE_SLATE] = np.take_along_axis(so_far, logged.filled.sum(1, keepdims=True) - 1, 1)
    return weights


def independent(policy: Chances, at_place: Floats) -> Floats:
    """Of each item at its place (Li et al., 2018)."""
    return policy.at_place / at_place


def cascade(policy: Chances, given_above: Floats) -> Floats:
    """Of each item with those above it (McInerney et al., 2020).

    With a model of single items as its Q function, Cascade-DR (Kiyohara et al., 2022) comes to `terms`.
    """
    return np.cumprod(policy.given_above / given_above, 1)


def pseudo_inverse(policy: Chances, given_above: Floats, filled: Flags, counts: Integers) -> Floats:
    """Of a slate whose reward is a sum over its places (Swaminathan et al., 2017).

    The logger's own pseudo-inverse needs its chance of every pair of items, which no log holds, and the usual stand-in,
    the sum of the independent weights less K - 1, is biased where items can't repeat. So slates are weighted to those
    of a uniform logger, whose pseudo-inverse has a closed form.
    """
    length, matches, shared = filled.sum(1), policy.at_place.sum(1), policy.anywhere.sum(1)
    spare = counts - length
    rest = np.where(spare > 0, ((counts - 1) * shared - counts * (length - 1)) / spare.clip(min=1), 2 - counts)
    return to_uniform(given_above, filled, counts) * ((counts - 1) * matches + rest)[:, None]


def to_uniform(given_above: Floats, filled: Flags, counts: Integers) -> Floats:
    """[N, 1]: a uniform logger's chance of each slate, over the logger's."""
    left = (counts[:, None] - np.arange(filled.shape[1])).clip(min=1)
    return np.asarray(np.prod(1 / (left * given_above), 1, where=filled, keepdims=True))


def terms(weight: Floats, reward: Floats, predicted: Floats | float = 0.0, direct: Floats | float = 0.0) -> Floats:
    """In the shape of `weight`. A row's sum is its slate's estimate.

    The model expects `predicted` of the logged items, and `direct` of the policy's.
    """
    return direct + weight * (reward - predicted)

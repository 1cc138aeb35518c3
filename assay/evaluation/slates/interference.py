"""How far an estimate is off because a page's items compete for one reader, who stops when satisfied.

The independent and pseudo-inverse estimators miss that, and overrate just those policies that seem best. Both models
here are heuristics, which are about exact for readers who stop at their first click.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.evaluation.slates.model import SlateSample

_LEAST_STILL_READING = 0.25
_STANDARD_ERRORS = 3.0


@dataclass(frozen=True)
class ItemsAbove:
    """At each place, an item's reward changes in proportion to the reward above it.

    Eager readers click everywhere, so rewards can't be regressed on one another. The logger's draw of the items above
    serves as the instrument (Angrist, Imbens and Rubin, 1996).
    """

    slope: Floats
    """[K]: the share by which a place's reward changes for each unit of reward above it."""
    error: Floats
    is_shown: bool
    """The log rules out that the slopes are 0."""

    @classmethod
    def measure(cls, slates: SlateSample, predicted: Floats, at_random: Floats) -> Self:
        """The model expects `predicted` [N, K] of the logged items, and `at_random` of a random candidate."""
        sample, reward = slates.sample, slates.reward
        counted = sample.weight[:, None] * slates.places.filled
        shown = counted.sum(0).clip(min=1e-9)
        # Weighted to a uniform draw, this has a mean of 0 in every state.
        luck = sum_above((predicted - at_random) / (slates.places.propensity * sample.states.option_counts[:, None]))
        above = sum_above(reward)
        by_unit = np.array(
            [np.bincount(sample.episodes.unit, each) for each in (counted * luck * (reward - predicted)).T]
        )
        total, variance = by_unit.sum(1), np.square(by_unit).sum(1).clip(min=1e-100)
        strength = (counted * luck * predicted * (above - (counted * above).sum(0) / shown)).sum(0)
        # Where the log shows little, the slope lies between that of readers who never stop and of those who always do.
        reading = (counted * (sum_above(np.abs(reward)) == 0)).sum(0) / shown
        size = np.abs(reward).sum() / max(np.count_nonzero(reward), 1) or 1
        prior = 1 / (2 * size * reading.clip(min=_LEAST_STILL_READING))
        precision = strength**2 / variance + 1 / prior**2
        is_shown = bool(abs(total.sum()) > _STANDARD_ERRORS * np.linalg.norm(by_unit.sum(0)))
        return cls((total * strength / variance - 1 / prior) / precision, precision**-0.5, is_shown)

    def factors(self, earned: Floats, logged_above: Floats) -> tuple[Floats, Floats]:
        """[K] each: what to multiply a policy's independent estimates by, and the standard error of that.

        It seems to have `earned` [K] for each item, in logged slates that earned `logged_above` [K] higher up.
        """
        factor, shift = np.ones(len(earned)), np.zeros(len(earned))
        for place in range(1, len(earned)):
            shift[place] = factor[:place] @ earned[:place] - logged_above[place]
            factor[place] = max(1 + self.slope[place] * shift[place], 0)
        return factor, self.error * np.abs(shift)


def overshoot(gain: Floats, room: Floats, length: Integers) -> Floats:
    """[N]: by how much a sum over places overrates a slate whose reward is earned at most once.

    By that sum it would `gain` [N] on a random slate, which leaves `room` [N] below the highest reward.
    """
    share = np.divide(gain, room, out=np.zeros_like(gain), where=room > 0).clip(-1, length)
    return np.asarray(room * ((1 - share / length) ** length - 1 + share))


def sum_above(values: Floats) -> Floats:
    """Along the last axis."""
    return np.cumsum(values, -1) - values

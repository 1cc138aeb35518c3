"""What each logged decision or episode earned, under whom, and how much of that is still unknown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from assay.core.arrays import Flags, Floats, Integers, Rows
from assay.data.dataset import RewardFigures
from assay.data.episodes import Episodes
from assay.evaluation.diagnostics.overlap import LEAST_UNITS
from assay.evaluation.uncertainty.error_terms import ErrorTerms, rare_deviations
from assay.evaluation.uncertainty.intervals import Uncertain

OTHER, SERVED, HELD_BACK = range(3)
"""The arms. `OTHER` is whatever decided before the version, or beside it."""
_MOST_TO_COME = 0.01
"""Of the discount's weight in episodes that count, the share that may lie in steps still to be taken."""
_MOST_UNSEEN = 0.25
"""Beyond this share, the returns so far say too little of those to come."""
_NEARLY_ALL = 0.995
_MOST_CENSORING_WEIGHT = 10


@dataclass(frozen=True)
class Allocation:
    """[N] each: when a decision was made, in seconds, by which arm, and with what chance of being held back."""

    time: Floats
    arm: Integers
    share: Floats


@dataclass(frozen=True, kw_only=True)
class Returns:
    """[E] each: single decisions or, under a discount, episodes. `joined` puts them in the order of time."""

    time: Floats
    arm: Integers
    share: Floats
    weight: Floats
    """The sample weight over the arm's chance, so that a share which changed with the season favours no arm."""
    unit: Integers
    value: Floats
    steps: Floats
    """The sum of its squared discounts, which is the variance of `value` if rewards are independent with variance 1."""
    unseen: Floats
    """The discount's weight on a future that `value` lacks: 0 for a single decision, or an episode that has ended."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Rows | Flags) -> Self:
        at = np.flatnonzero(rows) if isinstance(rows, np.ndarray) and rows.dtype == bool else rows  # which is quicker
        return type(self)(**{name: values[at] for name, values in vars(self).items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Of parts that have no unit in common."""
        firsts = np.cumsum([0, *(part.unit.max(initial=-1) + 1 for part in parts[:-1])])
        parts = [replace(part, unit=part.unit + first) for part, first in zip(parts, firsts, strict=True)]
        whole = cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})
        return whole[np.argsort(whole.time, kind="stable")]

    def since(self, time: float) -> Self:
        return self[slice(int(np.searchsorted(self.time, time)), None)]

    def of(self, arm: int) -> Self:
        return self[self.arm == arm]

    @property
    def units(self) -> int:
        return int(np.count_nonzero(np.bincount(self.unit)))

    @property
    def has_mean(self) -> bool:
        return self.units >= LEAST_UNITS and self.average(self.unseen) <= _MOST_UNSEEN

    def average(self, values: Floats) -> float:
        return float(self.weight @ values / self.weight.sum())

    def mean(self, known: RewardFigures, units: int = 0) -> Uncertain:
        """Hájek's estimator, with errors by unit. Two means with the same count of `units` can be subtracted.

        A sample that has missed the rare large rewards has a low mean and, misleadingly, a low variance too. So the
        variance is at least that of the `known` rewards. An unseen future is taken to be like the past, and may
        be as bad or as good as any return.
        """
        value, share = self.average(self.value), self.weight / self.weight.sum()
        errors = np.bincount(self.unit, share * (self.value - value), units).astype(float)
        own, least = errors[np.bincount(self.unit, minlength=units) > 0], known.deviation**2 * share**2 @ self.steps
        tails = rare_deviations(own, len(own))
        beyond = 1 / (1 - self.average(self.unseen)) - 1
        low, high = min(self.value.min(), known.low, 0), max(self.value.max(), known.high, 0)
        terms = ErrorTerms(
            model_error=math.sqrt(max(least - errors @ errors, 0)),
            rare_event=(tails - tails[::-1]).clip(min=0),  # only a skew misleads, and the floor does the rest
            bias_bounds={"unseen_states": beyond * np.array([value - low, high - value])},
        )
        return Uncertain(value * (1 + beyond), errors, terms)


def of_decisions(episodes: Episodes, assigned: Allocation) -> Returns:
    count, rows = len(episodes), np.arange(len(episodes))
    return _of_rows(episodes, assigned, rows, episodes.reward, np.ones(count), np.zeros(count))


def of_episodes(
    episodes: Episodes, assigned: Allocation, gamma: float, present: float, *, ends_are_logged: bool
) -> tuple[Returns, float]:
    """The episodes that are old enough to count, by the arm of their first decision, and how long most take.

    Those that end first are no fair sample, and a policy that invests looks bad until its episodes are over. So only
    whole cohorts count: all that began before some time. Unless `ends_are_logged`, an episode's last row so far passes
    for its end, and is believed only once the episode has been quiet for longer than nearly all pauses between steps.
    """
    first, episode, discount = episodes.first_row, episodes.episode, episodes.discounts(gamma)
    last, time = np.append(first[1:], len(episodes)) - 1, assigned.time
    pauses = np.diff(time)[np.diff(episode) == 0]
    may_go_on = ~episodes.terminal[last] if ends_are_logged else np.ones(episodes.count, bool)
    is_running = may_go_on & (present - time[last] <= (np.quantile(pauses, _NEARLY_ALL) if len(pauses) else math.inf))
    after = discount * gamma**episodes.elapsed  # [N]: the weight of all that follows a row
    to_come = after[last] * is_running

    # The last cohort is the one after which more than the allowed share is to come, summed over any stretch of them.
    starts, cohort = np.unique(time[first], return_inverse=True)
    excess = np.cumsum(np.bincount(cohort, (to_come - _MOST_TO_COME) * episodes.is_start))
    counts = episodes.is_start & (cohort <= np.argmin(excess)) & (excess.min() < 0)
    # Running episodes may be missing from the rows altogether, since they wait for their outcomes.
    lasted = np.maximum.reduceat(np.where(discount > _MOST_TO_COME, time, -math.inf), first) - time[first]
    duration = float(np.quantile(lasted[counts], _NEARLY_ALL)) if counts.any() else 0.0
    counts &= starts[cohort] <= present - duration

    value, unseen = np.zeros(episodes.count), to_come.copy()
    goes_on, is_cut = np.ones(len(episodes), bool), np.zeros(len(episodes), bool)
    goes_on[last], is_cut[last] = False, ~episodes.terminal[last] & ~is_running
    for arm in np.unique(assigned.arm[first[counts]]):
        own = counts & (assigned.arm[first] == arm)
        rows = np.flatnonzero(own[episode])
        now, then = _censoring_weights(episodes.step[rows], goes_on[rows], is_cut[rows])
        value += np.bincount(episode[rows], now * discount[rows] * episodes.reward[rows], episodes.count)
        unseen[own] += max(after[rows] @ (now * is_cut[rows] - (then - now) * goes_on[rows]), 0) / own.sum()
    steps = np.bincount(episode, discount**2)
    return _of_rows(episodes, assigned, first[counts], value[counts], steps[counts], unseen[counts]), duration


def _censoring_weights(step: Integers, goes_on: Flags, is_cut: Flags) -> tuple[Floats, Floats]:
    """Of each row, and of the one after it: episodes that go on stand for those that the log cut off at that step.

    These are inverse probability of censoring weights (Robins and Rotnitzky, 1992), capped.
    """
    kept, cut = np.bincount(step, goes_on), np.bincount(step, is_cut)
    followed = np.cumprod(np.append(1, 1 - cut / np.maximum(kept + cut, 1)))
    weights = 1 / np.maximum(followed, 1 / _MOST_CENSORING_WEIGHT)
    return weights[step], weights[step + 1]


def _of_rows(
    episodes: Episodes, assigned: Allocation, rows: Integers, value: Floats, steps: Floats, unseen: Floats
) -> Returns:
    arm, share, episode = assigned.arm[rows], assigned.share[rows], episodes.episode[rows]
    chance = np.where(arm == HELD_BACK, share, 1 - share)
    weight = 1.0 if episodes.sample_weight is None else episodes.sample_weight[episode]
    return Returns(
        time=assigned.time[rows],
        arm=arm,
        share=share,
        weight=weight / np.where(chance > 0, chance, 1),
        unit=episodes.unit[episode],
        value=value,
        steps=steps,
        unseen=unseen,
    )

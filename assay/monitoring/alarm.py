"""An alarm that may be looked at as often as one likes, and keeps no state.

Each day starts a confidence sequence for the version's lift from that day on, and the alarm is that one lies below 0
(Lorden, 1971; Shekhar and Ramdas, 2024). So healthy weeks don't hide a collapse. A sequence holds at all times at once,
and the days' errors sum to `ERROR` over a version's whole life, however their rows overlap or depend on one another.
The sequences are asymptotic: Robbins's normal mixture, one-sided, as in Waudby-Smith et al. (2024), "Time-uniform
central limit theory and asymptotic confidence sequences".
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from assay.core.results.evaluation import Interval
from assay.data.dataset import RewardFigures
from assay.evaluation.uncertainty.intervals import Uncertain
from assay.monitoring.returns import HELD_BACK, SERVED, Returns

HOUR, DAY, WEEK = 3600, 86_400, 604_800
ERROR = 0.025
"""Without a holdback, the lower end of the logger's 95% interval may be wrong as often again."""
_HALF_SPENT_DAYS = 90
_EFFECT = 0.2
"""The scale of the mixture, in a unit's standard deviations. It bears on the delay alone, and little."""
_FARTHEST = 8
"""In standard errors: the confidence of a wider boundary rounds to 1."""


@dataclass(frozen=True)
class Shortfall:
    since: float
    lift: Interval
    """As the confidence sequence has it."""
    count: int
    """Of the version's own decisions or episodes."""


@dataclass(frozen=True, kw_only=True)
class Alarm:
    known: RewardFigures
    """Of the log that the version was published on."""
    origin: float
    """A fixed time near its publication, from which days are counted."""
    logger: Interval | None = None
    """The value to keep above. None stands for the holdback's."""

    def shortfall(self, returns: Returns) -> Shortfall | None:
        """The surest stretch of harm that reaches to the last of `returns`, if there is any."""
        arms = self._arms(returns)
        if not len(times := arms[0].time):
            return None
        first, last, origin = (int(time // DAY) for time in (times[0], times[-1], self.origin))
        found = []
        for day in range(first, last + 1):
            # Leaving out starts costs no validity, and a long stretch gains little from a day more or less.
            if day == first or last - day <= 7 or (day - origin) % 7 == 0:
                recent = [arm.since(day * DAY) for arm in arms]
                found.append(self._shortfall(recent, returns, ERROR * _error_share(abs(day - origin))))
        return min(filter(None, found), key=lambda each: each.lift.upper, default=None)

    def lift(self, returns: Returns) -> Uncertain | None:
        """Over the holdback or the logger's estimate. None where an arm has no mean."""
        return self._lift(self._arms(returns))

    def _arms(self, returns: Returns) -> list[Returns]:
        if self.logger:
            return [returns.of(SERVED)]
        is_split = (returns.share > 0) & (returns.share < 1)
        return [returns[is_split & (returns.arm == arm)] for arm in (SERVED, HELD_BACK)]

    def _lift(self, arms: list[Returns]) -> Uncertain | None:
        if not all(arm.has_mean for arm in arms):
            return None
        units = max(arm.unit.max() for arm in arms) + 1
        served, *held_back = (arm.mean(self.known, units) for arm in arms)
        return replace(served, value=served.value - self.logger.value) if self.logger else served - held_back[0]

    def _shortfall(self, arms: list[Returns], whole: Returns, error: float) -> Shortfall | None:
        served = arms[0]
        if not all(map(len, arms)):
            return None
        bar = self.logger.lower if self.logger else arms[1].average(arms[1].value)
        least_error = self.known.deviation / math.sqrt(min(map(len, arms)))
        if served.average(served.value) >= bar - 3 * least_error or (lift := self._lift(arms)) is None:
            return None  # no boundary is that near
        if (boundary := _boundary(_EFFECT**2 * min(arm.units for arm in arms), error)) > _FARTHEST:
            return None
        interval = lift.interval(2 * float(ndtr(boundary)) - 1)
        if self.logger:
            reach = self.logger.value - self.logger.lower - min(_season(whole, served), 0)
            interval = Interval(interval.value, interval.lower - reach, interval.upper + reach)
        return Shortfall(served.time[0], interval, len(served)) if interval.upper < 0 else None


def _error_share(day: int) -> float:
    """From day 0 on, these sum to 1."""
    return _HALF_SPENT_DAYS / ((_HALF_SPENT_DAYS + day) * (_HALF_SPENT_DAYS + day + 1))


def _boundary(information: float, error: float) -> float:
    """In standard errors. `information` is the mixture's variance over the estimate's."""
    squared = 2 * (1 + 1 / information) * math.log(1 + math.sqrt(1 + information) / (2 * error))
    return math.sqrt(squared)


def _season(returns: Returns, served: Returns) -> float:
    """How far above their mean earlier returns lay at these hours of the week. A weekend is no collapse.

    Only whole weeks have the right mean: those before `served` or, where there is none, the first that there is.
    """
    end = max(served.time[0], (first := returns.time[0]) + WEEK)
    earlier = returns[(returns.time < end) & (returns.time >= end - max((end - first) // WEEK, 1) * WEEK)]
    if returns.time[-1] < end - DAY or not len(earlier):
        return 0.0
    hour, own_hour = ((each.time % WEEK // HOUR).astype(int) for each in (earlier, served))
    excess = np.bincount(hour, earlier.weight * (earlier.value - earlier.average(earlier.value)), WEEK // HOUR)
    weight = np.bincount(hour, earlier.weight, WEEK // HOUR)
    return served.average(np.divide(excess, weight, out=np.zeros_like(excess), where=weight > 0)[own_hour])

"""Equal bins of time that end at the last decision, and the cycles of days and weeks among them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.data.engines import sql

HOUR, DAY, WEEK = 3_600, 86_400, 604_800
_MOST_BINS = 400
_EARLIER_BINS = {DAY: 56, HOUR: 15 * 24}
"""Before the window, so that a feed which collapsed before it shows too. They hold each weekday at least twice."""
_FIRST_SATURDAY = 2 * DAY
_ZONES = 8 * HOUR
"""How far from UTC's a weekend may lie."""
_UNSEEN = 0.1
"""The share of the usual rate that a night or a weekend is counted on for, while the log holds no other."""


@dataclass(frozen=True)
class Bins:
    end: float
    width: float
    count: int

    @classmethod
    def over(cls, first: float, start: float, end: float) -> Self:
        """The log goes from `first` to `end`, and the window from `start`. Whole days even out the time of day."""
        span = end - start
        if span >= 3 * DAY:
            width: float = DAY if span <= _MOST_BINS * DAY else WEEK * math.ceil(span / WEEK / _MOST_BINS)
        else:
            width = HOUR if span >= 6 * HOUR else max(span / 24, 1e-3)
        reach = min(end - first, span + width * _EARLIER_BINS.get(int(width), 96))
        return cls(end, width, max(round(reach / width), 1))

    @property
    def starts(self) -> Floats:
        return np.asarray(self.end - self.width * np.arange(self.count, 0, -1), dtype=np.float64)

    def number(self, time: str) -> str:
        """SQL. The first bin takes what is left over before it."""
        back = f"floor(({sql.number(self.end)} - {time}) / {sql.number(self.width)})"
        return f"greatest({self.count - 1} - {back}, 0)"

    def cycles(self) -> Iterator[tuple[Integers, Floats]]:
        """[B] each: a bin's place in the cycle, and what it is counted on for where no other bin has that place."""
        numbers = np.arange(self.count)
        if self.width == HOUR:
            yield numbers % 24, np.full(self.count, _UNSEEN)
        if self.width in (HOUR, DAY):
            since_friday = (self.starts + self.width / 2 - _FIRST_SATURDAY + _ZONES) % WEEK
            yield numbers % int(WEEK // self.width), np.where(since_friday < 2 * (DAY + _ZONES), _UNSEEN, 1.0)

"""Finds the stretch of B bins of time in which outcomes fell to a small part of their earlier rate.

It is a scan statistic (Kulldorff, 1997) with a Bonferroni bound. The null hypothesis is not that the rate stayed, but
that it kept at least a share `floor`, so that no amount of traffic makes an ordinary change significant.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betainc

from assay.core.arrays import Flags, Floats, Integers

_SILENT = 0.03
"""Of the outcomes that were due. So few need only be unlikely at nearly the earlier rate."""
_NEARLY = 0.8
_CONFIRMING = 0.001
"""The level at which weighted rates must show some fall, where only the plain ones show a collapse."""


@dataclass(frozen=True)
class Rates:
    """[B, S] each, for S strata that have a rate of their own."""

    hits: Floats
    exposure: Floats
    closed_hits: Floats
    closed_exposure: Floats
    """Only closed decisions give a rate to expect: the exposure of those that wait is a lower bound."""

    def reversed(self) -> "Rates":
        return Rates(*(values[::-1] for values in vars(self).values()))


@dataclass(frozen=True)
class _Counts:
    """[B, L] each, for L stretches from each bin: the hits that came, and those due at the rates before that bin."""

    came: Floats
    due: Floats
    size: Floats
    """Of the negative binomial. The earlier rates are estimates, and vary from bin to bin."""

    @classmethod
    def of(cls, rates: Rates, season: Floats, stops: Integers) -> Self:
        hits, exposure, seasonal = map(
            _running, (rates.closed_hits, rates.closed_exposure, rates.exposure * season[:, None])
        )
        total = _running(rates.hits).sum(1)
        came = np.maximum(total[stops] - total[:-1, None], 0)
        growth = _ratio(seasonal[stops] - seasonal[:-1, None], exposure[:-1, None])  # [B, L, S]
        due = (growth * hits[:-1, None]).sum(2)
        variance = (growth**2 * hits[:-1, None]).sum(2) * _dispersion(rates, _ratio(hits, exposure)[:-1])[:, None]
        return cls(came, due, np.where(variance > 0, _ratio(due**2, variance), 1))

    def chance(self, kept: float) -> Floats:
        """Of so few, if the rate kept this share."""
        return np.asarray(betainc(self.size, self.came + 1, self.size / (self.size + kept * self.due)))

    def collapsed(self, floor: float, level: Floats) -> Flags:
        return np.where(self.came <= _SILENT * self.due, self.chance(_NEARLY), self.chance(floor)) < level


def find_collapse(
    plain: Rates, weighted: Rates, season: Floats, floor: float, false_alarm: float, *, to_the_end: bool = False
) -> range | None:
    """`season` [B] is the share of the usual rate that each bin can be counted on for.

    Rates that are weighted by inverse propensities stay as they are when the policy changes, and are noisy. So a
    collapse counts where they show it. One in the plain rates alone counts if they bear it out, or if nothing comes
    any more.
    """
    count = len(season)
    starts = np.arange(count)[:, None]
    stops = np.full((count, 1), count) if to_the_end else np.minimum(starts + _lengths(count), count)  # [B, L]
    level = false_alarm / 4 / np.where(stops == count, count, stops.size)  # half goes to stretches that go on
    counts, weights = _Counts.of(plain, season, stops), _Counts.of(weighted, season, stops)
    has_stopped = (stops == count) & (counts.came == 0)
    is_plain = counts.collapsed(floor, level) & (has_stopped | (weights.chance(1.0) < _CONFIRMING))
    is_weighted = weights.collapsed(floor, level)
    # The weighted test needs no earlier rows of the same policy, so where both speak, it sees the whole stretch.
    found, seen = (is_weighted, weights) if is_weighted.any() else (is_plain, counts)
    if not found.any():
        return None
    shortfall = np.where(found, (1 + floor) / 2 * seen.due - seen.came, -np.inf)
    start, length = np.unravel_index(shortfall.argmax(), shortfall.shape)
    return range(start, stops[start, length])


def _lengths(count: int) -> Integers:
    """Each short one, and then steps of a tenth."""
    return np.unique(np.ceil(1.1 ** np.arange(np.log(count) / np.log(1.1) + 1))).astype(np.int64)


def _dispersion(rates: Rates, earlier: Floats) -> Floats:
    """[B]: Pearson's statistic over the bins before each, by degree of freedom, and at least 1."""
    fitted = earlier @ rates.closed_exposure.T  # [B, B]
    counts = np.tril(fitted > 0, -1)
    squares = np.where(counts, (rates.closed_hits.sum(1) - fitted) ** 2 / np.maximum(fitted, 1), 0)
    return np.asarray(np.maximum(squares.sum(1) / np.maximum(counts.sum(1) - 1, 1), 1))


def _running(values: Floats) -> Floats:
    """[B + 1, S]: the sums before each bin."""
    return np.vstack([np.zeros(values.shape[1]), values.cumsum(0)])


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.where(below > 0, above, 0) / np.where(below > 0, below, 1)

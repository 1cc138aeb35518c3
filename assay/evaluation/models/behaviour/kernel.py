"""The density of a policy of continuous actions, widened by a Gaussian kernel where its own noise is too narrow."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from assay.core.arrays import Floats, Rows

_NO_NOISE = 1e-9
"""Of the bandwidth."""


@dataclass(frozen=True)
class Kernel:
    """In N states, with the box of actions that the logger tried in each. Arrays are [N, D] unless they say otherwise.

    A policy is a `mean` and the `spread` of its Gaussian noise. Where that is at least the bandwidth, its density
    within the box is exact.
    """

    low: Floats
    high: Floats
    lowest: Floats
    """With `highest`: how far the policy may go and count as in the box. Infinite where draws are clipped to it."""
    highest: Floats
    bandwidth: Floats
    """[D]"""

    def take(self, rows: Rows) -> "Kernel":
        return replace(
            self, low=self.low[rows], high=self.high[rows], lowest=self.lowest[rows], highest=self.highest[rows]
        )

    def inside(self, mean: Floats, spread: Floats) -> Floats:
        """[N]: the policy's chance of an action in the box."""
        below, above = self._beyond(mean, spread)
        return np.asarray((1 - below - above).prod(1))

    def density(self, action: Floats, mean: Floats, spread: Floats, widening: float = 1.0) -> Floats:
        """[N], whose integral over the box is `inside`. All that is smoothed is smoothed `widening` times as far."""
        width, edge = self._widths(spread, widening)
        below, above = self._beyond(mean, spread)
        tails = ndtr((self.low - mean) / width), ndtr((mean - self.high) / width)
        # What was clipped to an edge, or only the kernel put beyond it, is spread inward from there.
        at_low, at_high = (tails[0] - below).clip(min=0), (tails[1] - above).clip(min=0)
        at_edges = at_low * _gaussian(action - self.low, edge) + at_high * _gaussian(action - self.high, edge)
        density = _gaussian(action - mean, width) + at_edges / (ndtr((self.high - self.low) / edge) - 0.5 + 1e-12)
        total = (1 - sum(tails) + at_low + at_high).clip(min=1e-12)
        in_box = (self.low <= action) & (action <= self.high)
        return np.asarray((in_box * density * (1 - below - above) / total).prod(1))

    def draw(self, mean: Floats, spread: Floats, noise: Floats, widening: float) -> Floats:
        """From that density, by standard normal `noise` [2, N, D]. A draw of the policy's own beyond the box stays."""
        width, edge = self._widths(spread, widening)
        own, smoothed, inward = mean + spread * noise[0], mean + width * noise[0], edge * np.abs(noise[1])
        smoothed = np.select(
            [smoothed < self.low, smoothed > self.high], [self.low + inward, self.high - inward], smoothed
        )
        is_inside = ((self.lowest <= own) & (own <= self.highest)).all(1, keepdims=True)
        return np.where(is_inside, smoothed.clip(self.low, self.high), own)

    def _widths(self, spread: Floats, widening: float) -> tuple[Floats, Floats]:
        """Of the smoothed noise, and of what is spread inward from an edge."""
        return spread + widening * (self.bandwidth - spread).clip(min=0), widening * self.bandwidth

    def _beyond(self, mean: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The policy's own chances of an action below and above the box."""
        spread = np.maximum(spread, _NO_NOISE * self.bandwidth)
        return ndtr((self.lowest - mean) / spread), ndtr((mean - self.highest) / spread)


def _gaussian(apart: Floats, spread: Floats) -> Floats:
    return np.asarray(np.exp(-np.square(apart / spread) / 2) / (spread * np.sqrt(2 * np.pi)))

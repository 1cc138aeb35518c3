"""Whether the end of the log shows a policy to be harmful that the whole shows to be better.

A row's advantage is the difference of two policies' importance ratios, times the return that followed. For single
decisions its mean is the lift; over episodes it is the lift's first-order term (Kakade and Langford, 2002). All three
splits count: the training rows can only flatter the policy.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from assay.audit.log import written_time
from assay.core.wording import figure
from assay.evaluation.sample import Sample
from assay.evaluation.scans import sum_to_come
from assay.features.states import Flags, Floats

_LATEST_SHARES = (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
_LEAST_UNITS = 30
_FALSE_ALARM = 0.01


@dataclass(frozen=True)
class Reversal:
    since: str
    rows: int
    lift: float
    earlier_lift: float

    @property
    def message(self) -> str:
        return (
            f"But the world has changed: in the latest {self.rows:,} rows, since {self.since}, the policy does harm. "
            f"The lift is about {figure(self.lift)} there, and was {figure(self.earlier_lift)} before. "
            "Train on the recent rows alone, with row_filter or a shorter window."
        )


def find_reversal(sample: Sample, time: NDArray[Any], ratio: Floats, least: float) -> Reversal | None:
    """The stretch that lies most clearly below both `least` and the rows before it. `ratio` [N] is the difference."""
    episodes, ripe = sample.episodes, _ripe(sample, time)
    future = sum_to_come(episodes.reward, episodes.episode, sample.gamma * bool(sample.memory))
    unit, ordered = episodes.unit[episodes.episode], np.sort(time[ripe])

    def lift(rows: Flags) -> tuple[float, float]:
        if len(np.unique(unit[rows])) < _LEAST_UNITS:
            return 0.0, np.inf
        terms = sample.decisions * ratio[rows] * (future[rows] - future[rows].mean())
        return float(terms.mean()), float(np.linalg.norm(np.bincount(unit[rows], terms - terms.mean())) / len(terms))

    found, score = None, -ndtri(_FALSE_ALARM / len(_LATEST_SHARES))
    for share in _LATEST_SHARES if len(ordered) else ():
        since = ordered[int((1 - share) * len(ordered))]
        (late, error), (early, early_error) = lift(ripe & (time >= since)), lift(ripe & (time < since))
        if error > 0 and (clear := min((least - late) / error, (early - late) / np.hypot(error, early_error))) > score:
            found, score = Reversal(written_time(since), int((ripe & (time >= since)).sum()), late, early), clear
    return found


def _ripe(sample: Sample, time: NDArray[Any]) -> Flags:
    """[N]: rows that the log outlasts by the horizon. In later ones, an action that pays late looks like a loss."""
    known = ~np.isnan(time)
    steps = np.diff(time)[(sample.episodes.step[1:] > 0) & known[1:] & known[:-1]]
    if sample.memory is None or not len(steps):
        return np.asarray(known)
    horizon = min(1 / (1 - sample.gamma), sample.episodes.step.max())
    return np.asarray(time <= time[known].max() - np.median(steps) * horizon)

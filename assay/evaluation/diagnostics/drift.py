"""Whether the log shows a change, after which it no longer shows what the whole does.

A row's advantage is the difference of two policies' importance ratios, times the return that followed. For single
decisions its mean is the lift; over episodes it is the lift's first-order term (Kakade and Langford, 2002). All three
splits count: the training rows can only flatter the policy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from assay.audit.log import written_time
from assay.core.arrays import Flags, Floats
from assay.core.wording import figure
from assay.data.episodes import Episodes
from assay.evaluation.samples.scans import sum_to_come

if TYPE_CHECKING:
    from assay.evaluation.samples.sample import Sample

_LATEST_SHARES = (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
_LEAST_UNITS = 30
_FALSE_ALARM = 0.01
_NEARER = 0.8


@dataclass(frozen=True, kw_only=True)
class Claim:
    """What a validator has found of the whole log."""

    limit: float
    at_most: bool = False
    of_level: bool = False
    """The limit is on the policy's own value. Otherwise it is on the lift."""
    metric: Callable[[Episodes], Floats] | None = None
    """Gives its values [N], if it is not the reward."""
    per_decision: bool = False


def find_drift(sample: "Sample", time: NDArray[Any], ratio: Floats, claim: Claim) -> str | None:
    """A message on the stretch that is most clearly worse than the rows before it, unless it keeps the limit itself.

    `ratio` [N] is the policy's importance ratio less the baseline's.
    """
    episodes, mature, sign = sample.episodes, _mature(sample, time), -1 if claim.at_most else 1
    values = claim.metric(episodes) if claim.metric else episodes.reward
    future = sum_to_come(values, episodes.episode, sample.gamma * bool(sample.memory))
    unit, ordered = episodes.unit[episodes.episode], np.sort(time[mature])

    def estimate(rows: Flags) -> tuple[float, float]:
        if len(np.unique(unit[rows])) < _LEAST_UNITS:
            return 0.0, np.inf
        share = sample.weight[rows] / sample.weight[rows].sum()
        terms = ratio[rows] * (future[rows] - share @ future[rows]) + claim.of_level * values[rows]
        terms *= 1 if claim.per_decision else sample.decisions
        return float(share @ terms), float(np.linalg.norm(np.bincount(unit[rows], share * (terms - share @ terms))))

    least_score = -ndtri(_FALSE_ALARM / len(_LATEST_SHARES))
    found, score = None, least_score
    for share in _LATEST_SHARES if len(ordered) else ():
        since = ordered[int((1 - share) * len(ordered))]
        latest = mature & (time >= since)
        (late, error), (early, early_error) = estimate(latest), estimate(mature & ~latest)
        if not 0 < np.hypot(error, early_error) < np.inf:
            continue
        fall, room = sign * (early - late) / np.hypot(error, early_error), sign * (late - claim.limit)
        # A lift also shrinks as the logger comes nearer to the policy. Then only proven harm counts.
        now, before = (np.average(np.abs(ratio), weights=sample.weight * rows) for rows in (latest, mature & ~latest))
        is_nearer = now < _NEARER * before
        if fall > score and room < (-least_score if is_nearer and not claim.of_level else ndtri(0.975)) * error:
            score = fall
            found = (
                f"But the world has changed: the latest {latest.sum():,} rows, since {written_time(since)}, don't show "
                f"that. There {'it' if claim.metric else 'the lift'} is about {figure(late)}, and before it was "
                f"{figure(early)}. Train on the recent rows alone, with row_filter or a shorter window."
            )
    return found


def _mature(sample: "Sample", time: NDArray[Any]) -> Flags:
    """[N]: rows that the log outlasts by the horizon. In later ones, an action that pays late looks like a loss."""
    known = ~np.isnan(time)
    steps = np.diff(time)[(sample.episodes.step[1:] > 0) & known[1:] & known[:-1]]
    if sample.memory is None or not len(steps):
        return np.asarray(known)
    horizon = min(1 / (1 - sample.gamma), sample.episodes.step.max())
    return np.asarray(time <= time[known].max() - np.median(steps) * horizon)

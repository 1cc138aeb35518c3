"""What a kernel's bandwidth may have done to an estimate.

The log values a policy with added noise of the bandwidth h without any model. That value is off by about c h^k: k is 2
where the reward is smooth in the action, and 1 at a kink or a bound. For any k of 1 or more, the unsmoothed value lies
between it and its Richardson extrapolation from 2 h. So the interval is the union of their two, of which the second is
the robust bias correction of Calonico, Cattaneo and Titiunik (2014). That law holds only for a small h, so while the
log can tell the two values apart, h is halved (Lepski, 1991).

To extrapolate only the reward model's errors would not do: a model blurs a kink as the kernel does, and hides it.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from assay.evaluation.estimators.doubly_robust import DoublyRobustEstimator
from assay.evaluation.uncertainty.intervals import PerEpisodeEstimate

ByName = dict[str, PerEpisodeEstimate]

WIDENINGS = (2.0, 1.0, 0.5, 0.25)
"""Of the bandwidth."""
_STANDARD_ERRORS = 3.0


def with_smoothing_error(estimates: ByName, smoothed: Iterable[ByName]) -> ByName:
    """`smoothed` are the same estimators' for the policy as each of `WIDENINGS` smooths it; none without a kernel."""
    near, far = ByName(), ByName()
    for far, near in pairwise(smoothed):
        change = near[DoublyRobustEstimator.name].mean() - far[DoublyRobustEstimator.name].mean()
        if abs(change.value) <= _STANDARD_ERRORS * change.sampling_error:
            break
    return {name: _widened(each, near[name], far[name]) if name in near else each for name, each in estimates.items()}


def _widened(estimate: PerEpisodeEstimate, near: PerEpisodeEstimate, far: PerEpisodeEstimate) -> PerEpisodeEstimate:
    if np.array_equal(near.totals, far.totals):
        return estimate
    extrapolated = replace(near, totals=2 * near.totals - far.totals)
    own, ends = estimate.mean(), (each.mean() for each in (estimate, near, extrapolated))
    smoothing = [[end.value - own.value, max(end.sampling_error**2 - own.sampling_error**2, 0)] for end in ends]
    return replace(estimate, terms=replace(estimate.terms, smoothing=np.array(smoothing)))

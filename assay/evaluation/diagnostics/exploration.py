"""Whether the logger's thin exploration is what widened a lift's interval. That of a uniform logger never is."""

import math

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.data.support import CERTAIN
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.models.nuisance import NuisanceModels
from assay.policy.policy import Policy

_NOTABLE_INFLATION = 2.0
_SELDOM = 0.1
_REMEDY = (
    "Log with more exploration: if a policy that Assay published writes the log, raise serving_options.exploration."
)


def thin_exploration(models: NuisanceModels, policy: Policy, baseline: Policy | None, overlap: Overlap) -> str | None:
    """The advice, if so. No `baseline` is the logger. `overlap` is the worse of the two policies'."""
    behaviour, judged = models.behaviour, models.samples.judged
    options = judged.states.option_counts
    if options.any():
        propensity = behaviour.propensities(judged)
        ratio = behaviour.ratios(policy, judged)[0] - (behaviour.ratios(baseline, judged)[0] if baseline else 1)
        if (
            inflation := variance_inflation(ratio * propensity, propensity, options, judged.weight)
        ) > _NOTABLE_INFLATION:
            times = f", which makes the interval about {math.sqrt(inflation):.2g} times as wide as an even split would"
            shown = "" if overlap.unsupported or overlap.is_thin else times
            return f"Where the two policies differ, the logger seldom tried the other action{shown}. {_REMEDY}"
    # Over several steps, and for continuous actions, only the estimator's own weights show how thin the log is.
    is_seldom = (models.sequential or not options.any()) and overlap.effective_rows < _SELDOM * overlap.rows
    if (overlap.unsupported or is_seldom) and behaviour.has_favourites():
        return f"The logger seldom does what the policies do. {_REMEDY} Or train a more cautious policy."
    return None


def variance_inflation(
    difference: Floats, propensity: Floats, options: Integers, weight: Floats | float = 1.0
) -> float:
    """Of a lift's importance-weighted estimate, over its variance under a uniform logger. Arrays are [N].

    Where two policies' chances of the logged action have a `difference` d, they differ as much on another action, which
    is taken to have had an even share of the remaining chance. With K options that row adds d² (1/p + (K - 1)/(1 - p)),
    against 2 K d². Unlike the weights' own squares, this shows thin exploration in a sample that holds none of it.
    """
    stake = weight * np.square(difference) * (options > 1)
    logged = stake @ (1 / propensity + (options - 1) / (1 - propensity.clip(max=CERTAIN)))
    return float(logged / (2 * stake @ options)) if stake.any() else 1.0

"""Flags, warnings and advice on a whole evaluation, in plain words."""

from assay.core.results.evaluation import Estimate, Interval
from assay.core.wording import figure, percent
from assay.evaluation.appraisal import Appraisal

ESTIMATED_PROPENSITIES = (
    "The log has no propensities, so they were estimated. "
    "Every estimate assumes that the features hold all that the logger saw."
)
UNSEEN_CAUSES = "Continuous actions are judged by models, which assume that the features hold all that the logger saw."

_LARGE_SHARE_BEYOND_LOG = 0.2
_POWER = 1.43
"""A lift this many times its margin of error is shown four times in five."""
_MOST_GROWTH = 100
_SELDOM = 0.1


def about_estimates(estimates: dict[str, Estimate]) -> list[str]:
    found = []
    if impossible := [name for name, estimate in estimates.items() if "impossible" in estimate.flags]:
        found.append(f"These estimates are impossible, being outside the rewards' range: {', '.join(impossible)}.")
    return found


def about_cut_offs(share_beyond_log: float) -> list[str]:
    if share_beyond_log < _LARGE_SHARE_BEYOND_LOG:
        return []
    return [
        f"{percent(round(share_beyond_log, 2))} of the value lies beyond the end of episodes that were cut off, and "
        "rests on fitted models. Log longer episodes, or lower gamma."
    ]


def advice(lift: Interval, appraisal: Appraisal, episodes: int) -> list[str]:
    """What would help, where the log cannot tell."""
    if not appraisal.doubts and (lift.lower > 0 or lift.upper <= 0):
        return []
    found, overlap, bounds = [], appraisal.overlap, appraisal.valuation.terms.bias_bounds
    bias = float(appraisal.valuation.terms.bias_bound[0])
    if overlap.units < overlap.least_units:
        found.append("Log more episodes: a verdict needs dozens at the very least, and usually thousands.")
    elif lift.value > bias and not appraisal.doubts:
        growth = (_POWER * (lift.value - bias - lift.lower) / (lift.value - bias)) ** 2
        found.append(
            f"If the lift is as estimated, a log about {figure(round(growth, 1))} times as large would show it: "
            f"about {float(f'{episodes * (growth - 1):.2g}'):,.0f} more episodes to judge on."
            if growth <= _MOST_GROWTH
            else f"A lift this small would need a log more than {_MOST_GROWTH} times as large."
        )
    elif lift.value <= 0 and not appraisal.doubts:
        found.append("The estimate shows no lift, so more episodes would help only by training a better policy.")
    unseen = sum(bounds[name][0] for name in ("unseen_states", "unseen_history") if name in bounds)
    if unseen > appraisal.valuation.mean().standard_error:
        found.append(
            "The policy goes on where no logged episode went. Add a feature for how often each action was used lately, "
            "and log longer runs of what the policy does."
        )
    if overlap.untried or bias > abs(lift.value) / 2 or overlap.effective_rows < _SELDOM * overlap.rows:
        found.append(
            "Log with more exploration, so that the policy's actions are tried more often, "
            "or train a more cautious policy, which stays nearer to the logger."
        )
    return found

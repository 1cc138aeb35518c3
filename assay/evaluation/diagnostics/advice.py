"""Flags, warnings and advice on a whole evaluation, in plain words."""

from collections.abc import Iterator, Mapping

import numpy as np

from assay.audit.log import time_of, written_time
from assay.core.results.evaluation import Estimate, Interval
from assay.core.wording import figure, percent
from assay.data.support import CERTAIN
from assay.evaluation.models.nuisance import NuisanceModels
from assay.evaluation.ope.base import PolicyEstimates

_LARGE_SHARE_BEYOND_LOG = 0.2
_POWER = 1.43
"""A lift this many times its margin of error is shown four times in five."""
_MOST_GROWTH = 100
_SELDOM = 0.1
_ROWS_THAT_SHOW_A_START = 30


def warnings(estimates: dict[str, Estimate], models: NuisanceModels) -> Iterator[str]:
    if impossible := [name for name, estimate in estimates.items() if "impossible" in estimate.flags]:
        yield f"These estimates are impossible, being outside the rewards' range: {', '.join(impossible)}."
    if (beyond := models.samples.judged.share_beyond_log) >= _LARGE_SHARE_BEYOND_LOG:
        yield (
            f"{percent(round(beyond, 2))} of the value lies beyond the end of episodes that were cut off, and "
            "rests on fitted models. Log longer episodes, or lower gamma."
        )
    no_confounding = "that the features hold all that the logger saw"
    if models.behaviour.estimates_propensities:
        yield f"The log has no propensities, so they were estimated. Every estimate assumes {no_confounding}."
    if models.behaviour.no_weights:
        yield f"{models.behaviour.no_weights}, by models which assume {no_confounding}."


def advice(
    lift: Interval, estimates: PolicyEstimates, models: NuisanceModels, role_columns: Mapping[str, str]
) -> list[str]:
    """What would help, where the log cannot tell."""
    if not estimates.doubts and (lift.lower > 0 or lift.upper <= 0):
        return []
    found, overlap, episodes = [], estimates.overlap, models.samples.judged.episodes.count
    bias = float(estimates.estimate.terms.bias_bound[0])
    if overlap.units < overlap.least_units:
        found.append(f"Log more {overlap.noun}s: a verdict needs dozens at the very least, and usually thousands.")
    elif lift.value > bias and not estimates.doubts:
        growth = (_POWER * (lift.value - bias - lift.lower) / (lift.value - bias)) ** 2
        found.append(
            f"If the lift is as estimated, a log about {figure(round(growth, 1))} times as large would show it: "
            f"about {float(f'{episodes * (growth - 1):.2g}'):,.0f} more {overlap.noun}s to judge on."
            if growth <= _MOST_GROWTH
            else f"A lift this small would need a log more than {_MOST_GROWTH} times as large."
        )
    elif lift.value <= 0 and not estimates.doubts:
        found.append(f"The estimate shows no lift: more {overlap.noun}s would help only by training a better policy.")
    found += causes(estimates, models, role_columns)
    is_thin = overlap.unsupported or overlap.effective_rows < _SELDOM * overlap.rows
    if is_thin and not _support_gap(estimates, models, role_columns):
        found.append(
            "Log with more exploration, so that the policy's actions are tried more often, "
            "or train a more cautious policy, which stays nearer to the logger."
        )
    return found


def causes(estimates: PolicyEstimates, models: NuisanceModels, role_columns: Mapping[str, str]) -> list[str]:
    """What the log lacks for this policy, other than rows."""
    found, bounds = [], estimates.estimate.terms.bias_bounds
    if estimates.inputs.sequential and models.logger_saw_more:
        found.append("A fit to the features misses the propensities. If the logger saw more, add features for that.")
    unseen = sum(bounds[name][0] for name in ("unseen_states", "unseen_history") if name in bounds)
    if unseen > estimates.estimate.mean().standard_error:
        found.append(
            "The policy goes on where no logged episode went. Add a feature for how often each action was used lately, "
            "and log longer runs of what the policy does."
        )
    if "carry_over" in bounds and bounds["carry_over"][0]:
        found.append(
            "What the policy does costs something at the same unit's next decision, so decisions don't stand alone. "
            "Name the unit as columns.mdp_id, add a feature for its latest action, and use a manager of episodes."
        )
    if gap := _support_gap(estimates, models, role_columns):
        found.append(gap)
    return found


def _support_gap(estimates: PolicyEstimates, models: NuisanceModels, role_columns: Mapping[str, str]) -> str | None:
    """Of rows in which the policy's actions had no chance, where the log shows which they are."""
    if not estimates.overlap.unsupported:
        return None
    return _closed_period(models, role_columns) or _certain_rows(models)


def _closed_period(models: NuisanceModels, role_columns: Mapping[str, str]) -> str | None:
    """Of a common action that the log's first rows lack."""
    episodes, schema = models.samples.everything.episodes, models.problem.schema
    if not schema.action_space.labels or (time := time_of(episodes, role_columns)) is None:
        return None
    order = np.argsort(time)
    actions, first, counts = np.unique(episodes.action[order], return_index=True, return_counts=True)
    due = first * counts / (len(order) - first)  # before its first row, at its later rate
    if due.max() < _ROWS_THAT_SHOW_A_START:
        return None
    action, since = schema.actions[actions[due.argmax()]], written_time(time[order[first[due.argmax()]]])
    return (
        f"'{action}' had no chance before {since}, so the interval allows the worst for it in the earlier rows. "
        "Keep only the rows since then, with row_filter."
    )


def _certain_rows(models: NuisanceModels) -> str | None:
    episodes = models.samples.everything.episodes
    if (propensity := models.problem.schema.action_space.logged_probability(episodes.propensity)) is None:
        return None
    certain = (propensity > CERTAIN) & (episodes.states.option_counts[: len(episodes)] > 1)
    if not 0 < certain.mean() < 1:
        return None
    return (
        f"In {percent(round(certain.mean(), 3))} of the rows the propensity is 1, so the interval allows the worst for "
        "any other action there. If the policy won't decide for such rows, as for a holdout group, leave them out "
        "with row_filter. Otherwise add the feature that marks them, and the policy will keep to their action."
    )

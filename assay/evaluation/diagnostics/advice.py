"""Flags, warnings and advice on a whole evaluation, in plain words."""

from collections.abc import Iterator, Mapping

import numpy as np

from assay.audit.log import time_of, written_time
from assay.core.results.evaluation import Estimate, Interval
from assay.core.wording import figure, percent
from assay.data.support import CERTAIN
from assay.evaluation.comparison import Comparison
from assay.evaluation.diagnostics.exploration import thin_exploration
from assay.evaluation.diagnostics.overlap import Overlap
from assay.evaluation.models.nuisance import NuisanceModels
from assay.evaluation.ope.base import PolicyEstimates
from assay.policy.policy import Policy

_LARGE_SHARE_BEYOND_LOG = 0.2
_POWER = 1.43
"""A lift this many times its margin of error is shown four times in five."""
_MOST_GROWTH = 100
_ROWS_THAT_SHOW_A_START = 30

KEEP_THE_BASELINE = (
    "Keep the baseline: nobody was found for whom another action pays. "
    "Features that tell who responds, or a larger log, might find some."
)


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
    comparison: Comparison, lift: Interval, min_lift: float, estimates: PolicyEstimates, reasons: list[str]
) -> list[str]:
    """What would help, where the log cannot tell. `reasons` are what else than rows it lacks."""
    overlap, doubts, noun = estimates.overlap, comparison.doubts, estimates.overlap.noun
    if overlap.units < overlap.least_units:
        return [f"Log more {noun}s: a verdict needs dozens at the very least, and usually thousands.", *reasons]
    if doubts:
        return (
            reasons
            or [f"Log more {noun}s, or offer fewer actions, so that more rows speak for each."] * overlap.is_thin
        )
    if lift.value <= min_lift:
        shown = "no lift" if lift.value <= 0 else f"a lift below {figure(min_lift)}"
        return [f"The estimate shows {shown}: more {noun}s would help only by training a better policy.", *reasons]
    sure = lift.value - float(comparison.difference.terms.bias_bound[0])
    if sure <= min_lift:
        return reasons
    growth = (_POWER * (sure - lift.lower) / (sure - min_lift)) ** 2
    if growth > _MOST_GROWTH:
        return [f"A lift this small would need a log more than {_MOST_GROWTH} times as large.", *reasons]
    more = float(f"{len(comparison.by_episode) * (growth - 1):.2g}")
    return [
        f"If the lift is as estimated, a log about {figure(round(growth, 1))} times as large would show it: "
        f"about {more:,.0f} more {noun}s to judge on.",
        *reasons,
    ]


def causes(estimates: PolicyEstimates, models: NuisanceModels) -> list[str]:
    """What the log lacks for this policy, other than rows and overlap."""
    found, bounds = [*estimates.causes], estimates.estimate.terms.bias_bounds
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
    return found


def thin_overlap(
    models: NuisanceModels,
    policy: Policy,
    baseline: Policy | None,
    overlaps: list[Overlap],
    role_columns: Mapping[str, str],
) -> list[str]:
    """Why few rows speak for the policy or the baseline: rows that gave an action no chance, or thin exploration."""
    if not models.behaviour.is_fitted:
        return []
    worst = max(overlaps, key=lambda overlap: (overlap.unsupported, -overlap.effective_rows))
    gap = (_closed_period(models, role_columns) or _certain_rows(models)) if worst.unsupported else None
    return [found] if (found := gap or thin_exploration(models, policy, baseline, worst)) else []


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

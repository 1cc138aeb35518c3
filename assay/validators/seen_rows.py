"""Whether a model that came from elsewhere gives away that it learned from the rows that judge it."""

import numpy as np

from assay.core.results.validation import Check
from assay.core.wording import figure
from assay.data.episodes import Episodes
from assay.policy.action_spaces.base import ActionSpace
from assay.policy.blocks import by_block
from assay.policy.policy import Policy

_STANDARD_ERRORS = 4.0


def sign_of_seen_rows(policy: Policy, episodes: Episodes, space: ActionSpace) -> Check | None:
    """A refusal, if so. None proves nothing: a model can learn rows by heart and leave the mean weight alone.

    A model that never saw a row can't know which action was drawn there, so its importance weights average 1. They
    may fall short by the share of rows where the logger gave an action no chance, which is at most the sum of each
    action's own shortfall. One that was fitted on the rows follows, or avoids, their logged actions.
    """
    if not space.labels or episodes.propensity is None:
        return None
    states, action, weight = episodes.states.take(slice(len(episodes))), episodes.action, episodes.row_weight
    ratio = by_block(lambda rows, some: np.asarray(space.probability(policy(some), action[rows])), states)
    ratio, rows = ratio / episodes.propensity, len(episodes)
    mean = episodes.mean(ratio)
    by_unit = np.bincount(episodes.unit[episodes.episode], weight * (ratio - mean))
    # A sample that happens to be short of large ratios understates their scatter too.
    variance = np.square(by_unit).sum() / rows + max(1 - mean, 0) * (weight / episodes.propensity).max()
    drawn = np.bincount(action, weight / episodes.propensity, len(space.labels)) / rows
    shortfall = np.maximum(np.average(states.allowed, 0, weight) - drawn, 0).sum()
    if max(mean - 1, 1 - shortfall - mean) <= max(_STANDARD_ERRORS * np.sqrt(variance / rows), 0.01):
        return None
    return Check(
        "SeenRows",
        False,
        f"The model seems to have learned from the rows that judge it: it agrees with their logged actions "
        f"{figure(mean)} times as often as their propensities allow. Fit it on other rows, and judge it on these.",
    )

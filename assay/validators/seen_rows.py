"""Signs that a model from elsewhere learned from the rows that judge it. Their absence proves nothing."""

from dataclasses import replace

import numpy as np

from assay.core.arrays import Floats
from assay.core.results.evaluation import Evaluation
from assay.core.results.validation import Check
from assay.core.wording import figure, percent
from assay.data.episodes import Episodes
from assay.data.schema import LogSchema
from assay.policy.blocks import by_block
from assay.policy.policy import Policy
from assay.policy.states import States

SEEN_ROWS = "SeenRows"
_JITTER = 0.05
"""The standard deviation of a value's move, as a share of the rows in its column's order."""
_LOST_AT_BOUNDARIES = 0.15
"""The share of its gain that jitter costs a perfect policy with two sharp boundaries."""
_REPEATS = 3


class SeenRows:
    """For named actions with propensities."""

    def __init__(self, policy: Policy, episodes: Episodes, schema: LogSchema) -> None:
        self._policy, self._episodes, self._schema = policy, episodes, schema
        self._states, self._propensity = episodes.states.take(slice(len(episodes))), np.asarray(episodes.propensity)
        self._ratio = self._ratio_in(self._states)

    def by_mean_weight(self) -> Check | None:
        """A model that never saw a row can't know which action was drawn there, so its importance weights average 1.

        They may fall short by the share of rows where the logger gave an action no chance, which is at most the sum
        of each action's own shortfall. One that was fitted on the rows often follows, or avoids, their actions.
        """
        episodes, inverse = self._episodes, self._episodes.row_weight / self._propensity
        mean, variance = self._mean_and_variance(self._ratio)
        # A sample that happens to be short of large ratios understates their scatter too.
        variance += max(1 - mean, 0) * inverse.max() / len(episodes)
        drawn = np.bincount(episodes.action, inverse, len(self._schema.actions)) / len(episodes)
        shortfall = np.maximum(np.average(self._states.allowed, 0, episodes.row_weight) - drawn, 0).sum()
        if max(mean - 1, 1 - shortfall - mean) <= max(4 * np.sqrt(variance), 0.01):
            return None
        return Check(
            SEEN_ROWS,
            False,
            "The model seems to have learned from the rows that judge it: it agrees with their logged actions "
            f"{figure(mean)} times as often as their propensities allow. Fit it on other rows, and judge it on these.",
        )

    def by_jitter(self, evaluation: Evaluation) -> Check | None:
        """A heuristic. A gain from rows that were learned by heart goes when their numbers move a little.

        So does a true effect with a fine pattern. That is believed where the log's own model of the reward sees it.
        """
        states, rng, direct = self._states, np.random.default_rng(0), evaluation.estimates.get("direct_method")
        lift = evaluation.lift.value
        names = [
            name
            for name, values in states.numeric.items()
            if name in self._schema.numeric and name not in self._schema.times and _tells_rows_apart(values)
        ]
        if not names or direct is None or lift <= 0 or direct.value - evaluation.logged.value > lift / 3:
            return None

        def jittered() -> States:
            return replace(states, numeric=states.numeric | {name: _moved(states.numeric[name], rng) for name in names})

        def shuffled() -> States:
            return replace(states.take(rng.permutation(len(states))), allowed=states.allowed)

        reward = self._episodes.reward - self._episodes.mean(self._episodes.reward)
        lost, gain = (
            reward * (self._ratio - np.mean([self._ratio_in(changed()) for _ in range(_REPEATS)], 0))
            for changed in (jittered, shuffled)
        )
        excess, variance = self._mean_and_variance(lost - _LOST_AT_BOUNDARIES * gain)
        if excess <= 3 * np.sqrt(variance) or (total := self._episodes.mean(gain)) <= 0:
            return None
        share = percent(round(min(self._episodes.mean(lost) / total, 1), 2))
        return Check(
            SEEN_ROWS,
            False,
            f"The model seems to have learned the rows that judge it by heart: {share} of its gain goes when their "
            "numbers move a little, and a model of this log's rewards finds little of it. Fit it on other rows. If it "
            "never saw this log, say so with split='all', or give these rows as test_table.",
        )

    def _ratio_in(self, states: States) -> Floats:
        """[N]: the importance weights, had the rows held these states."""
        space, action = self._schema.action_space, self._episodes.action
        chance = by_block(lambda rows, some: np.asarray(space.probability(self._policy(some), action[rows])), states)
        return np.asarray(chance / self._propensity)

    def _mean_and_variance(self, terms: Floats) -> tuple[float, float]:
        episodes, mean = self._episodes, self._episodes.mean(terms)
        by_unit = np.bincount(episodes.unit[episodes.episode], episodes.row_weight * (terms - mean))
        return mean, float(np.square(by_unit).sum()) / len(episodes) ** 2


def _tells_rows_apart(values: Floats) -> bool:
    """A column of few values may be a code, whose neighbours have nothing in common."""
    return values.ndim == 1 and len(np.unique(values)) > max(len(values) / 10, 50)


def _moved(values: Floats, rng: np.random.Generator) -> Floats:
    """The same values, each now in a row that had a nearby one."""
    order, moved = np.argsort(values)[: np.count_nonzero(~np.isnan(values))], values.copy()
    moved[order] = values[order[np.argsort(rng.normal(np.arange(len(order)), _JITTER * len(order)))]]
    return moved

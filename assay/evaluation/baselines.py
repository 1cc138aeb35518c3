"""What a policy is measured against, and the constant actions that are always among those."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from assay.core.arrays import Floats, times_as_seconds
from assay.core.weights import in_proportion
from assay.data.episodes import Episodes
from assay.data.schema import LogSchema
from assay.data.support import SupportGap
from assay.policy.action_spaces.base import ActionSpace
from assay.policy.policy import Policy

GRID_POINTS = {1: 9, 2: 4, 3: 3}
"""For each of a continuous action's numbers, by how many those are. More have too many constants to search."""
AMOUNT_SEPARATOR = ", "
_GRID_ENDS = (0.05, 0.95)


@dataclass(frozen=True)
class BaselinePolicy:
    name: str
    """As it stands in a sentence. Baselines of one name are the same."""
    policy: Policy | None = None
    """None for the two below."""
    action: str | None = None
    """Of a constant action."""
    share: float = 1.0
    """Of the decisions that it makes, where it was cut down to a budget."""


LOGGER = BaselinePolicy("the logging policy")
BEST_CONSTANT = BaselinePolicy("the best constant action")


@dataclass(frozen=True)
class Goal:
    """What the verdict will ask of the log."""

    baseline: BaselinePolicy = LOGGER
    min_lift: float = 0.0
    confidence: float | None = None
    """That this attempt needs, if it is not the one at which the intervals are stated."""


def constant_baselines(episodes: Episodes, schema: LogSchema, gaps: Sequence[SupportGap]) -> dict[int, BaselinePolicy]:
    """By column of `allowed`, each named action that the logger tried. A stray one is no choice that anybody has."""
    space = schema.action_space
    stray = {name for gap in gaps if not gap.conditions for name in gap.actions}

    def always(action: int, label: str) -> BaselinePolicy:
        return BaselinePolicy(
            f"always '{label}'", lambda states: space.certain(np.full(len(states), action), states), label
        )

    tried = np.unique(episodes.action).tolist() if space.labels else []
    return {action: always(action, space.labels[action]) for action in tried if space.labels[action] not in stray}


def constant_amounts(episodes: Episodes, space: ActionSpace, own: Floats) -> dict[int, BaselinePolicy]:
    """A grid over the middle of the logged continuous actions, and the median of a policy's `own` [S, D].

    With that among them, a policy that is one amount for all can't seem better by lying between two of the grid.
    """
    action = episodes.action[in_proportion(episodes.row_weight, len(episodes))]
    ends, count = np.quantile(action, _GRID_ENDS, axis=0), GRID_POINTS[len(space.names)]
    grid = itertools.product(*np.linspace(ends[0], ends[1], count).T)
    digits = 2 - np.floor(np.log10(np.where(ends[1] > ends[0], ends[1] - ends[0], 1e-6))).astype(int)

    def always(amount: tuple[float, ...]) -> BaselinePolicy:
        texts = [f"{each:.12g}" for each in amount]
        return BaselinePolicy(
            f"always {', '.join(map(repr, texts))}",
            lambda states: space.certain(np.tile(amount, (len(states), 1)), states),
            AMOUNT_SEPARATOR.join(texts),
        )

    amounts = {tuple(map(round, map(float, each), digits.tolist())) for each in (*grid, np.median(own, 0))}
    return dict(enumerate(map(always, sorted(amounts))))


def constant_chances(episodes: Episodes, actions: Iterable[int]) -> Iterator[Floats]:
    """[N] for each constant action: its chance of the logged one, without a table of rows by actions for each."""
    states = episodes.states.take(slice(len(episodes)))
    at_random = 1 / states.option_counts
    return (np.where(states.allowed[:, action], episodes.action == action, at_random) for action in actions)


def with_columns_in_states(episodes: Episodes, names: Iterable[str]) -> Episodes:
    """For a rule that reads `columns` which are no features. Models and policy files read features alone, by name."""
    states = episodes.states
    features = {name.lower() for name in (*states.numeric, *states.categorical)}
    added = {name.lower(): name for name in names if name.lower() not in features}.values()
    # Next states that only the table's own columns gave have none. No single decision is valued in those.
    columns = {name: np.resize(times_as_seconds(episodes.columns[name]), len(states)) for name in added}
    texts = {name: values for name, values in columns.items() if values.dtype == object}
    numbers = {name: values for name, values in columns.items() if name not in texts}
    states = replace(states, numeric=states.numeric | numbers, categorical=states.categorical | texts)
    return replace(episodes, states=states)

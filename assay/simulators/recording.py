"""From simulated steps to episodes, and from episodes to a table as a team would log it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats
from assay.data.episodes import Episodes
from assay.policy.states import States
from assay.simulators.actions import SimulatedActions


class Step(NamedTuple):
    """One decision in each of S episodes. Those that are not `running` have ended, and their values mean nothing."""

    running: Flags
    states: States
    action: NDArray[Any]
    propensity: Floats | None
    reward: Floats
    ended: Flags
    metrics: dict[str, Floats]


def to_episodes(steps: list[Step]) -> Episodes:
    running = np.stack([step.running for step in steps], axis=1)  # [S, T]

    def rows(by_step: Iterable[Any]) -> NDArray[Any]:
        return np.stack(list(by_step), axis=1)[running]

    def named_rows(by_step: list[dict[str, Any]]) -> dict[str, NDArray[Any]]:
        return {name: rows(values[name] for values in by_step) for name in by_step[0]}

    first, states = steps[0], [step.states for step in steps]
    episode = np.nonzero(running)[0]
    continues = np.append(episode[1:] == episode[:-1], False)
    return Episodes(
        states=States(
            numeric=named_rows([state.numeric for state in states]),
            categorical=named_rows([state.categorical for state in states]),
            allowed=rows(state.allowed for state in states),
            candidates=None if first.states.candidates is None else rows(state.candidates for state in states),
        ),
        action=rows(step.action for step in steps),
        propensity=None if first.propensity is None else rows(step.propensity for step in steps),
        reward=rows(step.reward for step in steps),
        terminal=rows(step.ended for step in steps),
        next_state=np.where(continues, np.arange(len(episode)) + 1, -1),
        elapsed=np.ones(len(episode)),
        episode=episode,
        unit=np.arange(len(running)),
        is_start=np.ones(len(running), bool),
        columns=named_rows([step.metrics for step in steps]),
    )


def to_table(episodes: Episodes, actions: SimulatedActions, sequential: bool, id_prefix: str) -> pa.Table:
    columns: dict[str, Any] = {}
    if sequential:
        columns["mdp_id"] = np.char.add(id_prefix, episodes.episode.astype(str))
        columns["sequence_number"] = episodes.step
    columns |= episodes.states.categorical
    columns |= {name: pa.array(values, mask=np.isnan(values)) for name, values in episodes.states.numeric.items()}
    columns |= actions.columns(episodes.action, episodes.states)
    if episodes.propensity is not None:
        columns["action_probability"] = episodes.propensity
    columns["reward"] = episodes.reward
    if sequential:
        columns["terminal"] = episodes.terminal
    return pa.table(columns | episodes.columns)

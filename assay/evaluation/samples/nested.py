"""The episodes that judge a policy, and those that only help to fit models."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Floats, Integers
from assay.data.episodes import Episodes
from assay.data.slates.places import Places
from assay.evaluation.samples.sample import Sample


@dataclass(frozen=True)
class NestedSamples:
    """Each begins with the rows of the one before, and a row is always held out from the same ensemble members."""

    judged: Sample
    """It gives every estimate its rows and its interval."""
    unseen: Sample
    """With other rows that didn't train the policy. A model that is trusted without a correction learns from these."""
    everything: Sample
    """With the policy's training rows, for models whose errors can't favour the policy."""

    def with_reward(self, reward: Floats) -> "NestedSamples":
        """Another `reward` [N], which only the judged rows have."""
        judged = replace(self.judged, episodes=replace(self.judged.episodes, reward=reward))
        return NestedSamples(judged, judged, judged)


def joined(parts: list[Episodes]) -> Episodes:
    """The parts' rows in order, with the further columns that all of them have."""
    rows = sum(map(len, parts))
    next_states, first_row, first_given = [], 0, rows
    for part in parts:
        offset = np.where(part.next_state < len(part), first_row, first_given - len(part))
        next_states.append(np.where(part.next_state < 0, -1, part.next_state + offset))
        first_row, first_given = first_row + len(part), first_given + len(part.states) - len(part)
    own = [part.states.take(slice(len(part))) for part in parts]
    given = [part.states.take(slice(len(part), None)) for part in parts]
    shared = set.intersection(*(set(part.columns) for part in parts))

    def column(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(part, name) for part in parts])

    return Episodes(
        states=own[0].joined(*own[1:], *given),
        action=column("action"),
        propensity=None if parts[0].propensity is None else column("propensity"),
        reward=column("reward"),
        terminal=column("terminal"),
        next_state=np.concatenate(next_states),
        elapsed=column("elapsed"),
        episode=_renumbered([part.episode for part in parts]),
        unit=_renumbered([part.unit for part in parts]),
        is_start=column("is_start"),
        sample_weight=None if parts[0].sample_weight is None else column("sample_weight"),
        columns={name: np.concatenate([part.columns[name] for part in parts]) for name in shared},
        decision_time=None if any(part.decision_time is None for part in parts) else column("decision_time"),
        places=parts[0].places and Places.joined([part.places for part in parts if part.places]),
    )


def _renumbered(parts: list[Integers]) -> Integers:
    """Joins ids that each part counts from 0."""
    offsets = np.cumsum([0] + [ids.max() + 1 for ids in parts[:-1]])
    return np.concatenate([ids + offset for ids, offset in zip(parts, offsets, strict=True)])

"""One of a request's own candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from assay.core.arrays import Floats
from assay.data.io.segments import ColumnType
from assay.policy.ragged import Ragged
from assay.policy.states import RaggedStates, States
from assay.server.actions.base import Draw, Options, ServedActions, choose
from assay.server.messages import BadRequest, DecisionRequest
from assay.server.values import conform, type_of


@dataclass(frozen=True)
class _Candidates(Options):
    sent: list[Any]
    logged: list[Any]
    twins: list[list[int]]
    """The positions of candidates with the same numbers. A log can't tell those apart, so they are one action."""
    numbers: list[list[Any]]
    """Of each of those actions, in the version's order."""


class ServedCandidates(ServedActions):
    kind = "parametric"
    uniform_count = 2

    def options(self, request: DecisionRequest, types: Mapping[str, ColumnType]) -> Options:
        if (sent := request.candidates) is None:
            raise BadRequest("candidates", "is required: the policy chooses among candidates, by their features.")
        if request.allowed is not None:
            raise BadRequest("allowed", "is for discrete actions. Send only the candidates that may be chosen.")
        column = self.columns.action[0]
        kind = settled if isinstance(settled := types.get(column), list | dict) else type_of_candidates(sent)
        logged = [conform(each, kind, f"candidates.{place}") for place, each in enumerate(sent)]
        if None in logged:
            raise BadRequest(f"candidates.{logged.index(None)}", "is empty.")
        keys = self._keys(kind)
        twins: dict[tuple[Any, ...], list[int]] = {}
        for place, each in enumerate(logged):
            twins.setdefault(tuple(each[key] for key in keys.values()), []).append(place)
        order = [keys[name] for name in self.contract.description.actions] if self.contract else []
        numbers = [[logged[first][key] for key in order] for first, *_ in twins.values()]
        own_types = {column: kind, self.columns.allowed: [kind]}
        return _Candidates(own_types, bool(self.contract), sent, logged, list(twins.values()), numbers)

    def states(self, numeric: dict[str, Floats], categorical: dict[str, Any], options: Sequence[_Candidates]) -> States:
        offered = np.array([numbers for each in options for numbers in each.numbers], float)
        return RaggedStates(numeric, categorical, Ragged.of(offered, np.array([len(each.twins) for each in options])))

    def draw(
        self, options: _Candidates, distribution: list[float] | None, from_fallback: bool, uniforms: Sequence[float]
    ) -> Draw:
        shares = [len(places) / len(options.sent) for places in options.twins]
        chosen, by_version, by_fallback = choose(distribution, shares, from_fallback, uniforms[0])
        place = options.twins[chosen][int(uniforms[1] * len(options.twins[chosen]))]
        listed = [options.logged[place if place in places else places[0]] for places in options.twins]
        cells = {self.columns.action[0]: options.logged[place], self.columns.allowed: listed}
        answer = {"action": options.sent[place], "candidate": place}
        return Draw(cells, answer, by_version, by_fallback)

    def _keys(self, kind: ColumnType) -> dict[str, Any]:
        """The key or the position of each of a candidate's numbers, by the name that a policy has for it."""
        keys: dict[str, Any]
        if isinstance(kind, dict):
            keys = {key: key for key, entry in kind.items() if entry in ("number", "boolean")}
        else:
            keys = {str(place): place for place in range(kind[1])}
        needed = self.contract.description.actions if self.contract else []
        if not keys or not keys.keys() >= set(needed):
            raise BadRequest("candidates", f"each needs {', '.join(needed[:10]) or 'features'} as numbers.")
        return keys


def type_of_candidates(candidates: list[Any]) -> ColumnType:
    if not all(isinstance(each, dict) for each in candidates):
        if isinstance(kind := type_of(candidates[0], "candidates.0"), list):
            return kind
        raise BadRequest("candidates", "each should be a list of numbers, or an object of features by name.")
    kinds: dict[str, ColumnType] = {}
    for candidate in candidates:
        kinds |= {key: kinds.get(key) or type_of(value, f"candidates.{key}") for key, value in candidate.items()}
    if len({key.lower() for key in kinds} - {""}) < len(kinds):
        raise BadRequest("candidates", "their keys should be names that differ in more than case.")
    return {key: "text" if kind == "time" else kind or "number" for key, kind in kinds.items()}

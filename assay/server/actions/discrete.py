"""Named actions. Each row logs all that were allowed, since the version and the fallback may come to know others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from assay.core.arrays import Flags, Floats
from assay.core.errors import ConfigError, suggest
from assay.data.actions.names import cells_by_column, cells_of, joined, spelled_as_in
from assay.data.io.segments import ColumnType
from assay.features.look_alikes import look_alikes
from assay.policy.states import States
from assay.server.actions.base import Draw, Options, ServedActions, choose
from assay.server.columns import LogColumns
from assay.server.messages import BadRequest, DecisionRequest
from assay.serving.contracts.base import PolicyContract
from assay.workflow.config import RunConfig
from assay.workflow.serve_options import Fallback


@dataclass(frozen=True)
class _Allowed(Options):
    names: list[str]
    by_fallback: list[float]
    places: list[int | None]
    """Of each name among the version's actions."""
    mask: Flags


class ServedNames(ServedActions):
    kind = "discrete"
    fallback_form = "each action's share, as in {control: 0.5, offer: 0.5}, or `uniform`"
    field = "allowed"

    def __init__(self, config: RunConfig, columns: LogColumns, contract: PolicyContract | None) -> None:
        super().__init__(config, columns, contract)
        own = contract.description.actions if contract else []
        self._places = {name: place for place, name in enumerate(own)}
        self._aliases = (
            contract.description.action_aliases if contract else {}
        ) | config.input_table_spec.action_aliases
        self._shares: dict[str, float] = {}
        stated: dict[str, float] = self.fallback if isinstance(self.fallback, dict) else {}
        for written, share in stated.items():
            name = spelled_as_in(own, self._aliases.get(written, written))
            self._shares[name] = self._shares.get(name, 0) + share
        self._known = dict.fromkeys(sorted({*own, *self._shares, *config.model.named_actions}))
        if problem := next(filter(None, map(self._misshapen, self._known)), None):
            raise ConfigError(
                f"serve.fallback and the live version must fit input_table_spec.columns.action: {problem}"
            )
        self._options = lru_cache(256)(self._read)
        self._action = lru_cache(1024)(self._spelled_out)

    @staticmethod
    def takes_fallback(fallback: Fallback) -> bool:
        return not isinstance(fallback, dict) or not any(isinstance(each, tuple) for each in fallback.values())

    def options(self, request: DecisionRequest, types: Mapping[str, ColumnType]) -> Options:
        if request.candidates is not None:
            raise BadRequest("candidates", "the actions are discrete. Name those that may be taken in `allowed`.")
        return self._options(tuple(request.allowed or ()))

    def states(self, numeric: dict[str, Floats], categorical: dict[str, Any], options: Sequence[_Allowed]) -> States:
        return States(numeric, categorical, np.array([each.mask for each in options]))

    def draw(
        self, options: _Allowed, distribution: list[float] | None, from_fallback: bool, uniforms: Sequence[float]
    ) -> Draw:
        own = distribution and [0 if place is None else distribution[place] for place in options.places]
        chosen, by_version, by_fallback = choose(own, options.by_fallback, from_fallback, uniforms[0])
        cells, answer = self._action(options.names[chosen])
        return Draw({**cells, self.columns.allowed: options.names}, answer, by_version, by_fallback)

    def _read(self, allowed: tuple[str, ...]) -> _Allowed:
        names = sorted({spelled_as_in(self._known, self._aliases.get(name, name)) for name in allowed} or self._known)
        if not names:
            raise BadRequest("allowed", "is required, since neither serve.fallback nor a version names the actions.")
        unknown = [name for name in names if name not in self._known]
        if unknown and (self._shares or (self.fallback is None and unknown == names)):
            raise BadRequest("allowed", f"'{unknown[0]}' is no known action. {suggest(unknown[0], self._known)}")
        for group in look_alikes([*unknown, *self._known]) if unknown else ():  # a tick would refuse the whole log
            if not set(group) <= self._known.keys():
                raise BadRequest("allowed", f"'{group[0]}' and '{group[1]}' look like one action. Spell it one way.")
        if problem := next(filter(None, map(self._misshapen, unknown)), None):
            raise BadRequest("allowed", problem)
        shares = [self._shares.get(name, 0.0) for name in names]
        shares = shares if any(shares) else [1.0] * len(names)
        total, places = sum(shares), [self._places.get(name) for name in names]
        mask = np.zeros(len(self._places), bool)
        mask[[place for place in places if place is not None]] = True
        types = {**dict.fromkeys(self.columns.action, "text"), self.columns.allowed: ["text"]}
        return _Allowed(types, bool(mask.any()), names, [share / total for share in shares], places, mask)

    def _misshapen(self, name: str) -> str | None:
        columns = self.columns.action
        if columns[1:] and cells_of(columns, name) is None:
            return f"the action '{name}' should read like {joined(columns, ['VALUE'] * len(columns))}."
        return None

    def _spelled_out(self, name: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its cells in the log, and its fields in an answer."""
        columns = self.columns.action
        if not columns[1:]:
            return {columns[0]: name}, {"action": name}
        typed = {column: cells[0] for column, cells in cells_by_column(columns, [name, *self._known]).items()}
        return dict(zip(columns, cells_of(columns, name) or (), strict=True)), {"action": name, "columns": typed}

"""One of a request's items: named by their ids, or described in the request where there is no table of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.core.config.resources import ResourceOptions
from assay.core.errors import ConfigError
from assay.data.actions.base import MOST_ACTIONS
from assay.data.engines.duckdb_session import connect
from assay.data.io.listing import list_files, stamp
from assay.data.io.segments import ColumnType
from assay.data.items.item_table import read_items_as
from assay.data.items.source import KEY
from assay.data.schema import ItemSchema
from assay.data.spec import ItemTable
from assay.policy.action_spaces.base import ActionKind
from assay.policy.items import ItemCatalogue, ItemStates
from assay.policy.ragged import Ragged
from assay.policy.states import States
from assay.server.actions.base import Draw, Options, ServedActions, choose
from assay.server.actions.candidates import type_of_candidates
from assay.server.columns import LogColumns
from assay.server.messages import BadRequest, DecisionRequest, as_id
from assay.server.values import conform
from assay.serving.contracts.base import PolicyContract
from assay.workflow.config import RunConfig


@dataclass(frozen=True)
class Offered(Options):
    catalogue: ItemCatalogue
    rows: Integers
    """Of the catalogue, in the order of their ids, as a log's lists are read."""
    logged: list[Any]


class ServedItems(ServedActions):
    """The item table is followed as it changes, so a new item is served without a new version."""

    kind: ClassVar[ActionKind] = "items"
    needs_item_table = True
    """Otherwise, without one, any id is an item."""

    def __init__(self, config: RunConfig, columns: LogColumns, contract: PolicyContract | None) -> None:
        super().__init__(config, columns, contract)
        spec = config.input_table_spec.item_table
        self._is_bare = spec is None
        if spec is None and self.needs_item_table:
            raise ConfigError(f"The version chooses among items, so the config needs {KEY}.")
        if config.input_table_spec.columns.candidate:
            raise ConfigError("The server logs a row for each decision. Remove input_table_spec.columns.candidate.")
        own = contract.description.items if contract else None
        spec = spec or ItemTable(id=columns.action[0])
        self._spec, self._schema = spec, replace(own or ItemSchema(id="", numeric=[], categorical=[]), id=spec.id)
        self._stamps: object = None
        self._known: tuple[ItemCatalogue, dict[str, int]] | None = None
        self._own = own.stored_catalogue() if own and self._is_bare else None
        self.refresh()

    def refresh(self) -> None:
        if (table := self._spec.table_name) is None:
            return
        if (stamps := {file: stamp(file) for file in list_files(str(table))}) != self._stamps:
            with connect(ResourceOptions(), None) as session:
                catalogue = read_items_as(session, table, self._spec.file_options, self._schema).keyed.catalogue
            self._known, self._stamps = (catalogue, {name: row for row, name in enumerate(catalogue.ids)}), stamps

    def options(self, request: DecisionRequest, types: Mapping[str, ColumnType]) -> Offered:
        if request.allowed is not None and request.candidates is not None:
            raise BadRequest("allowed", "and `candidates` each give the items. Send one.")
        if self._is_bare:
            return self._of_ids(request)
        if self._known is None:
            return self._described(request.candidates, types.get(self.columns.allowed))
        (catalogue, places), field = self._known, "allowed" if request.allowed else "candidates"
        ids = request.allowed or [as_id(each, field) for each in request.candidates or ()]
        if unknown := [name for name in ids if name not in places]:
            raise BadRequest(field, f"{unknown[0]!r} is not in the item table. Add it there, with its features.")
        if not ids and len(catalogue) > MOST_ACTIONS:
            raise BadRequest(field, f"is required, since the item table has more than {MOST_ACTIONS:,} items.")
        rows = np.unique([places[name] for name in ids]) if ids else np.arange(len(catalogue))
        return Offered(self._types("text"), bool(self.contract), catalogue, rows, catalogue.ids[rows].tolist())

    def states(self, numeric: dict[str, Floats], categorical: dict[str, Any], options: Sequence[Offered]) -> States:
        each = [ItemStates({}, {}, Ragged.of(own.rows, np.array([len(own.rows)])), own.catalogue) for own in options]
        return replace(each[0].joined(*each[1:]), numeric=numeric, categorical=categorical)

    def draw(
        self, options: Offered, distribution: list[float] | None, from_fallback: bool, uniforms: Sequence[float]
    ) -> Draw:
        count = len(options.rows)
        own = distribution and distribution[:count]
        chosen, by_version, by_fallback = choose(own, [1 / count] * count, from_fallback, uniforms[0])
        name = options.catalogue.ids[options.rows[chosen]]
        cells = {self.columns.action[0]: name, self.columns.allowed: options.logged}
        answer = {"action": int(name) if options.catalogue.has_whole_ids else name}
        return Draw(cells, answer, by_version, by_fallback)

    def _types(self, of_a_candidate: ColumnType) -> dict[str, ColumnType]:
        return {self.columns.action[0]: "text", self.columns.allowed: [of_a_candidate]}

    def _of_ids(self, request: DecisionRequest) -> Offered:
        """The default is those that the version was trained with."""
        own, sent = self._own.catalogue if self._own else None, request.allowed or request.candidates
        if not (
            ids := sorted({as_id(each, "candidates") for each in sent}) if sent else own.ids.tolist() if own else []
        ):
            raise BadRequest("candidates", f"is required, since the config has no {KEY}. List the items' ids.")
        is_whole = (
            all(type(each) is int for each in request.candidates) if request.candidates else own and own.has_whole_ids
        )
        catalogue = ItemCatalogue(np.array(ids, object), {}, {}, bool(is_whole) and all(map(str.isdecimal, ids)))
        return Offered(self._types("text"), bool(self.contract), catalogue, np.arange(len(ids)), ids)

    def _described(self, sent: list[Any] | None, settled: ColumnType) -> Offered:
        schema, key = self._schema, self._spec.id
        if not sent or not all(isinstance(each, dict) and key in each for each in sent):
            raise BadRequest("candidates", f"should list objects, each with its id as '{key}' and its features.")
        named = {(name := as_id(each[key], f"candidates.{key}")): each | {key: name} for each in sent}
        if len(named) < len(sent):
            raise BadRequest("candidates", f"each needs its own '{key}'.")
        kind = settled[0] if settled and isinstance(settled[0], dict) else type_of_candidates(list(named.values()))
        self._require_features(kind)
        logged = [conform(named[name], kind, "candidates") for name in sorted(named)]
        blanks = {name: [None] * size for name, size in schema.vector_sizes.items()}
        numeric = {
            name: np.array([blanks.get(name) if each[name] is None else each[name] for each in logged], float)
            for name in schema.numeric
        }
        texts = {name: np.array([each[name] or "" for each in logged], object) for name in schema.categorical}
        is_whole = all(type(each[key]) is int for each in sent)
        catalogue = ItemCatalogue(np.array(sorted(named), object), numeric, texts, is_whole)
        return Offered(self._types(kind), bool(self.contract), catalogue, np.arange(len(logged)), logged)

    def _require_features(self, kind: dict[str, ColumnType]) -> None:
        schema = self._schema
        due: dict[str, list[ColumnType]] = {name: ["number", "boolean"] for name in schema.numeric}
        due |= {name: [["number", size]] for name, size in schema.vector_sizes.items()}
        for name, fitting in (due | {name: ["text"] for name in schema.categorical}).items():
            if kind.get(name) not in fitting:
                size = schema.vector_sizes.get(name)
                raise BadRequest("candidates", f"each needs '{name}' as {f'{size} numbers' if size else fitting[0]}.")

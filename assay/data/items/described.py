"""Items that a table describes itself: each row lists its candidates as structs or maps, with an id and features."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from assay.core.errors import ConfigError, DataError, suggest
from assay.data.columns.features import Features
from assay.data.columns.table import Column, Table
from assay.data.columns.values import Value, by_type, name_by_type
from assay.data.engines import sql
from assay.data.io import arrays
from assay.data.io.stored_rows import stored_names
from assay.data.items.item_table import schema_of
from assay.data.items.source import KEY, OFFER, Items
from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import ItemSchema
from assay.data.spec import ItemTable

MOST_DESCRIPTIONS = 10**7


@dataclass(frozen=True)
class DescribedItems(Items):
    """An item's features may change from row to row, as a price does."""

    def keys_in(self, possible: Column) -> str:
        offer = possible.item(OFFER)
        offers = f"list_filter({possible.sql}, lambda {OFFER}: {name_by_type(self.id_of(offer))} IS NOT NULL)"
        return f"list_transform({offers}, lambda {OFFER}: {_key(offer, self.schema)})"


def lists_descriptions(possible: Column | None) -> bool:
    return possible is not None and possible.is_list and possible.item(OFFER).has_entries


def find_described(table: Table, lists: Sequence[Column], spec: ItemTable, among: str) -> DescribedItems:
    """Of a log's rows where `among` holds. `lists` are its possible actions, and then any next ones."""
    if not (lists and all(map(lists_descriptions, lists))):
        raise ConfigError(
            f"{KEY} has no table_name, so the log must describe its candidates. Name a list of structs as "
            "columns.possible_actions or, where each row is a candidate, its id as columns.candidate."
        )
    possible, keys = lists[0], table.keys(lists[0])
    if spec.id not in keys:
        raise ConfigError(
            f"{KEY}.id: the candidates in '{possible.name}' have no '{spec.id}'. {suggest(spec.id, keys)}"
        )
    typed = {name: by_type(possible.item(OFFER).entry(name)) for name in _matching(spec, keys, possible)}
    for name, value in typed.items():
        if value.kind in ("list", "map", "other"):
            raise DataError(
                f"The candidates' '{name}' holds {value.column.type}, and a feature is a number, a boolean, a time, a "
                f"text or a list of numbers. Convert it, or leave it out of {KEY}.features."
            )
    features = Features(
        numeric={name: value for name, value in typed.items() if value.kind != "text"},
        categorical={name: value for name, value in typed.items() if value.kind == "text"},
        vector_sizes={name: _size(table, possible, value) for name, value in typed.items() if value.kind == "vector"},
    )
    return read_described(table, lists, replace(schema_of(spec.id, features), is_in_log=True), among)


def read_described(table: Table, lists: Sequence[Column], schema: ItemSchema, among: str = "true") -> DescribedItems:
    """By a `schema` that has settled the features' kinds."""
    queries = []
    for possible in lists:
        offer, offers = possible.item(OFFER), _offers(table, possible, among)
        columns = {"key": _key(offer, schema), **_cells(offer, schema)}
        queries.append(f"SELECT {sql.select(columns)} FROM ({offers}) AS o")
    distinct = f"SELECT DISTINCT * FROM ({' UNION ALL '.join(queries)}) AS d WHERE id IS NOT NULL"
    rows, origin = table.session.collect(f"{distinct} LIMIT {MOST_DESCRIPTIONS + 1}"), f"'{lists[0].name}'"
    if len(rows) > MOST_DESCRIPTIONS:
        raise DataError(
            f"{origin} holds more than {MOST_DESCRIPTIONS:,} different descriptions of items. Use fewer rows, or leave "
            "out the features that change with every decision."
        )
    if not len(rows):
        raise DataError(f"{origin} lists no candidate that has a '{schema.id}'. Give each its id.")
    columns = stored_names("numeric", schema.numeric)
    for name, size in schema.vector_sizes.items():
        if not np.isin(arrays.lengths(rows[columns[name]]), (0, size)).all():
            raise DataError(f"In {origin}, '{name}' doesn't always have {size} numbers. A vector has one length.")
    keyed = KeyedCatalogue.of(rows, schema, by_type(lists[0].item(OFFER).entry(schema.id)).kind == "integer")
    for name, values in keyed.catalogue.numeric.items():
        if len(ids := keyed.catalogue.ids[np.isinf(values).reshape(len(values), -1).any(1)]):
            raise DataError(f"In {origin}, '{name}' is infinite for the item {ids[0][:80]!r}. Leave such values empty.")
    return DescribedItems(schema, keyed, origin)


def _matching(spec: ItemTable, keys: list[str], possible: Column) -> list[str]:
    names = set(keys) if spec.features is None else set[str]()
    for name in spec.features or ():
        if not (found := [name] if name in keys else fnmatch.filter(keys, name)):
            lacking = f"the candidates in '{possible.name}' have no '{name}'"
            raise ConfigError(f"{KEY}.features: {lacking}. {suggest(name, keys)}")
        names.update(found)
    return sorted(names - {spec.id})


def _offers(table: Table, possible: Column, among: str = "true") -> str:
    return f"SELECT unnest({possible.sql}) AS {OFFER} FROM {table.view} WHERE {among}"


def _size(table: Table, possible: Column, vector: Value) -> int:
    longest = f"SELECT max(array_length({vector.sql})) AS size FROM ({_offers(table, possible)}) AS o"
    return int(table.session.fetch_one(longest)["size"] or 1)


def _cells(offer: Column, schema: ItemSchema) -> dict[str, str]:
    """The SQL of one candidate's id and features, under their stored names."""
    cells = {"id": name_by_type(offer.entry(schema.id))}
    for name, column in stored_names("numeric", schema.numeric).items():
        value, is_vector = by_type(offer.entry(name)), name in schema.vector_sizes
        if not (value.kind == "vector" if is_vector else value.is_number):
            due = "lists of numbers" if is_vector else "numbers"
            raise DataError(f"The candidates' '{name}' holds {value.column.type}, and the policy needs {due}.")
        cells[column] = value.sql if is_vector else value.number
    for name, column in stored_names("categorical", schema.categorical).items():
        entry = offer.entry(name)
        cells[column] = by_type(entry).sql if entry.is_text else name_by_type(entry)
    return cells


def _key(offer: Column, schema: ItemSchema) -> str:
    entries = ", ".join(f"{sql.text(name)}: {cell}" for name, cell in _cells(offer, schema).items())
    return f"CAST(hash60(CAST({{{entries}}} AS VARCHAR)) AS VARCHAR)"

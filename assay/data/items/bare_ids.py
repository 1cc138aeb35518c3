"""Items of which nothing is known but the ids that a table holds."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from assay.core.errors import ConfigError
from assay.data.columns.table import Column
from assay.data.columns.values import Values
from assay.data.items.described import lists_descriptions
from assay.data.items.source import KEY, Items
from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import ItemSchema


def logged_ids(values: Values, action: Column, lists: Sequence[Column], among: str) -> Items:
    """Those that the rows `among` chose or list."""
    if action.has_entries or any(map(lists_descriptions, lists)):
        raise ConfigError(f"The log describes its items, so name the entry that holds their id in {KEY}.id.")
    schema = ItemSchema(id=action.name, numeric=[], categorical=[], is_bare=True)
    chosen = _found(values, values.name(action, "the id of an item").sql, among)
    items = Items(schema, _catalogue(chosen, schema, values.natural(action).kind == "integer"), "the log")
    return with_listed_ids(items, values, lists, among)


def with_listed_ids(items: Items, values: Values, lists: Sequence[Column], among: str = "true") -> Items:
    """An id that is new needs no description, where no item has one."""
    known = items.keyed.catalogue
    ids = {*known.ids, *(name for each in lists for name in _found(values, f"unnest({items.ids_in(each)})", among))}
    return replace(items, keyed=_catalogue(ids, items.schema, known.has_whole_ids))


def _found(values: Values, ids: str, among: str) -> set[str]:
    query = f"SELECT DISTINCT id FROM (SELECT {ids} AS id FROM {values.table.view} WHERE {among}) AS i"
    return set(values.table.session.collect(query)["id"].drop_null().to_pylist())


def _catalogue(ids: set[str], schema: ItemSchema, were_whole: bool) -> KeyedCatalogue:
    column = pa.array(ids, pa.string())
    is_whole = were_whole and all(name.removeprefix("-").isdecimal() for name in ids)
    return KeyedCatalogue.of(pa.table({"key": column, "id": column}), schema, is_whole)

"""Where a table's items come from, and the SQL that finds them in its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import pyarrow.compute as pc

from assay.core.errors import DataError
from assay.core.wording import counted
from assay.data.columns import spellings
from assay.data.columns.row_rules import EXAMPLES
from assay.data.columns.table import Column, Table
from assay.data.columns.values import name_by_type
from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import ItemSchema
from assay.features.look_alikes import respellings

KEY = "input_table_spec.item_table"
OFFER = "offer"
"""In SQL, one of a row's candidates."""


@dataclass(frozen=True)
class Items:
    """Of an item table, whose ids a row lists."""

    schema: ItemSchema
    keyed: KeyedCatalogue
    origin: str
    """What a message calls the place that they were read from."""
    version: str | None = None
    """Of a Delta table, as in `PATH@v3`."""

    def ids_in(self, possible: Column) -> str:
        """The SQL of a row's list of ids, without any padding."""
        if possible.is_list:
            ids = f"list_transform({possible.sql}, lambda {OFFER}: {name_by_type(self.id_of(possible.item(OFFER)))})"
        elif possible.is_text:
            has_spaces = any(" " in name for name in self.keyed.catalogue.ids)
            ids = spellings.as_names(f"nullif(trim({possible.sql}), '')", spaces_separate=not has_spaces)
        else:
            raise DataError(f"'{possible.name}' holds {possible.type}. It must list ids of items, as in [a, b].")
        return f"list_filter({ids}, lambda listed: listed <> '')"

    def keys_in(self, possible: Column) -> str:
        """The SQL of the list that `KeyedCatalogue.pools` reads."""
        return self.ids_in(possible)

    def id_of(self, item: Column) -> Column:
        """An item is written as its id, or as a struct or a map that holds it."""
        return item.entry(self.schema.id) if item.has_entries else item

    def require_known(self, table: Table, ids: str, view: str, column: str, remedy: str) -> int:
        """`ids` is SQL over `view`, and may give several to a row. Says how many different ones there are."""
        found = table.session.collect(f"SELECT DISTINCT id FROM (SELECT {ids} AS id FROM {view}) AS i")["id"]
        found = found.drop_null().cast(self.keyed.keys.type)
        if unknown := found.filter(pc.invert(pc.is_in(found, self.keyed.keys))).to_pylist():
            self._refuse(sorted(unknown), column, remedy)
        return len(found)

    def _refuse(self, unknown: Sequence[str], column: str, remedy: str) -> NoReturn:
        known = self.keyed.catalogue.ids.tolist()
        unpadded = {name.lstrip("0"): name for name in known}
        alike = respellings(unknown, known) | {n: unpadded[n.lstrip("0")] for n in unknown if n.lstrip("0") in unpadded}
        if alike:
            remedy = "It has {1!r} where the table has {0!r}. Write ids alike in both.".format(*min(alike.items()))
        examples = ", ".join(repr(name[:80]) for name in unknown[:EXAMPLES])
        raise DataError(
            f"'{column}' holds {counted(len(unknown), 'id')} that {self.origin} lacks, such as {examples}. {remedy}"
        )

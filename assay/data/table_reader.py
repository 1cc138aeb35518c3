"""Any supported table as it stands, typed as in training, to be scored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import pyarrow as pa

from assay.core.config.resources import ResourceOptions
from assay.core.errors import DataError
from assay.data.actions.base import MOST_ACTIONS
from assay.data.actions.union import ACTION_COLUMNS
from assay.data.columns.agreement import check_files_agree
from assay.data.columns.features import settled_features
from assay.data.columns.row_rules import check_rows
from assay.data.columns.table import Table
from assay.data.columns.totals import total_row
from assay.data.columns.values import Values
from assay.data.engines import sql
from assay.data.engines.duckdb_session import DuckDBSession, connect
from assay.data.from_arrow import to_states
from assay.data.io.files import FileOptions
from assay.data.io.stored_rows import stored_names
from assay.data.items.bare_ids import with_listed_ids
from assay.data.items.candidate_rows import GATHERED, NO_FEATURES, CandidateRows
from assay.data.items.described import lists_descriptions, read_described
from assay.data.items.item_table import features_as, read_items_as
from assay.data.items.source import Items
from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import ItemSchema, LogSchema
from assay.policy.states import States


@contextmanager
def open_table(
    table: object, options: FileOptions | None = None, features: Sequence[str] = (), item_table: object = None
) -> Iterator["TableReader"]:
    """Open a path, a glob, or a pandas, Polars or Arrow table.

    Where it holds only `features`, a blank row is a state of which nothing is known. Elsewhere it is no row.
    """
    with connect(ResourceOptions(), None) as session:
        opened = Table(session, {0: ("the table", table)}, options or FileOptions())
        if set(opened.columns) - set(map(opened.own, features)):
            opened.leave_out_blank_rows()
        with session.unchanged(opened.view):
            yield TableReader(session, opened, item_table)


class TableReader:
    def __init__(self, session: DuckDBSession, table: Table, item_table: object = None) -> None:
        self._session, self._table, self._values = session, table, Values(table)
        self.columns, self.names = [column.name for column in table.columns], list(table.by_name)
        self.warnings = table.warnings
        self.item_table = item_table
        """A table of items, in place of those that a policy holds."""
        self.items: Items | None = None

    @cached_property
    def rows(self) -> int:
        return self._session.count(self._table.view)

    def gather_candidates(self, schema: ItemSchema) -> list[str]:
        """If each row is a candidate, as in the policy's log, keep one for each decision. Gives its id's column."""
        table, names = self._table, (schema.decision_column, schema.candidate_column)
        decision, candidate = (table.find(name) if name else None for name in names)
        if not (decision and candidate) or table.own(GATHERED):
            return []
        is_described = schema.is_in_log and self.item_table is None
        features = features_as(schema, self._values, "the table") if is_described else NO_FEATURES
        CandidateRows(self._values, decision, candidate).gather(schema.id, features, None)
        self.names = list(table.by_name)
        vars(self).pop("rows", None)
        return [decision.name]

    def find_items(self, schema: ItemSchema, possible_actions: str | None, own: KeyedCatalogue | None) -> None:
        """In the `item_table`, or else as the rows describe them, or else in the policy's `own` catalogue."""
        table, remedy = self._table, "Give a table of the items with --item-table, or `item_table=` in Python."
        possible = table.get(possible_actions, "The possible actions") if possible_actions else None
        is_described = possible and lists_descriptions(possible) and {*schema.features} <= {*table.keys(possible)}
        if self.item_table is not None:
            self.items = read_items_as(self._session, self.item_table, None, schema)
            remedy = "Give each a row there."
        elif possible and is_described:
            self.items = read_described(table, [possible], schema)
            return
        elif own:
            self.items = Items(schema, own, "the policy's own catalogue")
            if possible and schema.is_bare:
                self.items = with_listed_ids(self.items, self._values, [possible])
        else:
            raise DataError(
                f"The policy holds no catalogue, and needs each item's {', '.join(schema.features) or 'id'}. {remedy}"
            )
        if possible:
            self.items.require_known(table, f"unnest({self.items.ids_in(possible)})", table.view, possible.name, remedy)

    def states(
        self, schema: LogSchema, possible_actions: str | None = None, keep: Sequence[str] = (), most_rows: int = 65_536
    ) -> Iterator[tuple[States, pa.Table]]:
        """The features that `schema` names, in the table's order, beside the columns in `keep` as they are."""
        table = self._table
        numeric, categorical = (
            {name: table.get(name, "The policy needs a feature") for name in names}
            for names in (schema.numeric, schema.categorical)
        )
        features = settled_features(numeric, categorical, schema.vector_sizes, self._values)
        if schema.vector_sizes:
            check_rows(table, [features.size_rule(name) for name in schema.vector_sizes])
        kept = stored_names("kept", keep)
        columns = {
            "row": "0",  # a policy may need no column
            **features.stored(),
            **({"allowed": allowed} if (allowed := self._allowed(schema, possible_actions)) else {}),
            **{stored: table.get(name, "A column to keep").sql for name, stored in kept.items()},
        }
        masks = [table.get(possible_actions, "The possible actions")] if possible_actions else []
        check_files_agree(table, [*self._values.read, *masks])
        for rows in self._session.stream(f"SELECT {sql.select(columns)} FROM {table.view}", most_rows):
            yield (
                to_states(rows, schema, self.items.keyed if self.items else None),
                rows.select(list(kept.values())).rename_columns(list(kept)),
            )

    def listed_actions(self, schema: LogSchema, possible_actions: str) -> list[str]:
        """The different names in a column of allowed discrete actions."""
        listed = f"SELECT unnest({self._allowed(schema, possible_actions)}) AS name FROM {self._table.view}"
        found = self._session.fetch(f"SELECT DISTINCT name FROM ({listed}) WHERE name <> '' LIMIT {2 * MOST_ACTIONS}")
        return [row["name"] for row in found]

    def doubts(self) -> Iterator[str]:
        """What was read, and may have been meant otherwise. A log's own checks refuse a row of totals."""
        if total_row(self._table):
            yield f"One row's '{self.columns[0]}' reads like a total, which is no state to decide on. Remove the row."

    def _allowed(self, schema: LogSchema, name: str | None) -> str | None:
        column = None if name is None else self._table.get(name, "The possible actions")
        if self.items and column:
            return self.items.keys_in(column)
        return ACTION_COLUMNS[schema.kind].allowed_in(self._table, column, schema)

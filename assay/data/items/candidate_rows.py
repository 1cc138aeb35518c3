"""A table with a row for each candidate, as one with a row for each decision, which lists them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from assay.core.errors import ConfigError, DataError
from assay.core.wording import counted
from assay.data.columns.features import Features
from assay.data.columns.parts import SOURCE
from assay.data.columns.row_rules import EXAMPLES, RowRule, check_rows
from assay.data.columns.table import Column, Table
from assay.data.columns.values import Value, Values
from assay.data.engines import sql
from assay.data.engines.session import ROW

GATHERED = "possible_actions"
"""The column that lists each decision's candidates, as structs."""
NO_FEATURES = Features({}, {}, {})


@dataclass(frozen=True)
class CandidateRows:
    values: Values
    decision: Column
    """Its value is shared by the rows of one decision."""
    candidate: Column
    """The id of the row's own item."""

    def varying(self, columns: Collection[Column]) -> set[Column]:
        """Those that differ among a decision's rows, and so describe its candidates."""
        if not columns:
            return set()
        texts = {f"c{i}": _text(column) for i, column in enumerate(columns)}
        spans = sql.select({name: f"min({text}) < max({text})" for name, text in texts.items()})
        groups = f"SELECT {spans} FROM {self._table.view} GROUP BY {SOURCE}, {self._key}"
        anywhere = sql.select({f"any_{name}": f"bool_or({name})" for name in texts})
        found = self._table.session.fetch_one(f"SELECT {anywhere} FROM ({groups}) AS g")
        return {column for column, varies in zip(columns, found.values(), strict=True) if varies}

    def revealing(self, columns: Sequence[Column], chosen: str) -> list[Column]:
        """Those that have one value, or none, on all rows but the `chosen` ones: they were written afterwards."""
        others = [f"CASE WHEN NOT {chosen} THEN {_text(column)} END" for column in columns]
        tests = {
            f"c{i}": f"min({other}) = max({other}) AND min({_text(column)}) < max({_text(column)})"
            for i, (column, other) in enumerate(zip(columns, others, strict=True))
        }
        found = self._table.session.fetch_one(f"SELECT {sql.select(tests)} FROM {self._table.view}") if tests else {}
        return [column for column, reveals in zip(columns, found.values(), strict=True) if reveals]

    def _names_the_chosen(self, action: Column) -> bool:
        """Whether `action` holds an id, the same on all of a decision's rows that have one, rather than a flag."""
        name = self.values.name(action, "the action").sql
        differing = f"SELECT 1 FROM {self._table.view} GROUP BY {SOURCE}, {self._key} HAVING min({name}) < max({name})"
        is_flag = self.values.natural(action).kind == "flag" or not self._table.has_row(f"{name} <> '1'")
        return not (is_flag or self._table.session.fetch(f"{differing} LIMIT 1"))

    def chosen(self, action: Column) -> str:
        """The SQL of whether a row's item was taken. `action` says so itself, or holds the id of the one that was."""
        if not self._names_the_chosen(action):
            flag = self.values.numeric(action, "whether the row's candidate was chosen").number
            remedy = "Where each row is a candidate, the action is true on the chosen one, or holds its id on all."
            check_rows(self._table, [RowRule(action, f"{flag} NOT IN (0, 1)", "is neither true nor false", remedy)])
            return f"coalesce({flag} = 1, false)"
        return f"coalesce({self.values.name(action, 'the action').sql} = {self._id.sql}, false)"

    def require_one(self, chosen: str) -> None:
        """Copies of the chosen row are left to the decision's id."""
        ids = f"count(DISTINCT CASE WHEN {chosen} THEN {self._id.sql} END)"
        counts = (
            f"SELECT {self._key} AS decision, {ids} AS chosen FROM {self._table.view} GROUP BY {SOURCE}, {self._key}"
        )
        odd = f"SELECT *, count(*) OVER () AS n FROM ({counts}) AS c WHERE chosen <> 1 AND decision IS NOT NULL"
        if found := self._table.session.fetch(f"{odd} ORDER BY decision LIMIT {EXAMPLES}"):
            examples = "; ".join(f"{row['decision'][:80]!r} has {row['chosen']}" for row in found)
            raise DataError(
                f"Each '{self.decision.name}' needs one chosen candidate, unlike {counted(found[0]['n'], 'decision')}: "
                f"{examples}. Mend them. If choosing nothing was an option, give it a row, as an item of its own."
            )

    def gather(self, id_entry: str, features: Features, keeps: str | None) -> Column:
        """Leave the table only the rows where `keeps` holds, or else each decision's first. Gives their new column."""
        table, session = self._table, self._table.session
        if table.own(GATHERED):
            raise ConfigError(f"The table has a row for each candidate, and a column '{GATHERED}' too. Keep one way.")
        named = ((self.decision, self._key), (self.candidate, self._id.sql))
        missing = [RowRule(column, f"{name} IS NULL", "is missing", "Fill it in.") for column, name in named]
        check_rows(table, [*missing, *features.rules()])
        natural = self.values.natural(self.candidate)
        entries = {id_entry: natural.sql if natural.kind == "integer" else self._id.sql}
        entries |= {name: value.number if value.is_number else value.sql for name, value in features.values.items()}
        offer = f"{{{', '.join(f'{sql.text(name)}: {entry}' for name, entry in entries.items())}}}"
        offers = (
            f"SELECT DISTINCT {SOURCE} AS assay_table, {self._key} AS assay_key, {offer} AS offer FROM {table.view}"
        )
        lists = (
            f"SELECT assay_table, assay_key, list_sort(array_agg(offer)) AS assay_offers FROM ({offers}) AS o "
            "GROUP BY assay_table, assay_key"
        )
        is_first = f"row_number() OVER (PARTITION BY {SOURCE}, {self._key} ORDER BY {ROW}) = 1"
        kept = f"SELECT * FROM {table.view} {f'WHERE {keeps}' if keeps else f'QUALIFY {is_first}'}"
        view = session.define(
            f"SELECT k.*, assay_offers AS {GATHERED} FROM ({kept}) AS k JOIN ({lists}) AS l "
            f"ON {SOURCE} = assay_table AND {self._key} = assay_key{'' if keeps else f' ORDER BY {ROW}'}",
            store=True,
        )
        return table.extend(view, {GATHERED: session.schema(view).field(GATHERED).type})[0]

    @property
    def _table(self) -> Table:
        return self.values.table

    @property
    def _key(self) -> str:
        return self.values.name(self.decision, "the decision's id").sql

    @property
    def _id(self) -> Value:
        return self.values.name(self.candidate, "the candidate's id")


def _text(column: Column) -> str:
    return f"coalesce(CAST({column.sql} AS VARCHAR), '')"

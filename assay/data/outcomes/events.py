"""The table of events, checked, with each event once."""

from assay.core.errors import ConfigError, DataError
from assay.data.columns.agreement import check_files_agree
from assay.data.columns.lost_digits import check_digits
from assay.data.columns.row_rules import RowRule, check_rows
from assay.data.columns.table import Column, Table
from assay.data.columns.values import LATEST_SECOND, Value, Values
from assay.data.engines import sql
from assay.data.engines.session import Session
from assay.data.io.files import retold_for
from assay.data.spec import Outcomes

KEY = "input_table_spec.outcomes"
LARGEST_VALUE = 1e20
"""Sums are taken as decimals of 38 digits."""


class Events:
    def __init__(self, session: Session, spec: Outcomes, key_name: str) -> None:
        """`key_name` is what the decisions call the id that events carry."""
        self.spec = spec
        self.table = table = Table(session, {0: ("outcomes.table_name", spec.table_name)}, spec.file_options)
        table.leave_out_blank_rows()
        self.values = Values(table)
        usual = None if spec.match_column else table.own(key_name) or table.own(spec.match)
        self.key = usual or table.get(spec.match_column or key_name, f"{KEY}.match_column")
        self._id = table.get(spec.id, f"{KEY}.id") if spec.id else None
        time = table.get(spec.timestamp, f"{KEY}.timestamp")
        amounts = {
            name: table.find(name) if how == "count" else table.get(name, f"{KEY}.values")
            for name, how in spec.values.items()
        }
        self._read = list(filter(None, [self.key, self._id, time, *amounts.values()]))
        self.values.survey(self._read)
        self.time = self.values.numeric(time, f"{KEY}.timestamp")
        self._amounts = [self._amount(column, spec.values[name]) for name, column in amounts.items()]

    def check(self, among: str, exact: tuple[str, ...]) -> None:
        """Events that the run doesn't count need only a time."""
        time, remedy = self.time, "Mend those rows, or remove them."
        unplaced = f"NOT coalesce(abs({time.number}) <= {LATEST_SECOND}, false)"
        check_rows(self.table, [RowRule(time.column, unplaced, "is no time, nor seconds since 1970,", remedy)])
        problem = f"is infinite or beyond {LARGEST_VALUE:g}"
        rules = [
            RowRule(amount.column, f"abs({amount.number}) > {LARGEST_VALUE}", problem, remedy)
            for amount in self._amounts
            if amount and amount.kind == "number"
        ]
        if rules:
            check_rows(self.table, rules, among)
        for column in {self.key, self._id} - set(map(self.table.own, exact)):
            if column:
                check_digits(self.table, column, among)
        check_files_agree(self.table, [self.key, time.column], among, time.number)

    def position(self, name: str) -> Value | None:
        """Where events say which of a slate's items they came of. Otherwise each is its whole slate's."""
        if (column := self.table.own(name)) is None or not self.table.has_row(f"{column.sql} IS NOT NULL"):
            return None
        return self.values.numeric(column, "an event's position")

    def query(self, key: str, among: str) -> str:
        """`id_key`, `happened`, `is_repeat`, and `amount_0` and so on, which are null where an event has none."""
        amounts = {f"amount_{i}": each.number if each else sql.number(1) for i, each in enumerate(self._amounts)}
        columns = {"id_key": key, "happened": self.time.number, **amounts}
        if self._id is None:
            return f"SELECT {sql.select(columns)}, false AS is_repeat FROM {self.table.view} WHERE {among}"
        own = self.values.natural(self._id)
        columns["own_id"] = own.sql if own.kind == "integer" else self.values.name(self._id, f"{KEY}.id").sql
        place = f"row_number() OVER (PARTITION BY id_key, own_id ORDER BY happened, {', '.join(amounts)})"
        return (
            f"SELECT id_key, happened, {', '.join(amounts)}, own_id IS NOT NULL AND {place} > 1 AS is_repeat "
            f"FROM (SELECT {sql.select(columns)} FROM {self.table.view} WHERE {among}) AS e"
        )

    def _amount(self, column: Column | None, how: str) -> Value | None:
        if column is None:
            return None
        if how == "count":  # of anything, such as an order's number
            given = self.values.natural(column).sql
            return Value(column, "integer", f"CASE WHEN {given} IS NOT NULL THEN 1 END")
        amount = self.values.numeric(column, f"one of {KEY}.values")
        if amount.kind == "time":
            raise DataError(f"'{column.name}' holds times. As one of {KEY}.values it must hold numbers.")
        return amount


def of_the_events(error: ConfigError | DataError) -> ConfigError | DataError:
    """The readers' messages speak of the table of decisions, and of its keys."""
    return type(error)(f"In the table of outcomes: {retold_for(KEY, str(error))}")

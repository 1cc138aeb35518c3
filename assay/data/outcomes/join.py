"""Credits each event to its decision, and gives the table of decisions a column for each of `outcomes.values`."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum

import pyarrow as pa

from assay.core.errors import ConfigError, DataError
from assay.core.results.outcomes import OutcomeCounts
from assay.data.columns.parts import SOURCE
from assay.data.columns.table import Column
from assay.data.columns.values import Value, Values
from assay.data.engines import sql
from assay.data.outcomes.events import KEY, Events, of_the_events
from assay.data.outcomes.present import Arrivals, present_of
from assay.data.spec import Outcomes

_HALF_A_MICROSECOND = 5e-7
_HOUR, _DAY = 3_600, 86_400
MISPLACED_SHARE, LEAST_MISPLACED = 0.2, 10
"""From which events just outside their windows are taken for a clock's fault."""
_TOTALS = {
    # Parallel sums of floats differ in their last digits from run to run, and those of decimals don't.
    "sum": "CASE WHEN count({0}) = 1 THEN max({0}) ELSE CAST(sum(CAST({0} AS DECIMAL(38, 12))) AS DOUBLE) END",
    "max": "max({0})",
    "count": "CAST(count({0}) AS DOUBLE)",
    # Of events at one moment the smallest is first, so that the rows' order has no say.
    "first": "struct_extract(min(CASE WHEN {0} IS NOT NULL THEN {{'moment': happened, 'amount': {0}}} END), 'amount')",
}


class Fate(IntEnum):
    """Of an event. `OutcomeCounts` has a field for each."""

    CREDITED, REPEATED, LATE, EARLY, UNMATCHED = range(5)


@dataclass(frozen=True)
class DecisionColumns:
    """What the join reads of the decisions."""

    values: Values
    key: Column
    """The id that events carry."""
    time: str
    """The SQL of their seconds since 1970."""
    id: Value | None = None
    step: Value | None = None
    exact: tuple[str, ...] = ()
    position: Value | None = None
    """Of a ranking's rows."""


class OutcomeJoin:
    """Making one changes the decisions' `Table`. No event or decision from `until` on has any effect on it."""

    def __init__(
        self, decisions: DecisionColumns, spec: Outcomes, start: datetime | None = None, end: datetime | None = None
    ) -> None:
        """`start` and `end` are those of a tick's window."""
        self.spec, self._decisions, self._table = spec, decisions, decisions.values.table
        self._session, self._start = self._table.session, start
        self._refuse_taken_names()
        stated = [time for time in (end, spec.until and datetime.fromisoformat(spec.until)) if time]
        self.until = min(stated, default=datetime.now(UTC))
        try:
            events = Events(self._session, spec, decisions.key.name)
            before_until = f"{events.time.number} < {sql.number(self.until.timestamp())}"
            events.check(f"{before_until} AND {self._in_window(events.time.number)}", decisions.exact)
        except (ConfigError, DataError) as error:
            raise of_the_events(error) from None
        self.events_table, self._repeats = events.table, events.table.repeats
        own_key, self._key = comparable_ids((events.values, events.key), (decisions.values, decisions.key))
        if decisions.position and (place := events.position(decisions.position.column.name)):
            own_key, self._key = _at_position(own_key, place), _at_position(self._key, decisions.position)
        rows = events.query(own_key, before_until)
        self._slots = self._define_slots()
        matched = self._by_decision(rows) if spec.match == "decision_id" else self._by_unit(rows)
        self._events = self._session.define(f"SELECT *, {self._fate()} AS fate FROM ({matched}) AS m", store=True)
        self.arrivals = {name: Arrivals(f"assay_delay_{i}", f"assay_last_{i}") for i, name in enumerate(spec.values)}
        self.columns = self._add_columns()
        if not stated:
            last = f"SELECT max(happened) AS t FROM {self._events} UNION ALL SELECT max(decided) FROM {self._slots}"
            times = [row["t"] for row in self._session.fetch(last) if row["t"] is not None]
            if times:
                self.until = present_of(self._table, decisions.time, self.arrivals, spec, max(times), self.until)

    @property
    def is_open(self) -> str:
        """SQL: whether an event could still be credited to the row."""
        return f"{self._decisions.time} >= {sql.number(self.until.timestamp() - self.spec.seconds)}"

    @property
    def is_past(self) -> str:
        """SQL: whether the row's decision was made before `until`."""
        return f"{self._decisions.time} < {sql.number(self.until.timestamp())}"

    def counts(self, waiting: int) -> OutcomeCounts:
        among = f"{self._events} WHERE {self._in_window('happened')}"
        found = self._session.fetch(f"SELECT fate, count(*) AS n FROM {among} GROUP BY fate")
        counts = dict.fromkeys(Fate, 0) | {Fate(row["fate"]): row["n"] for row in found}
        counts[Fate.REPEATED] += self._repeats
        named = {fate.name.lower(): count for fate, count in counts.items()}
        return OutcomeCounts(until=self.until.isoformat(), waiting=waiting, **named)

    def only_early(self) -> tuple[int, int]:
        """The decisions whose events all came in the day before them, and those with such or credited events."""
        is_near = f"fate = {Fate.EARLY} AND decided - happened <= {_DAY}"
        among = f"{self._events} WHERE {self._in_window('happened')}"
        if not self._session.fetch(f"SELECT 1 FROM {among} AND {is_near} LIMIT 1"):
            return 0, 0
        each = f"SELECT min(fate) AS fate FROM {among} AND (fate = {Fate.CREDITED} OR {is_near}) GROUP BY id_key"
        counts = f"{sql.count_where(f'fate = {Fate.EARLY}')} AS early, count(*) AS n"
        found = self._session.fetch_one(f"SELECT {counts} FROM ({each}) AS d")
        return found["early"], found["n"]

    def clock_ahead(self) -> float | None:
        """The delay of the quickest event, if it is hours, and many events miss the window by less than that.

        Local times east of Greenwich do so when they are read as UTC. Delays that really begin so late look the same,
        and then the window cuts through the thick of them.
        """
        delays = f"SELECT happened - decided AS delay FROM {self._events} WHERE fate IN ({Fate.CREDITED}, {Fate.LATE})"
        delays = f"({delays} AND {self._in_window('happened')}) AS d"
        least, window = self._session.fetch_one(f"SELECT min(delay) AS s FROM {delays}")["s"], self.spec.seconds
        if least is None or not _HOUR <= least < min(window, _DAY):
            return None
        ends = {"inner": window - least, "credited": window + _HALF_A_MICROSECOND, "due": window + least}
        counts = {name: sql.count_where(f"delay <= {sql.number(end)}") for name, end in ends.items()}
        inner, credited, due = self._session.fetch_one(f"SELECT {sql.select(counts)} FROM {delays}").values()
        is_cut = min(due - credited, credited - inner) >= LEAST_MISPLACED and due - credited >= MISPLACED_SHARE * due
        return float(least) if is_cut else None

    def _refuse_taken_names(self) -> None:
        for name in self.spec.values:
            if column := self._table.own(name):
                raise ConfigError(
                    f"{KEY}.values adds the column '{name}', and the table of decisions has '{column.name}' already. "
                    "Rename it in one of the tables, or export the decisions without it."
                )

    def _in_window(self, time: str) -> str:
        return f"{time} >= {sql.number(self._start.timestamp())}" if self._start else "true"

    @property
    def _identity(self) -> dict[str, str]:
        """What sets a decision apart from the others of its key. Copies of a row share it, and so their outcomes."""
        decisions = self._decisions
        if self.spec.match == "decision_id":
            return {}
        if decisions.id:
            return {"own_id": decisions.id.sql}
        step = {"own_step": f"coalesce({decisions.step.number}, 0)"} if decisions.step else {}
        return {"own_time": decisions.time, **step}

    def _define_slots(self) -> str:
        """A row for each decision that can take credit: `id_key`, `decided` and its identity."""
        decisions, keys = self._decisions, ", ".join(["id_key", *self._identity])
        step = decisions.step.number if decisions.step else "0"
        columns = {"id_key": self._key, **self._identity, "made": decisions.time, "step": step, "source": SOURCE}
        rows = f"(SELECT {sql.select(columns)} FROM {self._table.view}) AS d"
        rows += f" WHERE made < {sql.number(self.until.timestamp())} AND id_key IS NOT NULL GROUP BY {keys}"
        if self.spec.match == "unit_id" and not decisions.id:
            self._refuse_ties(rows)
        slots = f"SELECT {keys}, min(made) AS decided, max(step) AS step FROM {rows}"
        if self.spec.match == "unit_id":
            order = ", ".join(f"{name} DESC" for name in ["step", *self._identity])
            place = f"row_number() OVER (PARTITION BY id_key, decided ORDER BY {order})"
            slots = f"SELECT * FROM (SELECT *, {place} AS place FROM ({slots}) AS s) AS p WHERE place = 1"
        return self._session.define(slots, store=True)

    def _refuse_ties(self, grouped: str) -> None:
        tied = f"SELECT id_key FROM {grouped}, source HAVING count(*) > 1 ORDER BY id_key LIMIT 1"
        for row in self._session.fetch(tied):
            raise DataError(
                f"'{self._decisions.key.name}' {str(row['id_key'])[:80]!r} has two decisions at one time, so neither "
                "is the latest, and its outcomes would count twice. Give finer times, or name a column that tells "
                "them apart in input_table_spec.columns: decision_id or sequence_number."
            )

    def _by_decision(self, events: str) -> str:
        return (
            f"SELECT e.*, s.decided, s.decided IS NOT NULL AS is_known "
            f"FROM ({events}) AS e LEFT JOIN {self._slots} AS s ON e.id_key = s.id_key"
        )

    def _by_unit(self, events: str) -> str:
        """An as-of join, as one sort of both tables: pairing each event with each of its unit's rows is quadratic."""
        amounts = [f"amount_{i}" for i in range(len(self.spec.values))]
        both = (
            f"SELECT id_key, happened, {', '.join(amounts)}, is_repeat, 1 AS is_event FROM ({events}) AS e UNION ALL "
            f"SELECT id_key, decided, {', '.join(['NULL'] * len(amounts))}, false, 0 FROM {self._slots}"
        )
        over = "OVER (PARTITION BY id_key ORDER BY happened, is_event ROWS BETWEEN UNBOUNDED PRECEDING AND"
        latest = f"max(CASE WHEN is_event = 0 THEN happened END) {over} CURRENT ROW)"
        is_known = f"min(is_event) {over} UNBOUNDED FOLLOWING) = 0"
        placed = f"SELECT *, {latest} AS decided, {is_known} AS is_known FROM ({both}) AS b"
        return f"SELECT * FROM ({placed}) AS p WHERE is_event = 1"

    def _fate(self) -> str:
        tests = {
            Fate.REPEATED: "is_repeat",
            Fate.UNMATCHED: "NOT is_known",
            Fate.EARLY: "decided IS NULL OR happened < decided",
            Fate.LATE: f"happened - decided > {sql.number(self.spec.seconds + _HALF_A_MICROSECOND)}",
        }
        return f"CASE {' '.join(f'WHEN {test} THEN {fate}' for fate, test in tests.items())} ELSE {Fate.CREDITED} END"

    def _add_columns(self) -> list[Column]:
        totals: dict[str, str] = {}
        added: dict[str, str] = {}
        for i, (name, how) in enumerate(self.spec.values.items()):
            amount, arrival = f"amount_{i}", self.arrivals[name]
            when = f"CASE WHEN {amount} IS NOT NULL THEN happened END"
            totals[f"assay_total_{i}"] = _TOTALS[how].format(amount)
            totals |= {arrival.delay: f"min({when}) - decided", arrival.last: f"max({when})"}
            added |= {name: f"coalesce(assay_total_{i}, 0)", arrival.delay: arrival.delay, arrival.last: arrival.last}
        credited = (
            f"SELECT id_key, decided, {sql.select(totals)} FROM {self._events} "
            f"WHERE fate = {Fate.CREDITED} GROUP BY id_key, decided"
        )
        keys = {"id_key": self._key, **self._identity}
        owned = f"({credited}) AS c"
        if self._identity:
            owned += f" JOIN {self._slots} AS s USING (id_key, decided)"
        renamed = sql.select({f"assay_{name}": name for name in keys})
        matches = " AND ".join(f"{own} = assay_{name}" for name, own in keys.items())
        joined = (
            f"SELECT d.*, {sql.select(added)} FROM {self._table.view} AS d "
            f"LEFT JOIN (SELECT {renamed}, {', '.join(totals)} FROM {owned}) AS o ON {matches}"
        )
        view = self._session.define(joined, store=True)
        return self._table.extend(view, dict.fromkeys(self.spec.values, pa.float64()))


def comparable_ids(*sides: tuple[Values, Column]) -> tuple[str, str]:
    """The SQL of two tables' ids. `7`, `7.0` and `"7"` are one, and so is `"007"` where the other holds numbers."""
    typed = [values.natural(column) for values, column in sides]
    if all(value.kind == "integer" for value in typed):
        return typed[0].sql, typed[1].sql
    first, second = (values.name(column, f"the id of {KEY}.match").sql for values, column in sides)
    if any(value.is_number for value in typed):
        return _unpadded(first), _unpadded(second)
    return first, second


def _at_position(key: str, position: Value) -> str:
    return f"CAST({key} AS VARCHAR) || '@' || CAST({position.number} AS VARCHAR)"


def _unpadded(name: str) -> str:
    is_padded = f"matches({name}, '^0[0-9]{{1,17}}$')"
    return f"CASE WHEN {is_padded} THEN CAST(CAST({name} AS BIGINT) AS VARCHAR) ELSE {name} END"

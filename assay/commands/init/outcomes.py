"""Proposes how a second table's events belong to the decisions, and joins them."""

from dataclasses import dataclass

import pyarrow as pa

from assay.commands.init import names
from assay.commands.init.profile import Profile, SampledColumn
from assay.commands.init.roles import ProposedRoles, time_in_days
from assay.core.config.durations import duration
from assay.core.errors import DataError, suggest
from assay.core.wording import percent
from assay.data.columns.table import Column
from assay.data.columns.values import Value
from assay.data.engines import sql
from assay.data.engines.session import ROW
from assay.data.outcomes.events import of_the_events
from assay.data.outcomes.join import DecisionColumns, OutcomeJoin, comparable_ids
from assay.data.spec import Outcomes

_WINDOWS = ("10s", "1m", "10m", "1h", "6h", "24h", "72h", "7d", "14d", "30d", "90d", "365d")
_COVERED = 0.99
_OWN_ID_WORDS = ("outcome", "event", "order", "transaction", "conversion", "purchase", "click", "payment")
_NEARLY_ALL = 0.95
_EVERY_EVENT = "outcomes"


@dataclass(frozen=True)
class ProposedOutcomes:
    spec: Outcomes
    roles: dict[str, str]
    """The decisions' columns that the join goes by."""
    question: str

    @property
    def reward(self) -> str:
        return next(iter(self.spec.values))

    def settle(self, roles: ProposedRoles, joined: Profile) -> None:
        """The join's columns take their roles, whatever their names suggested."""
        roles.single |= {role: c for role, name in self.roles.items() for c in joined.columns if c.name == name}
        roles.questions.append(self.question)


def with_outcomes(
    decisions: Profile, events: Profile, name: str, reward: str | None
) -> tuple[Profile, ProposedOutcomes]:
    """The decisions with the events of the table `name` joined. `reward` is the user's word for one of its columns."""
    proposed = _propose(decisions, events, name, reward)
    table, values = decisions.table, decisions.values
    time = values.numeric(table.get(proposed.roles["timestamp"], "The time"), "a time").number
    key = table.get(proposed.roles[proposed.spec.match], "The id")
    # Which of a unit's simultaneous rows takes the credit has no say in the roles.
    row = Value(Column("row", ROW, pa.int64(), ()), "integer", ROW)
    OutcomeJoin(DecisionColumns(values, key, time, row), proposed.spec)
    return Profile(decisions.session, table), proposed


def _propose(decisions: Profile, events: Profile, table: str, reward: str | None) -> ProposedOutcomes:
    made, happened = _time(decisions, "decisions"), _time(events, "outcomes")
    own, key = _find_key(decisions, events)
    is_unique = decisions.distinct(own) >= _NEARLY_ALL * decisions.rows and not names.UNIT.matches([own])
    free = [column for column in events.columns if column not in (key, happened)]
    event_id = next((c for c in free if _is_own_id(c) and events.distinct(c) == events.distinct(c, key)), None)
    amount = _find_amount(events, [column for column in free if not _is_id(column)], reward)
    window, covered = _find_window(decisions, events, (own, key), (made, happened))
    spec = Outcomes(
        table_name=table,
        file_options=events.table.options,
        match="decision_id" if is_unique else "unit_id",
        match_column=key.name,
        id=event_id.name if event_id else None,
        timestamp=happened.name,
        window=window,
        values={amount.name: "max" if amount.kind == "flag" else "sum"} if amount else {_EVERY_EVENT: "count"},
    )
    question = (
        f"outcomes.window is {window}, within which {percent(round(covered, 3))} of the events came after a decision. "
        "Set it to how long a decision can have an effect. A decision is not used until then."
    )
    return ProposedOutcomes(spec, {spec.match: own.name, "timestamp": made.name}, question)


def _time(table: Profile, noun: str) -> SampledColumn:
    times = [c for c in table.columns if c.kind == "time" or (c.is_number and _in_seconds(c))]
    for column in (*names.TIME.matches(times), *(c for c in times if c.kind == "time")):
        return column
    for column in names.TIME.matches(table.columns):
        _refuse_misread(table, column, noun)
        if column.is_number and (cause := time_in_days(column)):
            raise DataError(f"In the {noun}: {cause}")
    raise DataError(f"No column of the {noun} holds times, which the join needs. Add one, named timestamp.")


def _refuse_misread(table: Profile, column: SampledColumn, noun: str) -> None:
    if column.kind == "text" and (cause := table.misreading(column)):
        raise of_the_events(DataError(cause)) if noun == "outcomes" else DataError(cause)


def _in_seconds(column: SampledColumn) -> bool:
    return bool(column.present.size and ((column.present > 1e9) & (column.present < 4e9)).all())


def _is_id(column: SampledColumn) -> bool:
    known = [*names.UNIT.matches([column]), *names.DECISION.matches([column])]
    return bool(known or names.ends_with(column.name, names.IDS)) and (
        column.kind == "text" or (column.kind != "time" and column.is_whole)
    )


def _is_own_id(column: SampledColumn) -> bool:
    return _is_id(column) and (names.has_word(column.name, _OWN_ID_WORDS) or column.name.lower() in names.IDS)


def _find_key(decisions: Profile, events: Profile) -> tuple[SampledColumn, SampledColumn]:
    """Two tables' running numbers overlap by accident, so names go before the overlap."""
    ranks = {}
    for own in filter(_is_id, decisions.columns):
        for key in filter(_is_id, events.columns):
            theirs, ours = _ids(decisions, events, (own, key))
            known = f"{events.table.view} WHERE {theirs} IN (SELECT {ours} FROM {decisions.table.view})"
            if found := events.session.count(known):
                is_alike = own.name.lower() == key.name.lower()
                ranks[own, key] = (not _is_own_id(key), is_alike, decisions.distinct(own), found)
    if not ranks:
        raise DataError(
            "No column of ids is in both tables. Each event needs its decision's id or its unit's, in a column named "
            "as in decision_id or customer_id, with the values that the decisions have."
        )
    return max(ranks, key=ranks.__getitem__)


def _ids(decisions: Profile, events: Profile, keys: tuple[SampledColumn, SampledColumn]) -> tuple[str, str]:
    own, key = decisions.typed(keys[0]).column, events.typed(keys[1]).column
    return comparable_ids((events.values, key), (decisions.values, own))


def _find_amount(events: Profile, free: list[SampledColumn], reward: str | None) -> SampledColumn | None:
    if reward is None:
        numbers = [column for column in free if column.is_number and column.kind != "time"]
        if not names.REWARD.matches(numbers):  # else events would be counted in place of their amounts
            for column in [*names.REWARD.matches(free), *(() if numbers else free)]:
                _refuse_misread(events, column, "outcomes")
        return next(iter([*names.REWARD.matches(numbers), *numbers]), None)
    for column in events.columns:
        if column.name.strip().lower() == reward.strip().lower():
            return column
    raise DataError(f"--reward: the outcomes have no column '{reward}'. {suggest(reward, (c.name for c in free))}")


def _find_window(
    decisions: Profile,
    events: Profile,
    keys: tuple[SampledColumn, SampledColumn],
    times: tuple[SampledColumn, SampledColumn],
) -> tuple[str, float]:
    """The shortest round one that covers nearly all the events, with the share that it covers."""
    theirs, ours = _ids(decisions, events, keys)
    delays = (
        f"(SELECT {theirs} AS id, {events.typed(times[1]).number} AS t FROM {events.table.view}) AS e ASOF JOIN "
        f"(SELECT {ours} AS id, {decisions.typed(times[0]).number} AS t FROM {decisions.table.view}) AS d "
        "ON e.id = d.id AND e.t >= d.t"
    )
    shares = {each: f"avg(CAST(e.t - d.t <= {duration(each).total_seconds()} AS DOUBLE))" for each in _WINDOWS}
    found = events.session.fetch_one(f"SELECT {sql.select(shares)} FROM {delays}")
    if found[_WINDOWS[-1]] is None:
        raise DataError("Every event comes before its decision. Check the tables' times, and their time zones.")
    window = next((each for each in _WINDOWS if found[each] >= _COVERED), _WINDOWS[-1])
    return window, found[window]

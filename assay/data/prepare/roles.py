"""The table's columns in their roles, as SQL over one row."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import cached_property
from typing import Literal, NoReturn

from assay.core.errors import ConfigError, DataError
from assay.data.actions.base import ActionColumns
from assay.data.columns.day_numbers import day_numbers
from assay.data.columns.row_rules import FILL_IN, OR_FILTER, RowRule
from assay.data.columns.table import Column, Table
from assay.data.columns.values import LATEST_SECOND, Value, Values
from assay.data.engines import sql
from assay.data.engines.session import Session
from assay.data.items.bare_ids import logged_ids
from assay.data.items.candidate_rows import CandidateRows
from assay.data.items.described import find_described
from assay.data.items.item_table import read_item_table
from assay.data.items.source import Items
from assay.data.outcomes.join import DecisionColumns, OutcomeJoin
from assay.data.prepare import row_order
from assay.data.prepare.candidate_rows import Gathered, gather_log
from assay.data.prepare.request import Window
from assay.data.prepare.waiting import mark_waiting, require_logs
from assay.data.spec import ROLES_OF_SLATES, ROLES_ONLY_WHERE_NAMED, Columns, Outcomes, RewardOptions, TableSpec
from assay.data.splits import EVAL, FIRST_FURTHER, TEST, TRAIN

KEY = "input_table_spec.columns"
LARGEST_REWARD = 1e30
"""Networks work in float32."""
LARGEST_WEIGHT, LARGEST_COUNT = 1e15, 10**7


class Roles:
    """Each role is looked up when first asked for, so that a question about one needs no other."""

    def __init__(self, session: Session, spec: TableSpec, window: Window | None = None) -> None:
        """The `window` bounds the events of `spec.outcomes`, which are joined at once: any role may be made of them."""
        self.spec = spec
        require_logs(spec)
        tables = {
            TRAIN: ("table_name", spec.table_name),
            EVAL: ("eval_table", spec.eval_table),
            TEST: ("test_table", spec.test_table),
        }
        for number, (name, table) in enumerate(spec.further_eval_tables.items(), FIRST_FURTHER):
            tables[number] = (f"further_eval_tables.{name}", table)
        given = {number: pair for number, pair in tables.items() if pair[1] is not None}
        self.table = Table(session, given, spec.file_options, in_order=spec.episodes_from_row_order)
        self.table.leave_out_blank_rows()
        self.values = Values(self.table)
        self.gathered: Gathered | None = None
        if candidate := self.column("candidate"):
            self.gathered = self._gather(candidate)
        self.join = self._joined(spec.outcomes, window) if spec.outcomes else None
        self._order_rules = self._number_episodes() if spec.episodes_from_row_order else []
        self.waits = mark_waiting(self.table, self.join, self.episode, self.outside(window)) if self.join else "false"
        """SQL: whether the row is left out until its outcomes are in."""

    def column(self, role: str) -> Column | None:
        name = getattr(self.spec.columns, role)
        if role == "possible_actions" and self.gathered:
            return self.gathered.possible
        if name is None and role in (*ROLES_OF_SLATES, "position") and not self.spec.columns.position:
            return None
        if name is None:
            is_needed = role == "decision_id" and (self.spec.outcomes or self.spec.columns.candidate)
            is_read = role not in ROLES_ONLY_WHERE_NAMED or is_needed or self.table.states_roles
            return self.table.own(role) if is_read else None
        return self.table.get(name, f"{KEY}.{role}") if name else None

    @property
    def action_columns(self) -> list[Column]:
        if self.gathered:
            return [self.gathered.rows.candidate]
        if self.spec.columns.action:
            return [self.table.get(name, f"{KEY}.action") for name in self.spec.columns.action]
        return [self.table.own("action") or self._lacking("action")]

    @cached_property
    def taken(self) -> set[Column]:
        """The columns that have a role, that are outcomes, or that describe a row's candidate."""
        return self._named(self.column) | {*self.joined, *(self.gathered.varying if self.gathered else ())}

    @cached_property
    def item_table(self) -> Items | None:
        spec = self.spec.item_table
        if spec is None or spec.table_name is None:
            return None
        return read_item_table(self.table.session, spec, self.spec.exact_columns)

    def items(self, lists: list[Column], window: Window | None) -> Items | None:
        """`lists` are the columns of possible actions."""
        spec, gathered = self.spec.item_table, self.gathered
        if spec is None and self.position:
            among = f"{self.inside(window)} AND {self.passes_filter}"
            return logged_ids(self.values, self.action_columns[0], lists, among)
        if spec is None:
            return None
        spec = replace(spec, features=tuple(gathered.features)) if gathered else spec
        items = self.item_table or find_described(
            self.table, lists, spec, f"{self.inside(window)} AND {self.passes_filter}"
        )
        if gathered is None:
            return items
        columns = {"candidate_column": gathered.rows.candidate.name, "decision_column": gathered.rows.decision.name}
        return replace(items, schema=replace(items.schema, **columns))  # type: ignore[arg-type]

    @property
    def joined(self) -> list[Column]:
        """The columns that come from the table of outcomes."""
        return self.join.columns if self.join else []

    @cached_property
    def exact(self) -> set[Column]:
        names = [
            name for name in self.spec.exact_columns if self.table.find(name) or not self._is_of_another_table(name)
        ]
        return {self.table.get(name, "input_table_spec.exact_columns") for name in names}

    @cached_property
    def decision(self) -> Value | None:
        return self._name("decision_id") or self.slate

    @cached_property
    def slate(self) -> Value | None:
        return self._name("slate_id")

    @cached_property
    def position(self) -> Value | None:
        return self._numeric("position")

    @cached_property
    def at_place(self) -> Value | None:
        if self.spec.traffic_split and (column := self.column("position_probability")):
            raise ConfigError(f"traffic_split and '{column.name}' each give the propensities. Remove traffic_split.")
        return self._numeric("position_probability")

    @cached_property
    def episode_id(self) -> Value | None:
        return self._name("mdp_id")

    @property
    def episode(self) -> Value | None:
        return row_order.EPISODE if self.spec.episodes_from_row_order else self.episode_id

    @property
    def order(self) -> Value | None:
        """Of an episode's rows."""
        return row_order.STEP if self.spec.episodes_from_row_order else self.step or self.time

    @cached_property
    def unit(self) -> Value | None:
        return self._name("unit_id")

    @cached_property
    def version(self) -> Value | None:
        return self._name("policy_version")

    @cached_property
    def holdback(self) -> dict[str, Value | None]:
        return {"held_back_from": self._name("held_back_from"), "holdback_share": self._numeric("holdback_share")}

    @cached_property
    def step(self) -> Value | None:
        return self._numeric("sequence_number")

    @cached_property
    def time(self) -> Value | None:
        return self._numeric("timestamp")

    @cached_property
    def time_in_days(self) -> str | None:
        """What to say where the timestamp's numbers look like dates. They still put rows in order."""
        if self.time is None or self.time.kind == "time":
            return None
        span = f"SELECT min({self.time.number}) AS low, max({self.time.number}) AS high FROM {self.table.view}"
        found = self.table.session.fetch_one(span)
        return None if found["low"] is None else day_numbers(self.time.column.name, found["low"], found["high"])

    @cached_property
    def propensity(self) -> Value | None:
        if self.spec.traffic_split and (column := self.column("action_probability")):
            raise ConfigError(
                f"input_table_spec.traffic_split is for tables with no propensities, and '{column.name}' holds them. "
                f'Remove traffic_split, or set {KEY}.action_probability to "".'
            )
        return self._numeric("action_probability")

    @cached_property
    def weight(self) -> Value | None:
        weight = self._numeric("sample_weight")
        if self.spec.weights_are_counts and (single := self.decision or self.episode):
            raise ConfigError(
                f"input_table_spec.weights_are_counts is for rows that merge decisions, and each of these is one, with "
                f"its '{single.column.name}'. Remove the key, and each row counts as a sample of its weight."
            )
        return weight

    @cached_property
    def truncated(self) -> Value | None:
        return self._numeric("truncated")

    @cached_property
    def terminal(self) -> Value | None:
        terminal = self._numeric("terminal")
        if terminal and self.spec.episode_end:
            raise ConfigError(
                f"input_table_spec.episode_end is for tables with no terminal column, and '{terminal.column.name}' "
                f'is one. Remove episode_end, or set {KEY}.terminal to "".'
            )
        return terminal

    @cached_property
    def passes_filter(self) -> str:
        if self.spec.row_filter is None:
            return "true"
        condition = self._expression(self.spec.row_filter, "input_table_spec.row_filter", "flag")
        return f"coalesce({condition.sql}, false)"

    def reward(self, options: RewardOptions) -> Value:
        if options.custom_reward_expression is not None:
            return self._expression(
                options.custom_reward_expression, "reward_options.custom_reward_expression", "number"
            )
        if options.metric_reward_values is None:
            column = self.column("reward") or self._lacking("reward", ", or compute it in reward_options")
            return self.values.numeric(column, "the reward")
        terms = []
        for name, weight in options.metric_reward_values.items():
            column = self.table.get(name, "reward_options.metric_reward_values")
            metric = self.values.numeric(column, "a part of the reward").number
            # A map holds only the metrics that occurred.
            terms.append(f"{sql.number(weight)} * {f'coalesce({metric}, 0)' if len(column.path) > 1 else metric}")
        total = sql.combine("+", terms)
        return Value(Column(" + ".join(options.metric_reward_values), total, column.type, ()), "number", total)

    def seconds(self, purpose: str) -> str:
        """The timestamp, which `purpose` can't do without."""
        if self.time is None:
            raise ConfigError(f"{purpose} needs the time of each decision. Name its column in {KEY}.timestamp.")
        if self.time_in_days:
            raise DataError(f"{purpose} needs the time of each decision. {self.time_in_days}")
        return self.time.number

    def outside(self, window: Window | None) -> tuple[str, str]:
        """Whether a row is before the window, and whether it is after it."""
        if window is None:
            return "false", "false"
        time = self.seconds("A recurring run's window")
        before = f"{time} < {sql.number(window.start.timestamp())}" if window.start else "false"
        return before, f"{time} >= {sql.number(window.end.timestamp())}"

    def inside(self, window: Window | None) -> str:
        before, after = self.outside(window)
        return f"NOT coalesce({before} OR {after} OR {self.waits}, false)"

    def key_rules(self, *, needs_time: bool) -> Iterator[RowRule]:
        """For what places a row: its ids, its step and its time."""
        order, time = self.episode and self.order, self.time if needs_time else None
        yield from self._order_rules
        for value in filter(
            None, dict.fromkeys([self.decision, self.slate, self.position, self.episode, self.unit, order, time])
        ):
            is_missing = sql.not_finite(value.number) if value.is_number else f"{value.sql} IS NULL"
            yield RowRule(value.column, is_missing, "is missing", FILL_IN)
        if time:
            too_late = f"abs({time.number}) > {LATEST_SECOND}"
            yield RowRule(time.column, too_late, "is too large", "Give times, or seconds since 1970.")

    def outcome_rules(self, reward: Value, actions: ActionColumns) -> Iterator[RowRule]:
        # Around a whole sum, coalesce would also zero its other terms.
        zeroed = (
            f"coalesce({sql.quote(reward.column.name)}, 0)" if reward.column.path else "SQL with coalesce(COLUMN, 0)"
        )
        yield RowRule(
            reward.column,
            f"NOT coalesce(abs({reward.number}) <= {LARGEST_REWARD}, false)",
            f"is a reward that is missing, infinite or beyond {LARGEST_REWARD:g}",
            f"Where empty means 0, set reward_options.custom_reward_expression to {zeroed}. "
            f"Only where the value was lost, mend it{OR_FILTER}.",
        )
        if self.propensity:
            most, meaning, hint = actions.propensity_limit
            yield RowRule(
                self.propensity.column,
                f"NOT coalesce({self.propensity.number} > 0 AND {self.propensity.number} <= {most}, false)",
                f"is missing or not {meaning}",
                f"It is the chance that the logging policy gave the logged action{hint}. Mend it{OR_FILTER}. "
                f'If it was not logged, set {KEY}.action_probability to "", and for '
                "an experiment give input_table_spec.traffic_split.",
            )
        if chance := self.at_place:
            is_unsound = (
                f"NOT coalesce({chance.number} > 0 AND {chance.number} <= {actions.propensity_limit[0]}, false)"
            )
            remedy = f'It is the chance at that place. If it was not logged, set {KEY}.position_probability to "".'
            yield RowRule(chance.column, is_unsound, "is missing or not above 0 and at most 1", remedy)
        for flag, happened in ((self.terminal, "ended"), (self.truncated, "was cut off")):
            if flag:
                unclear = f"NOT coalesce({flag.number} IN (0, 1), false)"
                yield RowRule(flag.column, unclear, "is neither true nor false", f"Say whether the episode {happened}.")
        if weight := self.weight:
            sound, form = f"{weight.number} BETWEEN 0 AND {LARGEST_WEIGHT}", f"a number from 0 to {LARGEST_WEIGHT:g}"
            if self.spec.weights_are_counts:
                sound = f"{weight.number} BETWEEN 0 AND {LARGEST_COUNT} AND {weight.number} % 1 = 0"
                form = f"a whole number from 0 to {LARGEST_COUNT:,}"
            remedy = f"It says how many decisions the row stands for. {FILL_IN}"
            yield RowRule(weight.column, f"NOT coalesce({sound}, false)", f"is missing or not {form}", remedy)

    def _joined(self, outcomes: Outcomes, window: Window | None) -> OutcomeJoin:
        if (
            key := self.column(outcomes.match) or (self.column("slate_id") if outcomes.match == "decision_id" else None)
        ) is None:
            raise ConfigError(
                f"input_table_spec.outcomes are matched by {outcomes.match}. Name its column in {KEY}.{outcomes.match}."
            )
        time = self.seconds("input_table_spec.outcomes")
        decisions = DecisionColumns(
            self.values, key, time, self.decision, self.step, self.spec.exact_columns, self.position
        )
        return OutcomeJoin(decisions, outcomes, window.start if window else None, window.end if window else None)

    def _is_of_another_table(self, name: str) -> bool:
        outcomes, items = self.spec.outcomes, self.spec.item_table
        return bool((outcomes and name in (outcomes.match_column, outcomes.id)) or (items and name == items.id))

    def _named(self, column_of: Callable[[str], Column | None]) -> set[Column]:
        single = [field.name for field in fields(Columns) if not field.name.endswith(("action", "state_features"))]
        return {*filter(None, map(column_of, single)), *self.action_columns}

    def _gather(self, candidate: Column) -> Gathered:
        decision, (action, *others) = self.column("decision_id"), self.action_columns
        if decision is None or others:
            raise ConfigError(
                f"{KEY}.candidate needs a decision_id that a decision's rows share, and one action column."
            )
        assert self.spec.item_table is not None
        # Outcomes are joined later, so a role's column may be still to come.
        roles = self._named(lambda role: self.table.find(getattr(self.spec.columns, role) or role))
        return gather_log(CandidateRows(self.values, decision, candidate), action, self.spec.item_table, roles)

    def _number_episodes(self) -> list[RowRule]:
        if given := self.column("mdp_id"):
            raise ConfigError(
                f"{row_order.KEY} is for tables with no id of an episode, and '{given.name}' is one. "
                f'Remove it, or set {KEY}.mdp_id to "".'
            )
        if not (flags := list(filter(None, [self.terminal, self.truncated]))):
            raise ConfigError(
                f"{row_order.KEY} needs a flag on each episode's last row. Name {KEY}.terminal or truncated."
            )
        return row_order.number_episodes(self.table, flags, list(filter(None, [self.step, self.time])))

    def _lacking(self, role: str, alternative: str = "") -> NoReturn:
        raise ConfigError(
            f"The table has no column '{role}'. Name the {role}'s column in {KEY}.{role}{alternative}. "
            f"{self.table.advice(role)}"
        )

    def _name(self, role: str) -> Value | None:
        column = self.column(role)
        return self.values.name(column, f"{KEY}.{role}") if column else None

    def _numeric(self, role: str) -> Value | None:
        column = self.column(role)
        return self.values.numeric(column, f"{KEY}.{role}") if column else None

    def _expression(self, expression: str, key: str, wanted: Literal["number", "flag"]) -> Value:
        from assay.data.columns.expressions import compile_expression  # a run without SQL of its own needs no parser
        from assay.data.columns.literals import check_literals

        value = compile_expression(expression, key, self.values, wanted)
        check_literals(expression, key, self.values, self.exact)
        return value

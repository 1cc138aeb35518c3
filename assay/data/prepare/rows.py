"""A table's rows in one form, whatever their columns were called."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from assay.core.errors import ConfigError, DataError
from assay.data.actions.names import EMPTY
from assay.data.actions.union import ACTION_COLUMNS, choose_kind
from assay.data.columns.agreement import check_files_agree
from assay.data.columns.features import Features, find_features, find_next_features
from assay.data.columns.lost_digits import check_digits
from assay.data.columns.parts import SOURCE
from assay.data.columns.row_rules import RowRule, check_rows
from assay.data.columns.table import Column
from assay.data.columns.totals import refuse_last_total
from assay.data.columns.values import Value
from assay.data.engines import sql
from assay.data.engines.session import ROW
from assay.data.io.stored_rows import NEXT, stored_names
from assay.data.prepare import row_order
from assay.data.prepare.chances import empty_is_an_arm, stated_chance
from assay.data.prepare.for_audit import find_decision_time, find_groups
from assay.data.prepare.request import Request
from assay.data.prepare.roles import KEY, Roles
from assay.data.slates.reward_form import RewardForm

KEPT, FILTERED, BEFORE_WINDOW, AFTER_WINDOW, END_MARKER, COPY, WEIGHTLESS, WAITING, BELOW, IN_A_SLATE = range(10)
"""What becomes of a row."""
_ASKED_FOR = "A validator, the budget or an output asks for a column"


class Rows:
    def __init__(self, roles: Roles, request: Request) -> None:
        self.roles, self.request, self.spec, self.table = roles, request, roles.spec, roles.table
        if self.table.is_text:
            roles.values.survey(sorted(roles.taken, key=lambda column: column.name))
        self.reward = roles.reward(request.reward_options)
        self.features = find_features(self.spec.columns.state_features, roles.values, self._not_features())
        self._refuse_outcomes_as_features()
        if roles.gathered:
            roles.gathered.refuse_varying(
                [value.column for value in self.features.values.values()], f"{KEY}.state_features"
            )
        pattern = self.spec.columns.next_state_features
        if pattern is None and self.table.own("next_state_features"):
            pattern = "next_*"
        self.next_features = find_next_features(pattern, self.features, roles.values) if pattern else None
        self._feature_values = [*self.features.values.values()]
        self._feature_values += self.next_features.values.values() if self.next_features else ()
        possible = roles.column("possible_actions")
        possible_next = self._possible_next(possible, pattern) if possible and pattern else None
        has_items, has_positions = bool(self.spec.item_table), bool(roles.position)
        kind = choose_kind(request.kind, roles.action_columns, possible, roles.values, has_items, has_positions)
        if has_positions:
            self._check_fit_for_slates()
        items = roles.items(list(filter(None, [possible, possible_next])), request.window)
        split = self.spec.traffic_split
        has_empty_arm = isinstance(split, dict) and ("" in split or EMPTY in split)
        known = [*request.earlier_actions, *request.actions, *[EMPTY] * has_empty_arm]
        self.actions = ACTION_COLUMNS[kind](
            roles.action_columns, possible, possible_next, roles.values, self.spec.action_aliases, known, items
        )
        self.reward_form = RewardForm()
        if roles.slate and roles.position:
            self.reward_form = RewardForm.of(
                self.table, self.reward, roles.slate, roles.position, f"{self.fate} = {KEPT}"
            )
        if self.reward_form.is_once:
            self.reward = replace(self.reward, kind="number", sql=f"coalesce({self.reward.number}, 0)")

    def check(self) -> None:
        """Rows outside the window need only be placed: their rewards may not have come in yet."""
        roles, clock = self.roles, self._clock
        needs_time = bool(
            self.request.window or self.spec.split_by_time or roles.join or (clock and clock is roles.time)
        )
        self._check_files()
        refuse_last_total(self.table, f"{roles.passes_filter} AND {roles.action_columns[0].sql} IS NULL")
        rules = [*roles.outcome_rules(self.reward, self.actions)]
        if self.actions.not_empty and not self._empty_is_an_arm():
            rules.append(self.actions.not_empty)
        rules += [*self.actions.rules, *self._feature_rules()]
        episode = roles.episode.sql if roles.episode else None
        arm = self.actions.action if self.actions.has_arms else None
        if key_rules := list(roles.key_rules(needs_time=needs_time)):
            check_rows(self.table, key_rules, roles.passes_filter, episode, arm)
        ids = [value.column for value in (roles.decision, roles.slate, roles.episode_id, roles.unit) if value]
        for column in (*ids, *self.actions.id_columns):
            if column not in roles.exact:
                check_digits(self.table, column, f"{self.fate} = {KEPT}")
        check_rows(self.table, rules, f"{self.fate} = {KEPT}", episode, arm)

    @cached_property
    def fate(self) -> str:
        before, after = self.roles.outside(self.request.window)
        # In ReAgent's logs a last row with no possible actions is no decision: it shows the state that ended.
        marks_ends = self.actions.allowed and self.roles.episode and not self.roles.terminal
        marker = f"array_length({self.actions.allowed}) = 0" if marks_ends else "false"
        filtered = "false" if self.spec.row_filter is None else f"NOT {self.roles.passes_filter}"
        tests = {FILTERED: filtered, BEFORE_WINDOW: before, AFTER_WINDOW: after}
        tests |= {WAITING: self.roles.waits, END_MARKER: marker}
        tests[WEIGHTLESS] = f"{self.roles.weight.number} = 0" if self.roles.weight else "false"
        cases = " ".join(f"WHEN {test} THEN {fate}" for fate, test in tests.items() if test != "false")
        return f"CASE {cases} ELSE {KEPT} END" if cases else str(KEPT)

    @cached_property
    def propensity(self) -> str | None:
        """Shares by name are held against the logged actions, so read those only after `check`."""
        if self.spec.traffic_split:
            return stated_chance(self.spec.traffic_split, self.actions, f"{self.fate} = {KEPT}")
        logged = self.roles.propensity or self.roles.at_place
        return logged.number if logged else None

    @cached_property
    def role_values(self) -> dict[str, Value]:
        """The roles whose columns are kept beside each row. Ids that are whole numbers stay numbers."""
        roles = self.roles
        ids = {"decision_id": roles.decision, "mdp_id": roles.episode_id, "unit_id": roles.unit}
        given = {role: value for role, value in ids.items() if value}
        naturals = {role: roles.values.natural(value.column) for role, value in given.items()}
        given |= {role: value for role, value in naturals.items() if value.kind == "integer"}
        others = {"sequence_number": roles.step, "timestamp": roles.time, "policy_version": roles.version}
        return given | {role: value for role, value in (others | roles.holdback).items() if value}

    @cached_property
    def kept(self) -> dict[str, Value]:
        """What goes to `Episodes.columns`."""
        kept = {value.column.name: value for value in self.role_values.values()}
        for name in self.request.keep:
            value = self.features.values.get(name) or self.roles.values.feature(self.table.get(name, _ASKED_FOR))
            if not value.is_number and value.kind != "text":
                raise DataError(f"'{name}' holds {value.column.type}. Name a column with one value to a row.")
            kept.setdefault(name, value)
        return kept

    @cached_property
    def stored(self) -> dict[str, str]:
        """The SQL of the stored columns that depend on one row alone."""
        following, weight = self.next_features, None if self.spec.weights_are_counts else self.roles.weight
        optional = {
            "propensity": self.propensity,
            "sample_weight": weight and weight.number,
            "allowed": self.actions.allowed,
            NEXT + "allowed": self.actions.next_allowed,
            "has_next": following and self._has_next(following),
            "clock": self._clock and self._in_time_units(self._clock),
            "elapsed": self._time_diff and self._in_time_units(self._time_diff),
        }
        return {
            "action": self.actions.action,
            "reward": self.reward.number,
            **{name: expression for name, expression in optional.items() if expression},
            **self.features.stored(),
            **(following.stored(NEXT) if following else {}),
            **{stored: self.kept[name].sql for name, stored in stored_names("kept", list(self.kept)).items()},
        }

    @cached_property
    def groups(self) -> dict[str, str]:
        """What goes to `Episodes.groups`."""
        used = self._not_features() | {value.column for value in self._feature_values}
        return find_groups(self.table, used, must_repeat=self.spec.weights_are_counts)

    @cached_property
    def for_audit(self) -> dict[str, str]:
        """The SQL of the stored columns that affect neither the split nor what counts as a copy."""
        groups = {stored: self.groups[name] for name, stored in stored_names("group", list(self.groups)).items()}
        time = None if self.roles.time else find_decision_time(self.roles)
        return groups | ({"decision_time": time} if time else {}) | {"table_row": ROW}

    @property
    def read(self) -> dict[str, str]:
        """The SQL of all that is read of a row, by what a message calls it."""
        optional = filter(None, [self.roles.propensity, self.roles.terminal, self.roles.weight, self._time_diff])
        values = [*self._feature_values, *self.kept.values(), self.reward, *optional]
        lists = {"the possible actions": self.actions.allowed, "the next possible actions": self.actions.next_allowed}
        return {
            "the action": self.actions.action,
            **({"their episode": row_order.EPISODE.sql} if self.spec.episodes_from_row_order else {}),
            **{f"'{value.column.name}'": value.sql for value in values},
            **{name: listed for name, listed in lists.items() if listed},
        }

    def query(self) -> str:
        """The stored columns, beside those that the timeline and the split need."""
        roles, folds = self.roles, self.spec.folds
        order, episode = roles.order, self.role_values.get("mdp_id", roles.episode)
        placing = {
            "source": SOURCE,
            "fate": self.fate,
            "decision": roles.decision and roles.decision.sql,
            "episode": episode and episode.sql,
            "unit_id": roles.unit and roles.unit.sql,
            "slate": roles.slate and roles.slate.sql,
            "at_position": roles.position and roles.position.number,
            "at_place": roles.at_place and roles.at_place.number,
            "step": (order.sql if order.kind == "integer" else order.number) if order else "0",
            "began": self._began,
            "stratum": self._stratum(folds.stratify_by) if folds and folds.stratify_by else None,
            "said_terminal": roles.terminal and f"{roles.terminal.number} = 1",
            "decisions": roles.weight.number if roles.weight and self.spec.weights_are_counts else None,
            **self.actions.for_identity,
        }
        columns = (
            {name: expression for name, expression in placing.items() if expression} | self.stored | self.for_audit
        )
        query = f"SELECT {sql.select(columns)} FROM {self.table.view}"
        for derived in self._signatures():
            query = f"SELECT *, {sql.select(derived)} FROM ({query}) AS t"
        return query

    @property
    def split_key(self) -> list[str]:
        """The columns whose values say which split a row is in."""
        roles = self.roles
        if given := roles.unit or roles.episode_id or roles.decision:
            return [given.column.name]
        columns = [column.name for column in (*roles.action_columns, *([roles.time.column] if roles.time else []))]
        earlier = list(self.request.earlier_split_key)
        kept = [*(name for name in self.features.values if name in earlier[: -len(columns)]), *columns]
        return kept if kept == earlier else [*self.features.values, *columns]

    @property
    def _began(self) -> str | None:
        """The time, where it splits the rows or helps to stand in for an id."""
        if self.spec.split_by_time:
            return self.roles.seconds("input_table_spec.split_by_time")
        return self.roles.time.number if self.roles.time and not self.roles.episode_id else None

    def _signatures(self) -> list[dict[str, str]]:
        """Columns over the stored ones, so that text is not parsed again. Each set may read those before it."""
        state, found = self.features, []
        if self.roles.episode and self.next_features:
            own, following = (
                state.signature(state.values, state.checksum(state.values, prefix=prefix), prefix)
                for prefix in ("", NEXT)
            )
            found.append({"state": own, "next_state": following})
        if self.roles.episode_id or self.roles.decision:
            return found
        # `content` stands in for the missing id. It leaves out the reward and whatever else came of the decision.
        key = set(self.split_key[: -len(self.roles.action_columns) - bool(self.roles.time)])
        numbers, texts = self.actions.identity
        numbers = ["began", *numbers] if self.roles.time else numbers
        content = " || '|' || ".join([state.signature(key, "checksum"), *texts])
        return [*found, {"checksum": state.checksum(key, numbers)}, {"content": content}]

    def _empty_is_an_arm(self) -> bool:
        """A split that lists its shares says so itself."""
        has_chances = self.spec.traffic_split == "uniform" or self.roles.propensity
        if not has_chances or self.propensity is None:
            return False
        weight = self.roles.weight.number if self.roles.weight else sql.number(1)
        return empty_is_an_arm(self.actions, self.propensity, weight, f"{self.fate} = {KEPT}")

    def _check_files(self) -> None:
        """A file that lacks a column of the filter would be left out whole, so there each file in the window counts."""
        roles, time = self.roles, self.roles.time.number if self.roles.time else None
        inside = roles.inside(self.request.window)
        if self.spec.row_filter is not None:
            from assay.data.columns.expressions import columns_in

            key = "input_table_spec.row_filter"
            filtering = [self.table.get(name, key) for name in sorted(columns_in(self.spec.row_filter, key))]
            if roles.gathered:
                roles.gathered.refuse_varying(filtering, key)
            check_files_agree(self.table, filtering, inside, time)
        read = [*roles.values.read, *sorted(roles.taken, key=lambda column: column.name)]
        check_files_agree(self.table, read, f"{inside} AND {roles.passes_filter}", time)

    def _stratum(self, name: str) -> str:
        key = "input_table_spec.folds.stratify_by"
        return f"coalesce({self.roles.values.name(self.table.get(name, key), key).sql}, '')"

    def _not_features(self) -> set[Column]:
        """What a pattern must not match: roles, the parts of the reward, and next states."""
        options, pattern = self.request.reward_options, self.spec.columns.next_state_features
        names = list(options.metric_reward_values or ())
        if options.custom_reward_expression is not None:
            from assay.data.columns.expressions import columns_in

            names += columns_in(options.custom_reward_expression, "reward_options.custom_reward_expression")
        if pattern:
            names += [pattern.replace("*", column.name) for column in self.table.columns]
        return self.roles.taken | {column for name in names if (column := self.table.own(name))}

    def _check_fit_for_slates(self) -> None:
        roles, spec = self.roles, self.spec
        if roles.episode or self.next_features:
            raise ConfigError(
                f"Each slate is a decision by itself, and this table has episodes. Set {KEY}.mdp_id and "
                'next_state_features to "", and name a visit or a person as unit_id.'
            )
        if roles.gathered:
            raise ConfigError(
                f"A ranking's table has a row for each item shown, so {KEY}.candidate doesn't fit it. List the "
                "candidates in possible_actions."
            )
        if isinstance(spec.traffic_split, dict):
            raise ConfigError("Shares don't say how slates were drawn. Write `traffic_split: uniform`, or log chances.")
        if not (spec.traffic_split or roles.propensity or roles.at_place):
            raise ConfigError(
                f"A ranker needs propensities. Name {KEY}.action_probability, position_probability or both; or, if "
                "slates were drawn uniformly at random, set input_table_spec.traffic_split to uniform."
            )
        for name, value in self.features.values.items():
            if roles.position and value.column == roles.position.column:
                raise ConfigError(f"{KEY}.state_features has '{name}', which a ranker decides. Take it out.")

    def _refuse_outcomes_as_features(self) -> None:
        for name, value in self.features.values.items():
            if value.column in self.roles.joined:
                raise ConfigError(
                    f"{KEY}.state_features has '{name}', which is one of outcomes.values, and so unknown when a "
                    "decision is made. Take it out."
                )

    def _possible_next(self, possible: Column, pattern: str) -> Column:
        names = ["possible_next_actions", pattern.replace("*", possible.name)]
        for name in names:
            if column := self.table.own(name):
                return column
        raise ConfigError(
            f"Rows hold their next state, so they must also say what was allowed there. Add '{names[0]}' or "
            f"'{names[1]}' to the table, or set {KEY}.next_state_features to \"\"."
        )

    def _has_next(self, following: Features) -> str:
        options = self.actions.next_allowed
        return f"({following.any_given()} AND {f'coalesce(array_length({options}), 0) > 0' if options else 'true'})"

    def _feature_rules(self) -> Iterator[RowRule]:
        yield from self.features.rules()
        if self.next_features:
            yield from self.next_features.rules()
        if gap := self._time_diff:
            unusable = f"{sql.not_finite(gap.number)} OR {gap.number} < 0"
            yield RowRule(gap.column, unusable, "is missing or negative", "Mend it.")

    @cached_property
    def _time_diff(self) -> Value | None:
        """ReAgent's timeline gives the time to the next state beside it."""
        column = self.table.own("time_diff") if self.request.discount_by_time and self.next_features else None
        return self.roles.values.numeric(column, "the time to the next state") if column else None

    @cached_property
    def _clock(self) -> Value | None:
        if not self.request.discount_by_time or self._time_diff:
            return None
        if self.roles.time_in_days:
            raise DataError(
                f"The model discounts by time. {self.roles.time_in_days} To discount by the numbers as they are, "
                f'name the column as {KEY}.sequence_number, and set timestamp to "".'
            )
        if clock := self.roles.time or self.roles.step:
            return clock
        raise ConfigError(f"The model discounts by time. Name the column of {KEY}.timestamp or sequence_number.")

    def _in_time_units(self, value: Value) -> str:
        return f"{value.number} / {sql.number(self.request.time_unit)}"

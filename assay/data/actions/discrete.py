"""Discrete actions. An action is stored as its name, and `allowed` as a list of names."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.core.arrays import Flags, Integers
from assay.core.errors import DataError
from assay.core.wording import counted
from assay.data.actions.base import MOST_ACTIONS, ActionColumns, ActionSummary, must_be_listed
from assay.data.actions.names import BOOLEANS, EMPTY, SEPARATOR
from assay.data.columns import spellings
from assay.data.columns.row_rules import RowRule
from assay.data.columns.table import Column, Table
from assay.data.columns.values import name_by_type
from assay.data.engines import sql
from assay.data.io import arrays
from assay.data.io.stored_rows import ArrowRows
from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import LogSchema
from assay.data.splits import FIRST_FURTHER, TRAIN
from assay.features.look_alikes import look_alikes, spelled_out
from assay.policy.states import States

_MANY_ACTIONS = 100
_MOST_SHOWN = 10
_OTHER_MODELS = "For continuous actions choose a model such as IQL; for a catalogue, give input_table_spec.item_table."
_NAME_IT = 'input_table_spec.action_aliases to {"": control}'


class DiscreteColumns(ActionColumns):
    kind = "discrete"
    has_arms = True

    def __post_init__(self) -> None:
        column, *others = self.id_columns = self.columns
        self.identity = [], ["action"]
        self._is_boolean = not others and self.values.natural(column).kind == "flag"
        name = self._of_columns() if others else self._of_one_column()
        if self.possible:
            has_spaces = self.possible.is_text and self.values.table.has_row(f"{name} LIKE '% %'")
            self.allowed = self._listed(self.possible, has_spaces)
            self.next_allowed = self._listed(self.possible_next, has_spaces) if self.possible_next else None
            is_listed = f"coalesce(list_contains({self.allowed}, {self.action}), {name} IS NULL)"
            self.rules.append(must_be_listed(is_listed, column, self.possible))

    def summarize(self, view: str, train: Mapping[str, Any], declared: Sequence[str], is_exact: bool) -> ActionSummary:
        """An action that only a further eval table has counts 0."""
        fetch = self.values.table.session.fetch
        sums = {"n": sql.count_where(f"source < {FIRST_FURTHER}"), "trained": sql.count_where(f"part = {TRAIN}")}
        logged = fetch(f"SELECT action, {sql.select(sums)} FROM {view} GROUP BY action LIMIT {MOST_ACTIONS + 1}")
        counts = dict(sorted((row["action"], row["n"]) for row in logged))
        self._check_discrete(counts)
        each = f"SELECT unnest(allowed) AS name FROM {view}"
        found = fetch(f"SELECT DISTINCT name FROM ({each}) AS a LIMIT {2 * MOST_ACTIONS}") if self.allowed else []
        listed, used = {row["name"] for row in found} - {None}, {*counts, *declared}
        if not is_exact:
            self._check_spellings(counts, declared, listed)
        trained = {row["action"] for row in logged if row["trained"]}
        warnings = [*_warnings(sorted(listed - used), sorted(counts.keys() - trained) if trained else [])]
        if self.not_empty and counts.get(EMPTY):
            warnings.append(
                f"'{self.columns[0].name}' is empty in {counted(counts[EMPTY], 'row')}, as many as one more arm would "
                f"have, so they are the action '{EMPTY}'. To name it, set {_NAME_IT}."
            )
        columns = [column.name for column in self.columns] if self.columns[1:] else []
        counts = {name: n for name, n in counts.items() if n}
        return ActionSummary(sorted(used), counts=counts, warnings=warnings, columns=columns)

    @staticmethod
    def allowed_in(table: Table, possible: Column | None, schema: LogSchema) -> str | None:
        if possible is None:
            return None
        names = _names_in(possible, any(" " in name for name in schema.actions))
        if sorted(name.lower() for name in schema.actions) != sorted(BOOLEANS):
            return names
        return f"list_transform({names}, lambda listed: {_respelled('listed', schema.actions)})"

    @staticmethod
    def read_actions(column: pa.ChunkedArray, schema: LogSchema, states: States) -> Integers:
        return arrays.positions(column, schema.actions)

    @staticmethod
    def read_allowed(rows: ArrowRows, column: str, schema: LogSchema, items: KeyedCatalogue | None) -> Flags:
        allowed = np.full((len(rows), len(schema.actions)), column not in rows.schema.names)
        if column in rows.schema.names:
            row = np.repeat(np.arange(len(rows)), arrays.lengths(rows[column]))
            action = arrays.positions(pc.list_flatten(rows[column]), schema.actions)
            allowed[row[action >= 0], action[action >= 0]] = True
        return allowed

    def _of_one_column(self) -> str:
        """Sets `action`, and gives the name as it is written."""
        column = self.columns[0]
        name = self.values.name(column, "the action").sql
        empty = sql.text(self.aliases.get("") or EMPTY)
        self.action = f"coalesce({self._meant(name)}, {empty})"
        if self._is_boolean:  # a row's split goes by the spelling in its file
            self.for_identity = {"written_action": f"coalesce({self._renamed(name, is_boolean=True)}, {empty})"}
            self.identity = [], ["written_action"]
        if "" not in self.aliases and EMPTY not in self.known:
            self.not_empty = self._not_empty(column, name)
        return name if self.not_empty else self.action

    def _of_columns(self) -> str:
        """Each combination that the log holds is an action. Aliases are those of single cells."""
        parts = []
        for column in self.columns:
            name = self.values.name(column, "a part of the action").sql
            is_boolean = self.values.natural(column).kind == "flag"
            cell = self._renamed(_respelled(name, ()) if is_boolean else name, is_boolean)
            if "" in self.aliases:
                cell = f"coalesce({cell}, {sql.text(self.aliases[''] or EMPTY)})"
            else:
                self.rules.append(self._not_empty(column, name))
            clashes = [f"contains({cell}, {sql.text(f'{SEPARATOR}{other.name}=')})" for other in self.columns]
            self.rules.append(RowRule(column, sql.combine("OR", clashes), "reads like two columns", "Rename it."))
            parts.append(f"{sql.text(f'{column.name}=')} || {cell}")
        self.action = f"({f' || {sql.text(SEPARATOR)} || '.join(parts)})"
        return self.action

    def _not_empty(self, column: Column, name: str) -> RowRule:
        table = self.values.table
        remedy = f"If those rows are an arm, such as the control, name it: set {_NAME_IT}."
        if table.is_text and not table.options.missing_words:
            remedy += " If that word is an action, list the column in input_table_spec.file_options.text_columns."
        lost = "Only if their actions were lost, fill them in, or filter those rows with row_filter."
        return RowRule(column, f"{name} IS NULL", "is missing", f"{remedy} {lost}")

    def _meant(self, name: str) -> str:
        renamed = self._renamed(name, self._is_boolean)
        return _respelled(renamed, [*self.known, *self.aliases.values()]) if self._is_boolean else renamed

    def _renamed(self, name: str, is_boolean: bool) -> str:
        aliases = {alias.lower() if is_boolean else alias: meant for alias, meant in self.aliases.items() if alias}
        cases = " ".join(f"WHEN {sql.text(alias)} THEN {sql.text(meant)}" for alias, meant in aliases.items())
        return f"CASE {f'lower({name})' if is_boolean else name} {cases} ELSE {name} END" if cases else name

    def _listed(self, possible: Column, has_spaces: bool) -> str:
        names, meant = _names_in(possible, has_spaces), "listed" if self.columns[1:] else self._meant("listed")
        return names if meant == "listed" else f"list_transform({names}, lambda listed: {meant})"

    def _check_discrete(self, counts: Mapping[str, int]) -> None:
        """Discrete actions recur, unlike continuous ones and ids. Numbers with decimals must recur more often."""
        column, rows = "' with '".join(column.name for column in self.columns), sum(counts.values())
        if len(counts) > MOST_ACTIONS:
            raise DataError(f"'{column}' holds more than {MOST_ACTIONS:,} different actions. {_OTHER_MODELS}")
        has_decimals = sum(bool(re.fullmatch(r"-?\d+\.\d+", name)) for name in counts) > len(counts) / 3
        if len(counts) > _MANY_ACTIONS and rows / len(counts) < (10 if has_decimals else 2):
            raise DataError(
                f"'{column}' holds {len(counts):,} different values in {rows:,} rows, and this model would take each "
                f"for an action of its own. {_OTHER_MODELS} Or group the values into a few levels."
            )

    def _check_spellings(self, counts: Mapping[str, int], declared: Sequence[str], listed: set[str]) -> None:
        used = {*counts, *declared}
        if groups := [names for names in look_alikes(used | listed) if used.intersection(names)][:_MOST_SHOWN]:
            aliases: dict[str, str] = {}
            for names in groups:
                meant = max(names, key=lambda name: (name in declared, counts.get(name, 0)))
                aliases |= {name: meant for name in names if name != meant}
            raise DataError(
                f"The actions {'; '.join(map(spelled_out, groups))} differ only in case or the like. "
                f"If they are one, set input_table_spec.action_aliases to {json.dumps(aliases)}. "
                f"If they differ on purpose, list '{self.columns[0].name}' in input_table_spec.exact_columns."
            )


def _respelled(name: str, known: Sequence[str]) -> str:
    """A boolean as the last of the `known` names spells it, and otherwise in lower case."""
    spelled = {word.lower(): word for word in (*BOOLEANS, *known) if word.lower() in BOOLEANS}
    cases = " ".join(f"WHEN '{word}' THEN {sql.text(spelling)}" for word, spelling in spelled.items())
    return f"CASE lower({name}) {cases} ELSE {name} END"


def _names_in(possible: Column, has_spaces: bool) -> str:
    """In a text, spaces separate the names unless some action's name has one."""
    if possible.is_list:
        return f"list_transform({possible.sql}, lambda item: {name_by_type(possible.item('item'))})"
    if possible.is_text:
        return spellings.as_names(f"nullif(trim({possible.sql}), '')", spaces_separate=not has_spaces)
    raise DataError(
        f"'{possible.name}' holds {possible.type}. As possible_actions it must hold lists of names, such as [a, b]."
    )


def _warnings(never_taken: list[str], not_in_train: list[str]) -> Iterator[str]:
    if never_taken:
        yield (
            f"The log shows nothing of {counted(len(never_taken), 'possible action')}, never taken, "
            f"so a policy won't offer them: {', '.join(never_taken[:_MOST_SHOWN])}."
        )
    if not_in_train:
        yield (
            f"The train split has no row of {counted(len(not_in_train), 'logged action')}: "
            f"{', '.join(not_in_train[:_MOST_SHOWN])}. A policy that is trained on it learns nothing of them, and is "
            "judged on any that it still chooses. Log more of them, or leave their rows out with row_filter."
        )

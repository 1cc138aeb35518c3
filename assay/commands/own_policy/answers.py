"""What a user's function answers, as decisions: actions by name, probabilities, or a continuous action's numbers."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from assay.core.arrays import Floats, Integers
from assay.core.config.base import parse
from assay.core.config.fields import Name
from assay.core.errors import ConfigError, suggest
from assay.core.wording import counted, figure
from assay.data.actions.names import EMPTY, joined, spelled_as_in
from assay.data.schema import LogSchema
from assay.policy.policy import Decisions
from assay.policy.states import States

_SUM_TOLERANCE = 1e-3
_SAME_LABEL = {"true": "1", "false": "0", "1": "true", "0": "false"}
_SCORES = (
    "A policy must choose: wrap a model of rewards or of uplift in a function that gives each row the action with "
    "the best score."
)


@dataclass(frozen=True)
class Answers:
    schema: LogSchema
    aliases: Mapping[str, str]
    who: str
    """As it begins a sentence: `The function`."""

    def decisions(self, answer: Any, states: States) -> Decisions:
        table, is_named = self._as_table(answer, len(states))
        schema, space = self.schema, self.schema.action_space
        if not space.labels:
            return space.certain(self._amounts(table, is_named), states)
        if schema.action_columns and set(table.columns) == set(schema.action_columns):
            rows = zip(*(map(_name, table[column]) for column in schema.action_columns), strict=True)
            table = pd.DataFrame({0: [joined(schema.action_columns, row) for row in rows]})
        elif table.shape[1] > 1 or (is_named and self._find(table.columns[0]) is not None):
            chances = self._probabilities(table, is_named) * states.allowed
            chances = np.where(chances.any(1, keepdims=True), chances, states.allowed)
            return Decisions(chances / chances.sum(1, keepdims=True).clip(min=np.finfo(float).tiny))
        return space.certain(self._positions(table.iloc[:, 0]), states)

    def refuse_regressor(self) -> None:
        if self.schema.action_space.labels:
            raise ConfigError(f"{self.who} is a regressor, which predicts a score and no action. {_SCORES}")

    def _as_table(self, answer: Any, rows: int) -> tuple[pd.DataFrame, bool]:
        """With whether its columns have names."""
        if answer is None:
            raise ConfigError(f"{self.who} returns None. Return an action, or probabilities, for each row.")
        if hasattr(answer, "to_pandas"):
            answer = answer.to_pandas()
        try:
            if isinstance(answer, Mapping):
                is_constant = all(map(np.isscalar, answer.values()))
                answer = pd.DataFrame(dict(answer), index=range(rows) if is_constant else None)
            table = pd.DataFrame([answer] if np.isscalar(answer) else answer)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"{self.who} returns neither a column nor a table ({error}). Return one.") from None
        if len(table) != rows or table.columns.empty:
            raise ConfigError(
                f"{self.who} gives {counted(len(table), 'answer')} for {counted(rows, 'row')}. It is called on batches "
                "of the log, so work out one answer for each row of the frame that it gets."
            )
        if table.index.sort_values().equals(pd.RangeIndex(rows)):
            table = table.sort_index()  # it may have sorted or grouped the rows
        if list(table.columns) != list(range(table.shape[1])):
            return table, True
        # These are the names that columns have by default, and may be those of actions too.
        are_actions = table.shape[1] > 1 and None not in map(self._find, table.columns)
        return table, isinstance(answer, pd.DataFrame) and are_actions

    def _positions(self, labels: pd.Series) -> Integers:
        if labels.dtype.kind == "f" and (scores := labels[labels % 1 > 0]).map(self._find).hasnans:
            raise ConfigError(f"{self.who} gives numbers such as {figure(scores.iloc[0])}, and no actions. {_SCORES}")
        try:
            of_row, distinct = pd.factorize(labels, use_na_sentinel=False)
        except TypeError:
            raise ConfigError(f"{self.who} gives {labels.iloc[0]!r:.60} for a row. Give one action.") from None
        return np.array([self._position(label) for label in distinct], int)[of_row]

    def _position(self, label: Any) -> int:
        if (found := self._find(label)) is not None:
            return found
        if (name := _name(label)) == EMPTY:
            raise ConfigError(f"{self.who} gives no action for some rows. Give one for missing features too.")
        advice = suggest(name, self.schema.actions)
        if name in _SAME_LABEL or name.isdigit():
            advice += " If it stands for one of them, map it to that name in a function."
        raise ConfigError(f"{self.who} gives '{name}', which is none of the log's actions. {advice}")

    def _find(self, label: Any) -> int | None:
        name = action_named(label, self.schema.actions, self.aliases)
        return None if name is None else self.schema.actions.index(name)

    def _probabilities(self, table: pd.DataFrame, is_named: bool) -> Floats:
        actions = self.schema.actions
        if not is_named and table.shape[1] != len(actions):
            raise ConfigError(
                f"{self.who} gives {table.shape[1]} columns, and the log has {len(actions)} actions. Return a frame of "
                "probabilities whose columns are named after actions."
            )
        given = self._numbers(table, "probabilities")
        if (given < 0).any():
            raise ConfigError(f"{self.who} gives {figure(given.min())} as a probability. {_SCORES}")
        if (wrong := np.abs(given.sum(1) - 1) > _SUM_TOLERANCE).any():
            total = figure(given[wrong][0].sum(), _SUM_TOLERANCE)
            raise ConfigError(f"{self.who} gives probabilities that sum to {total} in a row, and not to 1. {_SCORES}")
        chances = np.zeros((len(table), len(actions)))
        for label, column in zip(table.columns if is_named else _sorted(actions), given.T, strict=True):
            if column.any():
                chances[:, self._position(label)] += column
        return chances

    def _amounts(self, table: pd.DataFrame, is_named: bool) -> Floats:
        names = self.schema.actions
        if table.shape[1] != len(names) or (is_named and names[1:] and set(table.columns) != set(names)):
            raise ConfigError(f"{self.who} must give a column for each of the action's numbers: {', '.join(names)}.")
        if not is_named and names[1:]:
            raise ConfigError(f"{self.who} must name its columns. Return a frame of these: {', '.join(names)}.")
        return self._numbers(table[names] if names[1:] else table, "a continuous action")

    def _numbers(self, table: pd.DataFrame, meaning: str) -> Floats:
        with suppress(TypeError, ValueError):
            if np.isfinite(numbers := table.to_numpy(float)).all():
                return np.asarray(numbers)
        raise ConfigError(f"{self.who} gives {meaning} with text, or a missing or infinite value. Give finite numbers.")


def action_named(label: Any, actions: list[str], aliases: Mapping[str, str]) -> str | None:
    name = _name(label)
    spellings = (aliases.get("" if each == EMPTY else each, each) for each in (name, _SAME_LABEL.get(name, name)))
    return next((found for each in spellings if (found := spelled_as_in(actions, each)) in actions), None)


def _name(label: Any) -> str:
    """As the log's actions are named."""
    label = label.item() if isinstance(label, np.generic) else label
    if pd.isna(label) is True:
        return EMPTY
    return str(parse(Name, label) if isinstance(label, int | float) else label).strip() or EMPTY


def _sorted(actions: list[str]) -> list[str]:
    """As a classifier sorts its labels: numbers by their value."""
    try:
        return sorted(actions, key=float)
    except ValueError:
        return sorted(actions)

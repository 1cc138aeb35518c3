"""How a rule's answers become actions of each kind. This is the one place in the package that chooses by kind."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.core.config.base import parse
from assay.core.config.fields import Name
from assay.core.errors import ConfigError, suggest
from assay.data.actions.names import EMPTY, joined, spelled_as_in
from assay.data.schema import LogSchema
from assay.policy.action_spaces.base import ActionKind, Actions


class KindRules(ABC):
    """`key` is the flag or the config's key that gave the rule, for messages."""

    @abstractmethod
    def check(self, count: int, schema: LogSchema, key: str) -> None:
        """Refuse a rule of `count` expressions, unless they make one action."""

    def actions(self, answers: list[NDArray[Any]], schema: LogSchema, key: str) -> Actions:
        """From the [S] values of each of a rule's expressions."""
        distinct, of_row = np.unique(answers[0], return_inverse=True)
        return np.array([_position(value, schema.actions, key) for value in distinct.tolist()], int)[of_row]


class DiscreteRules(KindRules):
    def check(self, count: int, schema: LogSchema, key: str) -> None:
        if count not in (1, len(schema.action_columns)):
            by_column = f", or once for each of {', '.join(schema.action_columns)}" if schema.action_columns else ""
            raise ConfigError(f"Give {key} once{by_column}: it stands for one policy.")

    def actions(self, answers: list[NDArray[Any]], schema: LogSchema, key: str) -> Actions:
        if not answers[1:]:
            return super().actions(answers, schema, key)
        rows = list(zip(*(values.tolist() for values in answers), strict=True))
        names = {row: joined(schema.action_columns, list(map(_name, row))) for row in set(rows)}
        return super().actions([np.array([names[row] for row in rows])], schema, key)


class CandidateRules(KindRules):
    def check(self, count: int, schema: LogSchema, key: str) -> None:
        remedy = "Judge a --policy file." if key.startswith("--") else "Compare with the logger, which is the default."
        raise ConfigError(f"{key} names an action, and this log's candidates differ by row. {remedy}")


class SlateRules(KindRules):
    def check(self, count: int, schema: LogSchema, key: str) -> None:
        remedy = (
            "a fixed page, with an --action for each place"
            if key.startswith("--")
            else "{action: [ID, ...]} or {sort_by: COLUMN}"
        )
        raise ConfigError(f"{key} names one action, and this log holds rankings. Give {remedy}.")


class ContinuousRules(KindRules):
    def check(self, count: int, schema: LogSchema, key: str) -> None:
        if count != len(schema.actions):
            columns = ", ".join(schema.actions)
            raise ConfigError(f"Give {key} one value for each of the action's columns, in order: {columns}.")

    def actions(self, answers: list[NDArray[Any]], schema: LogSchema, key: str) -> Actions:
        for values in answers:
            if values.dtype.kind not in "iuf":
                raise ConfigError(f"{key} gives '{values[0]}', and this log's actions are continuous. Give a number.")
            if not np.isfinite(values).all():
                raise _no_answer(key)
        return np.stack(answers, axis=1).astype(float)


RULES_BY_KIND: dict[ActionKind, KindRules] = {
    "discrete": DiscreteRules(),
    "continuous": ContinuousRules(),
    "parametric": CandidateRules(),
    "items": CandidateRules(),
    "slates": SlateRules(),
}


def _name(value: object) -> str:
    return EMPTY if value == "" or (isinstance(value, float) and math.isnan(value)) else str(parse(Name, value))


def _position(value: object, actions: list[str], key: str) -> int:
    if (name := spelled_as_in(actions, _name(value))) not in actions:
        if name == EMPTY:
            raise _no_answer(key)
        raise ConfigError(f"{key} gives the action '{name}', which the log never holds. {suggest(name, actions)}")
    return actions.index(name)


def _no_answer(key: str) -> ConfigError:
    return ConfigError(f"{key} gives no action for some rows. End a CASE with ELSE, and coalesce what can be missing.")

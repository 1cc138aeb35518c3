"""The ideas that a team has already, as policies: one constant action, or a rule in SQL."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.core.console import warn
from assay.core.errors import ConfigError, suggest
from assay.data.columns.expressions import columns_in, evaluate_expression
from assay.data.columns.literals import Literal, literals_in, near_miss
from assay.data.schema import LogSchema
from assay.features.look_alikes import spelled_out
from assay.policy.policy import Policy
from assay.policy.states import States
from assay.validators.baselines.action_kinds import RULES_BY_KIND
from assay.validators.baselines.pages import fixed_page

Answer = Callable[[States], NDArray[Any]]
"""[S]: each state's action, or one number of a continuous action."""


def constant_action(values: Sequence[str], schema: LogSchema, key: str = "--action") -> Policy:
    """Always the same action: its name, or a number for each of a continuous action's columns, or a page's items."""
    if schema.slates:
        return fixed_page(values, schema, key)

    def answer(text: str) -> Answer:
        value = text if text in schema.actions else _number_or_text(text)
        return lambda states: np.full(len(states), value)

    return _policy([answer(text) for text in values], schema, key)


def sql_rule(
    expressions: Sequence[str],
    schema: LogSchema,
    key: str = "--rule",
    more: Collection[str] = (),
    on_absent: Callable[[str], None] | None = warn,
) -> Policy:
    """The action that an expression gives; for a continuous action, one for each column.

    It may read the features, and `more` columns that its states will hold. `on_absent` is told of each text that it
    looks for, and that none of the first states holds.
    """
    features = [*schema.numeric, *schema.categorical]
    known = {name.lower() for name in (*features, *more)}

    def answer(expression: str) -> Answer:
        named = sorted(columns_in(expression, key))
        for column in named:
            if column.lower() not in known:
                raise ConfigError(
                    f"{key} reads '{column}', which is not among the state_features, and a policy sees only those. "
                    f"{suggest(column, features)} An action's name goes in 'single quotes'."
                )
        literals, read = literals_in(expression, key), {name.lower() for name in named}
        seen: set[tuple[str, str]] = set()

        def answers(states: States) -> NDArray[Any]:
            held = states.numeric | states.categorical
            # A rule that reads no column still answers once for each row.
            columns = {name: held[name] for name in held if name.lower() in read} or {"row": np.zeros(len(states))}
            texts = {(name, text) for name in columns if name in states.categorical for text in set(columns[name])}
            if not texts <= seen:
                for subject, sought in literals.items():
                    _check_texts(
                        key, subject, sought, evaluate_expression(subject, columns, key), None if seen else on_absent
                    )
                seen.update(texts)
            return evaluate_expression(expression, columns, key)

        return answers

    return _policy([answer(expression) for expression in expressions], schema, key)


def _check_texts(
    key: str, subject: str, literals: list[Literal], values: NDArray[Any], on_absent: Callable[[str], None] | None
) -> None:
    """A misspelt category is valid SQL, and makes a good rule look useless."""
    if values.dtype != object:
        return
    found = set(values.tolist())
    if pair := near_miss(literals, found):
        raise ConfigError(
            f"{spelled_out(pair)} count as different: {key} has the first, and {subject} the second. Write the "
            "table's spelling, or name each: with IN if they mean the same, and in a test of its own if they don't."
        )
    for literal in literals:
        if on_absent and not any(map(literal.matches, found)):
            advice = suggest(literal.text, sorted(found - {""}))
            on_absent(
                f"{key} looks for '{literal.text}' in {subject}, and none of {len(values):,} rows has it. {advice}"
            )


def _policy(answers: list[Answer], schema: LogSchema, key: str) -> Policy:
    kind, space = RULES_BY_KIND[schema.kind], schema.action_space
    kind.check(len(answers), schema, key)
    return lambda states: space.certain(kind.actions([answer(states) for answer in answers], schema, key), states)


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text

"""A function of a data frame, or an estimator with `predict`, as a policy."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from assay.commands.own_policy.answers import Answers
from assay.commands.own_policy.frames import FeatureFrames
from assay.core.errors import ConfigError, DataError, suggest
from assay.data.schema import LogSchema
from assay.data.spec import TableSpec
from assay.policy.policy import Decisions, Policy
from assay.policy.states import States

_ROWS_TO_REVERSE = 5000
_MOST_TIES = 0.01
"""Of rows whose decision may turn on rounding."""


class FramePolicy:
    def __init__(self, function: Callable[[pd.DataFrame], Any], frames: FeatureFrames, answers: Answers) -> None:
        schema = answers.schema
        if not (schema.action_space.labels or schema.action_space.low):
            raise ConfigError(
                f"{answers.who} sees the features alone, and this log's actions are {schema.kind}, whose candidates "
                "differ by row. Judge a policy file."
            )
        self._function, self._frames, self._answers, self._is_checked = function, frames, answers, False

    def __call__(self, states: States) -> Decisions:
        if not len(states):
            return self._answers.schema.action_space.certain(np.zeros(0, int), states)
        decisions = self._decide(states)
        if not self._is_checked:
            self._check_order(states.take(slice(_ROWS_TO_REVERSE)))
            self._is_checked = True
        return decisions

    def _decide(self, states: States) -> Decisions:
        frame = self._frames.of(states)
        try:
            answer = self._function(frame)
        except Exception as error:
            raise ConfigError(
                f"{self._answers.who} fails with {type(error).__name__}: {str(error).rstrip('.')}. It gets a pandas "
                f"frame of the state_features alone: {', '.join(self._frames.names[:25]) or 'there are none'}."
            ) from error
        return self._answers.decisions(answer, states)

    def _check_order(self, states: States) -> None:
        """Answers that are looked up by position or index would go to other rows, and be judged as random ones."""
        space, backwards = self._answers.schema.action_space, slice(None, None, -1)

        def values(rows: slice) -> Any:
            some = states.take(rows)
            return space.expected_values(self._decide(some), some)[rows]

        def differs(one: Any, other: Any) -> bool:
            return bool((~np.isclose(one, other, rtol=1e-4, atol=1e-4)).any(1).mean() > _MOST_TIES)

        forwards = values(slice(None))
        # One that draws at random differs from itself too, and is a policy all the same.
        if differs(forwards, values(backwards)) and not differs(forwards, values(slice(None))):
            raise ConfigError(
                f"{self._answers.who} decides a row otherwise when the rows come in another order, and they don't come "
                "in the table's. Decide by each row's features, and not by its position or index. To draw at random, "
                "return the probabilities."
            )


def function_policy(function: Callable[[pd.DataFrame], Any], spec: TableSpec, schema: LogSchema) -> Policy:
    return FramePolicy(function, FeatureFrames(spec, schema), Answers(schema, spec.action_aliases, "The function"))


def estimator_policy(estimator: Any, spec: TableSpec, schema: LogSchema) -> Policy:
    frames, answers = FeatureFrames(spec, schema), Answers(schema, spec.action_aliases, type(estimator).__name__)
    with suppress(AttributeError):
        if estimator.__sklearn_tags__().estimator_type == "regressor":
            answers.refuse_regressor()
    is_lightgbm = any(kind.__module__.startswith("lightgbm") for kind in type(estimator).__mro__)
    columns = _columns_of(estimator, is_lightgbm, frames.names)

    def predict(frame: pd.DataFrame) -> Any:
        if columns is None:
            return estimator.predict(frame if schema.categorical else frame.to_numpy(float, na_value=np.nan))
        if is_lightgbm:  # it learned text as categories, which it matches by value
            frame = frame.astype(dict.fromkeys(schema.categorical, "category"))
        return estimator.predict(frame[list(columns.values())].set_axis(list(columns), axis=1))

    return FramePolicy(predict, frames, answers)


def _columns_of(estimator: Any, is_lightgbm: bool, features: list[str]) -> dict[str, str] | None:
    """The feature for each column that it was fitted on. None where it was fitted on an array."""
    who = type(estimator).__name__
    names = (
        estimator.feature_name()
        if hasattr(estimator, "feature_name")
        else getattr(estimator, "feature_names_in_", None)
    )
    if names is None or (is_lightgbm and list(names) == [f"Column_{i}" for i in range(len(names))]):
        count = getattr(estimator, "n_features_in_", None) if names is None else len(names)
        if count not in (None, len(features)):
            raise DataError(
                f"{who} was fitted on {count} columns without names, and state_features gives {len(features)}. Fit it "
                "on a data frame, or wrap it in a function that picks its columns."
            )
        return None if count else dict(zip(features, features, strict=True))
    known = {_plain(name): name for name in features} | dict(zip(features, features, strict=True))
    for name in names:
        if name not in known and _plain(name) not in known:
            raise DataError(
                f"{who} reads '{name}', which is not among the state_features, and a policy sees only those. "
                f"{suggest(name, features)} If it is computed from them, do that in a pipeline or a function."
            )
    return {name: known.get(name) or known[_plain(name)] for name in names}


def _plain(name: str) -> str:
    """A config may name a column in any case, and LightGBM writes a space as an underscore."""
    return re.sub(r"\s", "_", name.lower())

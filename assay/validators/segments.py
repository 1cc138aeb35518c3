"""Groups of rows, by a column's values or by a SQL condition, each under a name that a person can read."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Flags
from assay.core.errors import ConfigError
from assay.core.wording import figure
from assay.features.personal import identifies_people, shared_texts

MOST_NAMED_VALUES = 20
MOST_DISTINCT_NUMBERS = 8
_LEAST_ROWS_TO_NAME = 5


def segments_by_value(column: str, values: NDArray[Any], named: Collection[Any] | None = None) -> dict[str, Flags]:
    """One segment for each value. Rare texts are pooled, and many numbers or times are cut into quarters.

    Only values among `named` stand in a segment's name; by default, those that can't stand for a person.
    """
    missing = values == "" if values.dtype == object else np.isnan(values)
    distinct, counts = np.unique(values[~missing], return_counts=True)
    if values.dtype != object and len(distinct) > MOST_DISTINCT_NUMBERS:
        segments = _quarters(column, values, missing)
    else:
        named = _impersonal(column, values[~missing]) if named is None else set(named)
        commonest = [value for value in distinct[np.argsort(-counts, kind="stable")] if value in named]
        common = sorted(commonest[:MOST_NAMED_VALUES])
        segments = {f"{column} = {_written(value)}": values == value for value in common}
        segments[f"{column} has another value"] = ~np.any([missing, *segments.values()], axis=0)
    segments[f"{column} is missing"] = missing
    return {name: members for name, members in segments.items() if members.any()}


def segment_by_condition(condition: str, columns: dict[str, NDArray[Any]], key: str) -> Flags:
    """The rows where the condition is true. One where it is NULL is no member."""
    from assay.data.columns.expressions import columns_in, evaluate_expression  # a config without SQL needs no parser

    members = evaluate_expression(condition, columns, key) if columns_in(condition, key) else None
    if members is None or members.dtype != bool:
        raise ConfigError(f"{key} should be a condition on a row's columns, as in \"tier = 'new' AND basket > 50\".")
    return members


def _impersonal(column: str, present: NDArray[Any]) -> Collection[Any]:
    if identifies_people(column, present):
        return ()
    return shared_texts(present, None, _LEAST_ROWS_TO_NAME) if present.dtype == object else np.unique(present)


def _quarters(column: str, values: NDArray[Any], missing: Flags) -> dict[str, Flags]:
    present = np.sort(values[~missing])
    edges = np.unique(present[len(present) * np.arange(1, 4) // 4])
    quarter = np.searchsorted(edges, values, side="right")
    written = [_written(edge, edges) for edge in edges]
    names = [f"{column} < {written[0]}"]
    names += [f"{low} <= {column} < {high}" for low, high in pairwise(written)]
    names += [f"{column} >= {written[-1]}"]
    return {name: (quarter == index) & ~missing for index, name in enumerate(names)}


def _written(value: Any, neighbours: NDArray[Any] | None = None) -> str:
    """A number is rounded only where it is an edge, and then not so far that it meets another."""
    if not isinstance(value, np.floating):
        return str(value)
    if neighbours is None:
        return np.format_float_positional(value, trim="-")
    return figure(float(value), within=float(np.diff(neighbours).min(initial=np.inf)))

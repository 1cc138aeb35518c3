"""From Arrow columns to the arrays of `States` and `Episodes`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats, Integers
from assay.data.episodes import Episodes
from assay.data.schema import LogSchema
from assay.policy.states import States

NEXT = "next_"


def stored_names(group: str, names: Sequence[str]) -> dict[str, str]:
    """Columns are stored by number, as `numeric_0`, since users' names could clash with one another or with ours."""
    return {name: f"{group}_{index}" for index, name in enumerate(names)}


def to_states(rows: pa.Table, schema: LogSchema, most_candidates: int = 0, prefix: str = "") -> States:
    """The states in the stored columns; with the prefix `NEXT`, the next states that the table gave."""
    numeric = {
        name: _vectors(rows[prefix + column], schema.vector_sizes[name])
        if name in schema.vector_sizes
        else _numbers(rows[prefix + column])
        for name, column in stored_names("numeric", schema.numeric).items()
    }
    categorical = {
        name: _texts(rows[prefix + column]) for name, column in stored_names("categorical", schema.categorical).items()
    }
    if schema.kind == "continuous":
        return States(numeric, categorical, np.zeros((len(rows), 0), bool))
    if schema.kind == "parametric":
        return States(
            numeric, categorical, *_candidates(rows[prefix + "allowed"], most_candidates, len(schema.actions))
        )
    if prefix + "allowed" in rows.schema.names:
        return States(numeric, categorical, _mask(rows[prefix + "allowed"], schema.actions))
    return States(numeric, categorical, np.ones((len(rows), len(schema.actions)), bool))


def to_episodes(
    rows: pa.Table, schema: LogSchema, kept_columns: Sequence[str], most_candidates: int, group_columns: Sequence[str]
) -> Episodes:
    """Whole episodes, from their stored rows in order."""
    new_unit = _changes(rows["draw"]) | _changes(rows["part"])
    first = rows["is_first"].to_numpy().astype(bool)
    terminal = rows["terminal"].to_numpy().astype(bool)
    states = to_states(rows, schema, most_candidates)
    next_state = np.where(np.roll(first, -1), -1, np.arange(1, len(rows) + 1))
    elapsed: Floats = np.ones(len(rows))
    if "clock" in rows.schema.names:
        clock = _numbers(rows["clock"])
        elapsed = np.where(next_state < 0, 1.0, clock[next_state] - clock)
    if "elapsed" in rows.schema.names:
        elapsed = _numbers(rows["elapsed"])
    if "has_next" in rows.schema.names:
        given = rows["has_next"].to_numpy().astype(bool) & ~terminal
        states, next_state = _link(states, next_state, to_states(rows, schema, most_candidates, NEXT), given)
    is_numbered = "table_row" in rows.schema.names and not rows["table_row"].null_count
    return Episodes(
        states=states,
        action=_actions(rows["action"], schema),
        propensity=_numbers(rows["propensity"]) if schema.has_propensities else None,
        reward=_numbers(rows["reward"]),
        terminal=terminal,
        next_state=next_state,
        elapsed=elapsed,
        episode=np.cumsum(first) - 1,
        unit=(np.cumsum(new_unit) - 1)[first],
        is_start=rows["is_start"].to_numpy().astype(bool)[first],
        columns={name: _kept(rows[column]) for name, column in stored_names("kept", kept_columns).items()},
        groups={name: np.array(rows[column]) for name, column in stored_names("group", group_columns).items()},
        decision_time=_numbers(rows["decision_time"]) if "decision_time" in rows.schema.names else None,
        row_number=np.array(rows["table_row"]) if is_numbered else None,
    )


def _link(states: States, next_row: Integers, nexts: States, given: Flags) -> tuple[States, Integers]:
    """Append each next state that the table gave, unless the next row holds that very state."""
    in_next_row = next_row >= 0
    for name, values in states.numeric.items():
        same = (values[next_row] == nexts.numeric[name]) | (np.isnan(values[next_row]) & np.isnan(nexts.numeric[name]))
        in_next_row &= same if same.ndim == 1 else same.all(axis=1)
    for name, words in states.categorical.items():
        in_next_row &= words[next_row] == nexts.categorical[name]
    appended = given & ~in_next_row
    more = nexts.take(appended)
    joined = States(
        {name: np.concatenate([values, more.numeric[name]]) for name, values in states.numeric.items()},
        {name: np.concatenate([words, more.categorical[name]]) for name, words in states.categorical.items()},
        np.concatenate([states.allowed, more.allowed]),
        None if states.candidates is None else np.concatenate([states.candidates, more.candidates]),
    )
    return joined, np.where(appended, len(states) + np.cumsum(appended) - 1, next_row)


def _changes(column: pa.ChunkedArray) -> Flags:
    """[N]: the value differs from that of the row before."""
    changes = np.ones(len(column), bool)
    if len(column) > 1:
        changes[1:] = pc.not_equal(column[1:], column[:-1]).to_numpy()
    return changes


def _numbers(column: pa.ChunkedArray | pa.Array) -> Floats:
    # A copy, since Arrow's memory is read-only and torch wants to own what it wraps.
    return np.array(column.to_numpy(zero_copy_only=False), dtype=np.float64)


def _texts(column: pa.ChunkedArray) -> NDArray[np.object_]:
    """Rows share one object for each distinct text."""
    encoded = pc.fill_null(column, "").combine_chunks().dictionary_encode()
    return np.array(encoded.dictionary.to_pylist(), dtype=object)[encoded.indices.to_numpy()]


def _vectors(column: pa.ChunkedArray | pa.Array, size: int) -> Floats:
    vectors = np.full((len(column), size), np.nan)
    vectors[_lengths(column) > 0] = _numbers(pc.list_flatten(column)).reshape(-1, size)
    return vectors


def _lengths(lists: pa.ChunkedArray | pa.Array) -> Integers:
    return np.asarray(pc.fill_null(pc.list_value_length(lists), 0), dtype=np.int64)


def _indices(names: pa.ChunkedArray, actions: list[str]) -> Integers:
    """-1 for a name that is no action."""
    return np.array(pc.fill_null(pc.index_in(names, pa.array(actions, pa.string())), -1), dtype=np.int64)


def _mask(lists: pa.ChunkedArray, actions: list[str]) -> Flags:
    rows, columns = np.repeat(np.arange(len(lists)), _lengths(lists)), _indices(pc.list_flatten(lists), actions)
    mask = np.zeros((len(lists), len(actions)), bool)
    mask[rows[columns >= 0], columns[columns >= 0]] = True
    return mask


def _candidates(lists: pa.ChunkedArray, most: int, features: int) -> tuple[Flags, Floats]:
    lengths = _lengths(lists)
    allowed = np.arange(max(most, lengths.max(initial=0))) < lengths[:, None]
    candidates = np.zeros((*allowed.shape, features))
    candidates[allowed] = _vectors(pc.list_flatten(lists), features)
    return allowed, candidates


def _actions(column: pa.ChunkedArray, schema: LogSchema) -> NDArray[Any]:
    if schema.kind == "continuous":
        return _vectors(column, len(schema.actions))
    return _indices(column, schema.actions) if schema.kind == "discrete" else np.array(column, dtype=np.int64)


def _kept(column: pa.ChunkedArray) -> NDArray[Any]:
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return _texts(column)
    if pa.types.is_timestamp(column.type):
        return np.array(column.cast(pa.timestamp("us")))
    return np.array(column) if pa.types.is_integer(column.type) else _numbers(column)

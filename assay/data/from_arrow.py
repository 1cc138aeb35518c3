"""From Arrow columns to the arrays of `States` and `Episodes`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats, Integers
from assay.data.actions.union import ACTION_COLUMNS
from assay.data.episodes import Episodes
from assay.data.io import arrays
from assay.data.io.stored_rows import NEXT, ArrowRows, stored_names
from assay.data.items.stored import KeyedCatalogue
from assay.data.schema import LogSchema
from assay.data.slates.stored import read_places
from assay.policy.items import ItemStates
from assay.policy.ragged import Ragged
from assay.policy.states import RaggedStates, States


def to_states(rows: ArrowRows, schema: LogSchema, items: KeyedCatalogue | None = None, prefix: str = "") -> States:
    """The states in the stored columns; with the prefix `NEXT`, the next states that the table gave."""
    numeric = {
        name: arrays.vectors(rows[prefix + column], schema.vector_sizes[name])
        if name in schema.vector_sizes
        else arrays.numbers(rows[prefix + column])
        for name, column in stored_names("numeric", schema.numeric).items()
    }
    categorical = {
        name: arrays.texts(rows[prefix + column])
        for name, column in stored_names("categorical", schema.categorical).items()
    }
    options = ACTION_COLUMNS[schema.kind].read_allowed(rows, prefix + "allowed", schema, items)
    draw = np.array(rows["draw"]) if "draw" in rows.schema.names else None
    if isinstance(options, Ragged) and items:
        is_listed = prefix + "allowed" in rows.schema.names
        return ItemStates(numeric, categorical, options, items.catalogue, is_listed, draw=draw)
    if isinstance(options, Ragged):
        return RaggedStates(numeric, categorical, options, draw=draw)
    return States(numeric, categorical, options, draw=draw)


def to_episodes(
    rows: ArrowRows,
    schema: LogSchema,
    kept_columns: Sequence[str],
    group_columns: Sequence[str],
    items: KeyedCatalogue | None,
) -> Episodes:
    """Whole episodes, from their stored rows in order."""
    new_unit = np.diff([rows["draw"].to_numpy(), rows["part"].to_numpy()], prepend=-1).any(0)  # [N]
    first = rows["is_first"].to_numpy().astype(bool)
    terminal = rows["terminal"].to_numpy().astype(bool)
    states = to_states(rows, schema, items)
    next_state = np.where(np.roll(first, -1), -1, np.arange(1, len(rows) + 1))
    elapsed: Floats = np.ones(len(rows))
    if "clock" in rows.schema.names:
        clock = arrays.numbers(rows["clock"])
        elapsed = np.where(next_state < 0, 1.0, clock[next_state] - clock)
    if "elapsed" in rows.schema.names:
        elapsed = arrays.numbers(rows["elapsed"])
    if "has_next" in rows.schema.names:
        given = rows["has_next"].to_numpy().astype(bool) & ~terminal
        states, next_state = _link(states, next_state, to_states(rows, schema, items, NEXT), given)
    is_numbered = "table_row" in rows.schema.names and not rows["table_row"].null_count
    read_actions = partial(ACTION_COLUMNS[schema.kind].read_actions, schema=schema, states=states)
    places = read_places(rows, schema.slates.size, kept_columns, read_actions) if schema.slates else None
    propensity: Floats | None
    if places:
        action, propensity = places.action, places.propensity
    else:
        action = read_actions(rows["action"])
        propensity = arrays.numbers(rows["propensity"]) if schema.has_propensities else None
    return Episodes(
        states=states,
        action=action,
        propensity=propensity,
        reward=arrays.numbers(rows["reward"]),
        terminal=terminal,
        next_state=next_state,
        elapsed=elapsed,
        episode=np.cumsum(first) - 1,
        unit=(np.cumsum(new_unit) - 1)[first],
        is_start=rows["is_start"].to_numpy().astype(bool)[first],
        sample_weight=arrays.numbers(rows["sample_weight"])[first] if "sample_weight" in rows.schema.names else None,
        columns={name: _kept(rows[column]) for name, column in stored_names("kept", kept_columns).items()},
        groups={name: np.array(rows[column]) for name, column in stored_names("group", group_columns).items()},
        decision_time=arrays.numbers(rows["decision_time"]) if "decision_time" in rows.schema.names else None,
        row_number=np.array(rows["table_row"]) if is_numbered else None,
        places=places,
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
    return states.joined(nexts.take(appended)), np.where(appended, len(states) + np.cumsum(appended) - 1, next_row)


def _kept(column: pa.ChunkedArray) -> NDArray[Any]:
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return arrays.texts(column)
    if pa.types.is_timestamp(column.type):
        return np.array(column.cast(pa.timestamp("us")))
    return np.array(column) if pa.types.is_integer(column.type) else arrays.numbers(column)

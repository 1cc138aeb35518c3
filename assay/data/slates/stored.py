"""A prepared log's columns for each place of a slate, and reading them."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.core.arrays import Floats, Integers
from assay.data.io import arrays
from assay.data.io.stored_rows import ArrowRows, stored_names
from assay.data.slates.places import Places

SHOWN, ITEM_REWARD, GIVEN_ABOVE, AT_PLACE = "shown", "item_reward", "given_above", "at_place"


def by_place(group: str, size: int) -> list[str]:
    return [f"{group}_at_{place}" for place in range(size)]


def read_places(
    rows: ArrowRows, size: int, kept_columns: Sequence[str], read_items: Callable[[pa.ChunkedArray], Integers]
) -> Places:
    """`read_items` gives the column of `States.allowed` for each of a place's ids."""

    def items(ids: pa.ChunkedArray) -> Integers:
        filled = ids.drop_null()
        if not len(filled):
            return np.full(len(ids), -1)
        return np.where(np.array(pc.is_valid(ids)), read_items(ids.fill_null(filled[0])), -1)

    def numbers(group: str, empty: float) -> Floats | None:
        if (names := by_place(group, size))[0] not in rows.schema.names:
            return None
        return np.nan_to_num(np.stack([arrays.numbers(rows[name]) for name in names], 1), nan=empty)

    columns = {name: numbers(stored, 0) for name, stored in stored_names("kept", kept_columns).items()}
    return Places(
        action=np.stack([items(rows[name]) for name in by_place(SHOWN, size)], 1),
        reward=numbers(ITEM_REWARD, 0),
        given_above=numbers(GIVEN_ABOVE, 1),
        at_place=numbers(AT_PLACE, 1),
        columns={name: values for name, values in columns.items() if values is not None},
    )

"""States a block at a time, so that a table of states by actions stays small and has little padding."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Integers, Rows
from assay.policy.ragged import group_by_length
from assay.policy.states import States

_CELLS_A_BLOCK = 2**17


def blocks(states: States, most_cells: int = _CELLS_A_BLOCK) -> list[Rows]:
    """Each state is in one. Lists of unlike length go in different blocks, which are then not in the states' order."""
    widths = states.widths
    groups, found = group_by_length(widths), list[Rows]()
    for group in groups:
        size = max(most_cells // max(widths[group].max(), 8), 1)
        pieces = [slice(start, start + size) for start in range(0, len(group), size)]
        found += [group[piece] for piece in pieces] if groups[1:] else pieces
    return found


def places_in(blocks: Sequence[Rows], states: States) -> Integers:
    """[S]: where each state comes, when the `blocks` are put one after another."""
    rows = np.arange(len(states))
    return np.argsort(np.concatenate([rows[block] for block in blocks]), kind="stable")


def by_block(function: Callable[[Rows, States], NDArray[Any]], states: States) -> NDArray[Any]:
    """[S, ...]: what `function` gives for each block's rows and states, in the states' order."""
    pieces = blocks(states) or [slice(0)]
    return np.asarray(np.concatenate([function(rows, states.take(rows)) for rows in pieces])[places_in(pieces, states)])

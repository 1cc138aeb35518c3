"""The rows of a log with folds. They are stored once, and each fold's splits are unions of the same cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from assay.core.records import Record
from assay.data.dataset import Dataset, RewardFigures, pooled_rewards


@dataclass(frozen=True, kw_only=True)
class Cell(Record):
    """The stored rows from `start` up to `stop`, which share an outer and an inner fold."""

    outer: int
    inner: int
    start: int
    stop: int
    episodes: int
    terminals: int
    rewards: RewardFigures


def union_of(cells: Sequence[Cell], like: Dataset) -> Dataset:
    """Neighbours within an outer fold make one span."""
    spans: list[list[int]] = []
    for _, own in groupby(cells, lambda cell: cell.outer):
        first = len(spans)
        for cell in own:
            if spans[first:] and spans[-1][1] == cell.start:
                spans[-1][1] = cell.stop
            else:
                spans.append([cell.start, cell.stop])
    return replace(
        like,
        spans=spans,
        episodes=sum(cell.episodes for cell in cells),
        terminals=sum(cell.terminals for cell in cells),
        rewards=pooled_rewards([(cell.stop - cell.start, cell.rewards) for cell in cells]),
    )

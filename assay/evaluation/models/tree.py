"""A classification tree (Breiman et al., 1984) that splits by entropy at exact thresholds, the best split first.

scikit-learn's takes longer to import than a whole table takes to check.
"""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from assay.core.arrays import Flags, Floats, Integers

_VALUES_IN_A_BLOCK = 2**16
Indices = NDArray[np.int32]


class Cut(NamedTuple):
    gain: float
    """The fall in entropy times the node's weight, in nats."""
    column: int
    threshold: float


@dataclass
class Node:
    rows: Integers
    cut: Cut | None = None
    children: list["Node"] = field(default_factory=list)
    """The rows at most the threshold, and those above it."""

    def leaves(self) -> Iterator["Node"]:
        if not self.children:
            yield self
        for child in self.children:
            yield from child.leaves()


def grow_tree(
    columns: Iterable[NDArray[Any]],
    classes: Integers,
    weight: Floats,
    *,
    most_leaves: int,
    least_rows: int,
    least_gain: float,
) -> Node:
    """Of N rows: `columns` of numbers without NaN, `classes` counted from 0, and a positive `weight`, [N] each."""
    frontier: list[tuple[float, int, Cut, Node, list[_Block]]] = []
    order = itertools.count()

    def consider(node: Node, blocks: list[_Block]) -> None:
        weights = weight[node.rows]
        totals = np.asarray(np.bincount(classes[node.rows], weights), float)
        cut = max((block.best_cut(weights, totals, least_rows) for block in blocks), key=attrgetter("gain"))
        if cut.gain > least_gain:
            heapq.heappush(frontier, (-cut.gain, next(order), cut, node, blocks))

    root, width = Node(np.arange(len(classes))), _VALUES_IN_A_BLOCK // len(classes) + 1
    remaining = iter(columns)
    batches = iter(lambda: list(itertools.islice(remaining, width)), [])
    consider(root, [_Block.of(batch, number * width, classes) for number, batch in enumerate(batches)])
    for _ in range(most_leaves - 1):
        if not frontier:
            break
        *_, cut, node, blocks = heapq.heappop(frontier)
        node.cut, is_above = cut, blocks[cut.column // width].is_above(cut)
        for side in (~is_above, is_above):
            node.children.append(Node(node.rows[side]))
            consider(node.children[-1], [block.take(side) for block in blocks])
    return root


@dataclass(frozen=True)
class _Block:
    """F adjacent columns on a node's n rows. Each is sorted once, and the work of a cut goes by its K cells.

    A cell is a distinct (column, class, value). Cells lie in that order, and the V values by (column, value).
    """

    first_column: int
    cell_of_row: Indices  # [F, n]
    class_of_cell: Indices  # [K]
    value_of_cell: Indices  # [K]
    values: NDArray[Any]  # [V]
    column_of_value: Indices  # [V]

    @classmethod
    def of(cls, columns: Sequence[NDArray[Any]], first_column: int, classes: Integers) -> Self:
        parts, cells_before, values_before = [], 0, 0
        for number, column in enumerate(columns):
            values, rank = _distinct(column)
            cells, cell = _distinct(classes * len(values) + rank)
            of_class, of_value = np.divmod(cells, len(values))
            of_column = np.full(len(values), number)
            parts.append((cell + cells_before, of_class, of_value + values_before, of_column, values))
            cells_before, values_before = cells_before + len(cells), values_before + len(values)
        *indices, each_values = zip(*parts, strict=True)
        joined = [np.concatenate(each, dtype=np.int32) for each in indices]
        cell_of_row, class_of_cell, value_of_cell, column_of_value = joined
        cell_of_row, values = cell_of_row.reshape(len(columns), -1), np.concatenate(each_values)
        return cls(first_column, cell_of_row, class_of_cell, value_of_cell, values, column_of_value)

    def take(self, rows: Flags) -> Self:
        cells, cell_of_row = _renumbered(self.cell_of_row.compress(rows, 1), len(self.class_of_cell))
        values, value_of_cell = _renumbered(self.value_of_cell[cells], len(self.values))
        of_class, of_column = self.class_of_cell[cells], self.column_of_value[values]
        return type(self)(self.first_column, cell_of_row, of_class, value_of_cell, self.values[values], of_column)

    def is_above(self, cut: Cut) -> Flags:
        values = self.values[self.value_of_cell[self.cell_of_row[cut.column - self.first_column]]]
        return np.asarray(values > np.float64(cut.threshold))

    def best_cut(self, weight: Floats, totals: Floats, least_rows: int) -> Cut:
        """`weight` is each row's, and `totals` each class's. The gain is 0 where no cut leaves `least_rows` a side."""
        (columns, rows), whole = self.cell_of_row.shape, totals.sum()
        cell, value = self.cell_of_row.ravel().astype(np.intp), self.value_of_cell.astype(np.intp)
        own = np.bincount(cell, np.tile(weight, columns))  # [K]
        # A cut after a cell's value has this much of the cell's class on each side.
        left = own.cumsum() - whole * self.column_of_value[value] - (totals.cumsum() - totals)[self.class_of_cell]
        right = totals[self.class_of_cell] - left
        # Moving the cut past a cell changes only its class's terms of the entropy. Over a column they sum to 0.
        change = _x_log_x(left) - _x_log_x(left - own) + _x_log_x(right) - _x_log_x(right + own)
        below = np.bincount(value, own).cumsum() - whole * self.column_of_value  # [V]
        gain = np.bincount(value, change).cumsum() + _x_log_x(whole) - _x_log_x(below) - _x_log_x(whole - below)
        rows_below = np.bincount(value, np.bincount(cell)).cumsum() - float(rows) * self.column_of_value
        gain[(rows_below < least_rows) | (rows_below > rows - least_rows)] = 0
        best = int(gain.argmax())
        threshold = float(self.values[best : best + 2].mean(dtype=float))
        return Cut(float(gain[best]), self.first_column + int(self.column_of_value[best]), threshold)


def _distinct(values: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    """The distinct values, ascending, and each entry's place among them. `return_inverse` is slow on few values."""
    ordered = np.sort(values)
    distinct = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
    return distinct, np.searchsorted(distinct, values)


def _renumbered(indices: Indices, count: int) -> tuple[Integers, Indices]:
    """Those of `count` indices that occur, and each entry's place among them."""
    occurs = np.zeros(count, bool)
    occurs[indices] = True
    return np.flatnonzero(occurs), (occurs.cumsum(dtype=np.int32) - 1).take(indices)


def _x_log_x(values: Floats) -> Floats:
    return values * np.log(np.maximum(values, 1e-9))  # 0 at 0, and at what rounding leaves of it

"""The training rows as a matrix, dealt into the folds on which every model is cross-validated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from assay.core.arrays import Flags, Floats, Integers
from assay.data.episodes import Episodes
from assay.data.problem import Problem
from assay.features.normalization import STATE
from assay.features.preprocessor import Preprocessor
from assay.model_managers.learners.gains.layers import Predictors, Terms
from assay.model_managers.learners.solved import Assignment

MOST_FOLDS = 4
_ROWS_FOR_FEWER_FOLDS = (30_000, 300_000)
_MOST_SLOTS, _FEWEST_ROWS_OF_A_SLOT = 512, 10
_ROWS_IN_A_CALL = 4096
_VALUES_FOR_A_THREAD = 2**22
"""With fewer, LightGBM's threads mostly wait for each other."""


def load_rows(assignment: Assignment, problem: Problem) -> tuple[Episodes, list[str]]:
    """All that fit into memory, and a note if those are not all."""
    rows, shape = assignment.rows, problem.normalization[STATE].shape
    inputs = shape.width + min(sum(shape.vocabularies), _MOST_SLOTS)
    most = max(
        assignment.memory_bytes // (3 * rows.row_bytes + 16 * inputs + 40 * len(problem.schema.actions) + 300), 1
    )
    if rows.rows <= most:
        return rows.load(), []
    sample = rows.load(most, assignment.seed)
    return sample, [f"Only {len(sample):,} of {rows.rows:,} training rows fit into resource_options.memory. Raise it."]


class Target(NamedTuple):
    """What to predict on some of the rows."""

    rows: Integers
    """Ascending."""
    values: Floats
    weight: Floats

    def take(self, some: Integers | Flags) -> "Target":
        return Target(self.rows[some], self.values[some], self.weight[some])


def in_blocks(rows: Integers) -> list[Integers]:
    return [rows[start : start + _ROWS_IN_A_CALL] for start in range(0, len(rows), _ROWS_IN_A_CALL)]


@dataclass(frozen=True)
class FoldedRows:
    episodes: Episodes
    state: Tensor
    """[N, W], preprocessed."""
    inputs: Predictors
    matrix: Floats
    """float32 [N, I]"""
    unit: Integers
    """[N]. A unit's rows share a fold."""
    folds: int
    threads: int

    @classmethod
    def of(cls, episodes: Episodes, problem: Problem, threads: int) -> Self:
        normalization = problem.normalization[STATE]
        state = Preprocessor(normalization).encode(episodes.states.take(slice(len(episodes))))
        inputs, unit = _inputs_for(state, normalization.shape.dense), episodes.unit[episodes.episode]
        matrix = torch.cat([inputs(part).t() for part in state.split(_ROWS_IN_A_CALL)]).contiguous().numpy()
        folds = MOST_FOLDS - int(np.searchsorted(_ROWS_FOR_FEWER_FOLDS, len(episodes)))
        return cls(episodes, state, inputs, matrix, unit, folds, min(threads, matrix.size // _VALUES_FOR_A_THREAD + 1))

    def __len__(self) -> int:
        return len(self.unit)

    @cached_property
    def fold(self) -> Integers:
        """[N]. Units are numbered in the order of their hashes."""
        return self.unit % self.folds

    @property
    def actions(self) -> int:
        return int(self.episodes.states.allowed.shape[1])

    def blank(self, outputs: int) -> list[Terms]:
        """A model for each fold."""
        return [Terms(outputs, self.matrix.shape[1]) for _ in range(self.folds)]

    def out_of_fold(self, models: Sequence[Terms]) -> Floats:
        """float32 [N, K]: each row's outputs from the model of its own fold, which didn't learn from it."""
        layers, matrix = [model.layer() for model in models], torch.from_numpy(self.matrix)
        return self.by_fold(lambda fold, rows: layers[fold](matrix[rows].t().contiguous()).t(), len(models[0].constant))

    @torch.no_grad()
    def by_fold(self, predict: Callable[[int, Tensor], Tensor], outputs: int) -> Floats:
        result = torch.zeros(len(self), outputs)
        for fold in np.unique(self.fold).tolist():
            for rows in torch.from_numpy(np.flatnonzero(self.fold == fold)).split(_ROWS_IN_A_CALL):
                result[rows] = predict(fold, rows).float()
        return result.numpy()


def _inputs_for(state: Tensor, dense: int) -> Predictors:
    """Of the embedded categories' values, the commonest get an input each."""
    counts = {
        (column, slot): count
        for column in range(dense, state.size(1))
        for slot, count in enumerate(state[:, column].long().bincount().tolist())
        if count >= _FEWEST_ROWS_OF_A_SLOT
    }
    kept, inputs = sorted(sorted(counts, key=lambda pair: -counts[pair])[:_MOST_SLOTS]), Predictors(dense)
    inputs.columns = torch.tensor([column for column, _ in kept], dtype=torch.int64)
    inputs.slots = torch.tensor([slot for _, slot in kept], dtype=torch.float32).unsqueeze(1)
    return inputs

"""Ridge regression, with one model for each fold, and the penalty under which their joint loss is least."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.model_managers.learners.gains.layers import Terms
from assay.model_managers.learners.gains.rows import FoldedRows, Target, in_blocks

_MOST_SLOPES = 200
"""For an output. Of more inputs, those that go most with its target are kept."""
_PENALTIES = np.logspace(0, 6, 13)
"""Of the ridge, in rows."""


def ridge(rows: FoldedRows, targets: Sequence[Target]) -> list[Terms]:
    """An output for each target: how far it lies from its mean.

    Each penalty is also tried with an input's slopes shrunk together, by how little it matters to any target (James
    and Stein, 1961).
    """
    losses, paths = np.zeros(2 * len(_PENALTIES)), []
    for fold in range(rows.folds):
        is_held = [rows.fold[target.rows] == fold for target in targets]
        fits = {
            output: _Path.of(rows.matrix, target.take(~is_held[output]))
            for output, target in enumerate(targets)
            if not is_held[output].all()
        }
        evidence = sum(fit.evidence for fit in fits.values()) / max(len(fits), 1)
        for output, (columns, centre, mean, slopes, _) in fits.items():
            slopes = np.c_[slopes, slopes * (1 - 1 / np.maximum(evidence, 1))[columns, None]]
            paths.append((fold, output, columns, centre, slopes))
            for held in map(targets[output].take, in_blocks(np.flatnonzero(is_held[output]))):
                errors = mean + (rows.matrix[held.rows][:, columns] - centre) @ slopes - held.values[:, None]
                losses += held.weight @ errors**2
    models, best = rows.blank(len(targets)), losses.argmin()
    for fold, output, columns, centre, slopes in paths:
        models[fold].slopes[output, columns] = slopes[:, best]
        models[fold].constant[output] = -centre @ slopes[:, best]
    return models


class _Path(NamedTuple):
    columns: Integers
    """The P inputs that are used."""
    centre: Floats
    mean: float
    slopes: Floats
    """[P, penalties]"""
    evidence: Floats
    """[I]: each input's squared covariance with the target, over what chance gives."""

    @classmethod
    def of(cls, matrix: Floats, target: Target) -> Self:
        blocks, total = in_blocks(np.arange(len(target.rows))), target.weight.sum()
        mean = float(np.average(target.values, weights=target.weight))
        centred = target.weight * (target.values - mean)
        sums = np.sum(
            [np.stack([target.weight[each], centred[each]]) @ matrix[target.rows[each]] for each in blocks], 0
        )
        columns = np.sort(np.argsort(-abs(sums[1]), kind="stable")[:_MOST_SLOPES])
        centre, gram = sums[0, columns] / total, np.zeros((len(columns), len(columns)))
        for block in blocks:
            inputs = matrix[target.rows[block]][:, columns] - centre
            gram += (inputs.T * target.weight[block]) @ inputs
        sizes, axes = np.linalg.eigh(gram)
        slopes = axes @ ((sums[1, columns] @ axes)[:, None] / (sizes[:, None].clip(0) + _PENALTIES))
        evidence = np.zeros(matrix.shape[1])
        evidence[columns] = sums[1, columns] ** 2 / (gram.diagonal() * (centred @ centred) / total + 1e-12)
        return cls(columns, centre, mean, slopes, evidence)

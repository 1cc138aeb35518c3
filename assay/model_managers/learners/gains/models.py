"""The constant, linear and boosted models of g, each as one model for each fold."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from assay.core.arrays import Floats, Integers
from assay.model_managers.learners.gains.boosting import Booster, Stage, Target
from assay.model_managers.learners.gains.layers import Terms
from assay.model_managers.learners.gains.residuals import Residuals

_MOST_SLOPES = 200
"""For an action. Of more inputs, those that go most with its target are kept."""
_PENALTIES = np.logspace(0, 6, 13)
"""Of the ridge, in rows."""
_ROWS_IN_A_BLOCK = 2**14


def constants(residuals: Residuals) -> list[Terms]:
    """Least squares with a normal prior as wide as the actions seem to differ, so that a rare one can't win by luck."""
    rows, action, weight = residuals.rows, residuals.rows.episodes.action, residuals.weight
    noise, totals = np.mean((weight * residuals.values) ** 2), np.bincount(action, weight)
    squares = np.bincount(action, weight * residuals.values)[totals > 0] ** 2 / totals[totals > 0]
    prior_rows = len(rows) / max(squares.sum() / (noise or 1.0) - len(squares), len(squares))
    grams, moments = np.zeros((rows.folds, rows.actions, rows.actions)), np.zeros((rows.folds, rows.actions))
    for fold in range(rows.folds):
        for block in _blocks(np.flatnonzero(rows.fold == fold)):
            surprise = -residuals.chances[block]  # [n, A]
            surprise[np.arange(len(block)), action[block]] += 1
            weighted = surprise.T * weight[block].astype(np.float32)
            grams[fold] += weighted @ surprise
            moments[fold] += weighted @ residuals.values[block]
    models = rows.blank(rows.actions)
    for model, gram, moment in zip(models, grams.sum(0) - grams, moments.sum(0) - moments, strict=True):
        solved = np.linalg.solve(gram + prior_rows * np.eye(rows.actions), moment)
        model.constant += solved - residuals.chances.mean(0) @ solved
    return models


def linear(residuals: Residuals, starts: Sequence[Terms]) -> list[Terms]:
    """What a ridge regression adds to the constants, with the one penalty that does best over all actions.

    Each penalty is also tried with an input's slopes shrunk together, by how little it matters to any action (James
    and Stein, 1961).
    """
    rows, losses, paths = residuals.rows, np.zeros(2 * len(_PENALTIES)), []
    for fold, start in enumerate(starts):
        parts = {action: _parted(residuals, action, fold, start) for action in range(rows.actions)}
        ridges = {action: _Ridge.of(rows.matrix, own) for action, (own, _) in parts.items() if len(own.rows)}
        evidence = sum(ridge.evidence for ridge in ridges.values()) / max(len(ridges), 1)
        for action, (columns, centre, slopes, _) in ridges.items():
            held, slopes = parts[action][1], np.c_[slopes, slopes * (1 - 1 / np.maximum(evidence, 1))[columns, None]]
            paths.append((fold, action, columns, centre, slopes))
            for block in _blocks(np.arange(len(held.rows))):
                errors = (rows.matrix[held.rows[block]][:, columns] - centre) @ slopes - held.values[block, None]
                losses += held.weight[block] @ errors**2
    models, best = rows.blank(rows.actions), losses.argmin()
    for fold, action, columns, centre, slopes in paths:
        models[fold].slopes[action, columns] = slopes[:, best]
        models[fold].constant[action] = -centre @ slopes[:, best]
    return models


def boosted(residuals: Residuals, starts: Sequence[Terms], booster: Booster, stages: Sequence[Stage]) -> list[Terms]:
    """What trees add to the constants."""
    rows = residuals.rows
    models = [model.add([start], 1.0) for model, start in zip(rows.blank(rows.actions), starts, strict=True)]
    for action in range(rows.actions):
        booster.boost(models, action, residuals.target(action), "l2", stages)
    return [model.add([start], -1.0) for model, start in zip(models, starts, strict=True)]


class _Ridge(NamedTuple):
    columns: Integers
    """The P inputs that are used."""
    centre: Floats
    slopes: Floats
    """[P, penalties]"""
    evidence: Floats
    """[I]: each input's squared covariance with the target, over what chance gives."""

    @classmethod
    def of(cls, matrix: Floats, target: Target) -> Self:
        blocks, total = _blocks(np.arange(len(target.rows))), target.weight.sum()
        centred = target.weight * (target.values - np.average(target.values, weights=target.weight))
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
        return cls(columns, centre, slopes, evidence)


def _parted(residuals: Residuals, action: int, fold: int, start: Terms) -> tuple[Target, Target]:
    """What the constant leaves of the action's target, outside the fold and within it."""
    target = residuals.target(action)
    left, is_held = (
        target._replace(values=target.values - start.constant[action]),
        residuals.rows.fold[target.rows] == fold,
    )
    return Target(*(each[~is_held] for each in left)), Target(*(each[is_held] for each in left))


def _blocks(rows: Integers) -> list[Integers]:
    return [rows[start : start + _ROWS_IN_A_BLOCK] for start in range(0, len(rows), _ROWS_IN_A_BLOCK)]

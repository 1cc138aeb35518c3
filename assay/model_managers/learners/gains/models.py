"""The constant, linear and boosted models of g, each as one model for each fold."""

from collections.abc import Sequence

import numpy as np

from assay.model_managers.learners.gains.boosting import Booster, Stage
from assay.model_managers.learners.gains.layers import Terms
from assay.model_managers.learners.gains.residuals import Residualized
from assay.model_managers.learners.gains.ridge import ridge
from assay.model_managers.learners.gains.rows import in_blocks


def constants(residuals: Residualized) -> list[Terms]:
    """Least squares with a normal prior as wide as the actions seem to differ, so that a rare one can't win by luck."""
    rows, action, weight = residuals.rows, residuals.rows.episodes.action, residuals.weight
    noise, totals = np.mean((weight * residuals.values) ** 2), np.bincount(action, weight)
    squares = np.bincount(action, weight * residuals.values)[totals > 0] ** 2 / totals[totals > 0]
    prior_rows = len(rows) / max(squares.sum() / (noise or 1.0) - len(squares), len(squares))
    grams, moments = np.zeros((rows.folds, rows.actions, rows.actions)), np.zeros((rows.folds, rows.actions))
    for fold in range(rows.folds):
        for block in in_blocks(np.flatnonzero(rows.fold == fold)):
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


def linear(residuals: Residualized) -> list[Terms]:
    """What a ridge regression adds to the constants."""
    return ridge(residuals.rows, [residuals.target(action) for action in range(residuals.rows.actions)])


def boosted(residuals: Residualized, starts: Sequence[Terms], booster: Booster, stages: Sequence[Stage]) -> list[Terms]:
    """What trees add to the constants."""
    rows = residuals.rows
    models = [model.add([start], 1.0) for model, start in zip(rows.blank(rows.actions), starts, strict=True)]
    for action in range(rows.actions):
        booster.boost(models, action, residuals.target(action), "l2", stages)
    return [model.add([start], -1.0) for model, start in zip(models, starts, strict=True)]
